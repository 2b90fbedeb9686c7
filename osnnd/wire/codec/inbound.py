"""Messages on the input socket. Decoding never raises: a bad message becomes a value too."""

from collections.abc import Sequence
from typing import Any

from osnnd.errors import Refused
from osnnd.limits import MAX_BLOCK_ROWS, MAX_NAME_BYTES
from osnnd.wire.codec.arrays import read_batch, read_vector
from osnnd.wire.codec.columns import (
    END,
    ID,
    META,
    TRACK,
    TRUTH,
    Defaulted,
    Field,
    PackedArray,
    PackedValue,
    TrueAtLast,
)
from osnnd.wire.codec.fields import (
    read_echo,
    read_end,
    read_id,
    read_seq,
    read_text,
    read_track,
    read_truth,
)
from osnnd.wire.codec.packed import Packed, split_map
from osnnd.wire.fields import LateTruth, TrackEnd, TrackTruth, named_embedder
from osnnd.wire.messages import ABSENT, Column, Envelope, Feedback, Message, Repeated, Vectors
from osnnd.wire.topics import DEFAULT_SOURCE


def decode(frames: Sequence[bytes], max_bytes: int) -> Message:
    """Read `[topic, body]` or `[body]`."""
    body = frames[-1]
    known = Envelope(DEFAULT_SOURCE, len(body))  # It is filled in as the fields are read.
    try:
        refusal = _check_frames(frames, known) or check_size(len(body), max_bytes)
        try:
            fields = split_map(body, "The body")
            _read_envelope(fields, known)
        except Refused as reason:
            raise refusal or reason from None
        if refusal:
            raise refusal
        return _vectors(fields, known, max_bytes) if "x" in fields else _feedback(fields, known)
    except Refused as reason:
        return known.rejected(reason)


def read_fields(
    fields: dict[Any, Packed], source: str, size: int, max_bytes: int
) -> Vectors | Feedback:
    """Unlike `decode`, it raises `Refused`."""
    _read_envelope(fields, known := Envelope(source, size))
    return _vectors(fields, known, max_bytes) if "x" in fields else _feedback(fields, known)


def _check_frames(frames: Sequence[bytes], known: Envelope) -> Refused | None:
    """Note the source. A fault is returned, not raised, so that the body's ids are still read."""
    if any(f[:1] == b"{" and b'"dtype"' in f[:1024] for f in frames[-2:-1]):
        return Refused(
            "bad_message",
            "This is a JSON header and a raw array, as from send_array. "
            "Send [source, msgpack.packb({'x': x.astype('<f4').tobytes()})].",
        )
    if len(frames) > 1:
        if len(frames[0]) > MAX_NAME_BYTES:
            return Refused(
                "too_large", f"The topic is over the limit of {MAX_NAME_BYTES} bytes. Shorten it."
            )
        try:
            known.source = frames[0].decode() or DEFAULT_SOURCE
        except UnicodeDecodeError:
            return Refused("bad_message", "The topic is not UTF-8. Send the source's name first.")
    if len(frames) > 2:
        return Refused("bad_message", "The message has too many frames. Send [topic, body].")
    return None


def check_size(size: int, max_bytes: int) -> Refused | None:
    if size <= max_bytes:
        return None
    return Refused(
        "too_large",
        f"The body has {size:,} bytes, over the limit of {max_bytes:,}. "
        "Send smaller batches, or raise limits.message_bytes.",
    )


def _read_envelope(fields: dict[Any, Packed], known: Envelope) -> None:
    try:
        if "seq" in fields and ("x" in fields or "truth" not in fields):  # Feedback has no seq.
            known.seq = read_seq(fields["seq"])
    finally:  # The ids are needed to report a bad seq.
        if "ids" in fields:
            ids = PackedArray(fields["ids"], ID, "ids")
            known.left, known.ids = ids.length, ids
        else:
            known.ids = _lone(fields, "id", ID)


