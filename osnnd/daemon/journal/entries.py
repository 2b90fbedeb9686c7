"""Events as the journal's entries, and entries as a reply lists them."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, msgpack

from osnnd.store.journal import UNKNOWN, Entry
from osnnd.wire.codec.echo import pack
from osnnd.wire.events import AlarmChanged, GroupFormed, Results, TrackJudged
from osnnd.wire.fields import as_text
from osnnd.wire.pictures import without_picture

# A sighting's body is an array of these, since there may be millions.
_TRACK_KEYS = ("track", "score", "frames", "first_seen", "model", "id", "ts", "meta")
_VECTOR_KEYS = ("score", "model", "id", "ts", "meta")
_split = msgpack.Decoder(list[Raw]).decode


def of_track(end: TrackJudged) -> Entry:
    row_id, ts, meta = end.best
    body = end.track, end.score, end.frames, end.first_seen, end.model, row_id
    return Entry(
        end.last_seen,
        "track",
        end.source,
        as_text(row_id),
        as_text(end.track),
        end.label or UNKNOWN,
        end.nearest,
        end.group,
        *_bodies(body, ts, meta),
    )


def of_results(results: Results, rows: list[int], now: float) -> Iterator[Entry]:
    sources = results.sources
    for row in rows:
        row_id, ts, meta = results.ids[row], results.stamps[row], results.metas[row]
        yield Entry(
            now,
            "vector",
            sources[row],
            as_text(row_id),
            None,
            results.labels[row] or UNKNOWN,
            results.nearest[row],
            results.groups[row] if results.groups else None,
            *_bodies((results.scores[row], results.model, row_id), ts, meta),
        )


def of_group(formed: GroupFormed, now: float) -> Entry:
    return Entry(now, "group", grp=formed.group, body=pack({"size": formed.size}))


def of_alarm(change: AlarmChanged, now: float) -> Entry:
    return Entry(now, change.kind, change.alarm.source, body=pack(change.body()))


def of_swap(swap: dict[str, Any]) -> Entry:
    """From the store's history. A former name is left out, since no edit could follow it."""
    body = pack({key: swap[key] for key in ("cause", "model", "previous")})
    return Entry(swap["time"], "edit", nearest=swap.get("class"), body=body)


def listed(entry: Entry) -> dict[str, Any]:
    shown = {"time": entry.time, "kind": entry.kind, "source": entry.source}
    shown |= {"label": entry.label or None, "group": entry.grp}
    if entry.label is None:
        named = {"class": entry.nearest} if entry.kind == "edit" else {}
        body: dict[str, Any] = msgpack.decode(entry.body)
        return shown | named | body
    keys = _TRACK_KEYS if entry.kind == "track" else _VECTOR_KEYS
    shown |= {
        "nearest": entry.nearest,
        **dict(zip(keys, _split(entry.pictured or entry.body), strict=True)),
    }
    if entry.kind == "track":
        best = {key: shown.pop(key) for key in ("id", "ts", "meta")}
        return shown | {"last_seen": entry.time, "best": best}
    return shown


def _bodies(
    fields: tuple[Any, ...], ts: bytes | None, meta: bytes | None
) -> tuple[bytes, bytes | None]:
    """Without its picture, and if it has one, with it."""
    whole = pack((*fields, ts and Raw(ts), meta and Raw(meta)))
    rest = meta and without_picture(meta)
    return (pack((*fields, ts and Raw(ts), Raw(rest))), whole) if rest else (whole, None)