def _feedback(fields: dict[Any, Packed], known: Envelope) -> Feedback:
    row_id = read_id(fields["id"]) if "id" in fields and "ids" not in fields else None
    truth = read_truth(fields["truth"]) if "truth" in fields else None
    track = read_track(fields["track"]) if "track" in fields and "ids" not in fields else None
    said: list[LateTruth | TrackTruth | TrackEnd] = []
    if track is not None and "end" in fields and read_end(fields["end"]):
        said.append(TrackEnd(known.source, track))
    if truth is not None and row_id is not None:
        said.append(LateTruth(known.source, row_id, truth))
    elif truth is not None and track is not None:
        said.append(TrackTruth(known.source, track, truth))
    if not said:
        raise Refused(
            "bad_message",
            "The message has no `x`. Send a vector under that key, feedback as `id` or `track` "
            "and `truth` (a class, or false for truly unknown), or `track` and `end`.",
        )
    return Feedback(known.source, known.size, seq=known.seq, ids=known.ids, said=said)


def _vectors(fields: dict[Any, Packed], known: Envelope, max_bytes: int) -> Vectors:
    if "ids" in fields:
        x = read_batch(fields["x"], known.left)
        truths = _column(fields, "truths", TRUTH, known.left)
        metas = _column(fields, "metas", META, known.left)
        if "truth" in fields:
            truths = Defaulted(truths, TRUTH.read(fields["truth"]))
        if "meta" in fields:
            metas = Defaulted(metas, _shared_meta(fields["meta"], known.left, max_bytes))
    else:
        x = read_vector(fields["x"])
        truths, metas = _lone(fields, "truth", TRUTH), _lone(fields, "meta", META)
    tracks, ends = _track_columns(fields, known.left)
    embedder = read_text(fields["embedder"], "embedder") if "embedder" in fields else None
    return Vectors(
        known.source,
        known.size,
        known.left,
        known.seq,
        known.ids,
        embedder=named_embedder(embedder),
        x=x,
        truths=truths,
        stamps=Repeated(read_echo(fields["ts"], "ts")) if "ts" in fields else ABSENT,
        metas=metas,
        tracks=tracks,
        ends=ends,
    )


def _track_columns(fields: dict[Any, Packed], count: int) -> tuple[Column, Column]:
    """A batch may have one `track` for all its rows. Its `end` is then that of the last row."""
    if "ids" not in fields:
        return _lone(fields, "track", TRACK), _lone(fields, "end", END)
    tracks, ends = _column(fields, "tracks", TRACK, count), _column(fields, "ends", END, count)
    if "track" in fields:
        tracks = Defaulted(tracks, read_track(fields["track"]))
    if "end" in fields and read_end(fields["end"]):
        if ends is not ABSENT:
            raise Refused("bad_message", "The batch has both `end` and `ends`. Send one of them.")
        ends = TrueAtLast(count)
    return tracks, ends


def _shared_meta(meta: Packed, rows: int, max_bytes: int) -> bytes | None:
    """A `batch/` message repeats it for each row, and must not outgrow what a sender may send."""
    if len(meta) * min(rows, MAX_BLOCK_ROWS) > max_bytes:
        raise Refused(
            "too_large",
            f"meta takes {len(meta):,} bytes, too many to repeat for {rows:,} rows. "
            "Shorten it, or send smaller batches.",
        )
    return read_echo(meta, "meta")


def _lone(fields: dict[Any, Packed], key: str, field: Field) -> Column:
    return PackedValue(fields[key], field) if key in fields else ABSENT


def _column(fields: dict[Any, Packed], key: str, field: Field, count: int) -> Column:
    if key not in fields:
        return ABSENT
    column = PackedArray(fields[key], field, key)
    if column.length != count:
        raise Refused(
            "bad_message",
            f"{key} has {column.length:,} entries for {count:,} ids. Send one a row, or nil.",
        )
    return column
