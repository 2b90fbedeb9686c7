"""`osnnctl groups`."""

from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import brief, jsonable, report, say, say_table, tell
from osnnd.errors import Refused, listing
from osnnd.times import local_time

_GROUPS_SHOWN, _MEMBERS_SHOWN = 20, 3
_META_CHARACTERS = 200


def groups(
    target: Target,
    only: Annotated[
        str | None,
        typer.Argument(metavar="[GROUP]", help="Show only this group, with every member."),
    ] = None,
    drop: Annotated[
        str | None, typer.Option(metavar="GROUP", help="Forget a group and its vectors.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Show every group and member.")] = False,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many groups.")] = 0,
    limit: Annotated[int | None, typer.Option(min=0, help="List at most this many groups.")] = None,
    latest: Annotated[
        int | None,
        typer.Option(min=1, help="List this many members of each, with serials in --json."),
    ] = None,
) -> None:
    """List the groups of unknown vectors that look alike. The largest comes first.

    Example: osnnctl groups
    """
    with target.connect() as control:
        reply = jsonable(
            control.groups(drop=drop, group=only, offset=offset, limit=limit, latest=latest)
        )
    if only is not None and not reply["groups"]:
        raise Refused("not_found", f"There is no group {only!r}. `osnnctl groups` lists them.")
    if drop is not None:
        report(target.as_json, reply, lambda _: say(f"Dropped {drop}."))
    else:
        report(target.as_json, reply, lambda _: _show_groups(reply, every or only is not None))
    if reply["sampling"]:
        tell(f"Grouping takes only a sample now; it has skipped {reply['skipped']:,} vectors.")


def _show_groups(reply: dict[str, Any], whole: bool) -> None:
    if not (found := reply["groups"]):
        off = "Grouping needs a model with a class, and groups.keep_seconds above 0."
        say(f"No groups. {reply['kept']:,} unknown vector(s) are kept." if reply["on"] else off)
        if reply["on"] and reply["kept"]:
            say(
                "A group forms once groups.min_size of them look alike. Until then, "
                "`osnnctl review --recent` shows recent vectors."
            )
    for group in found if whole else found[:_GROUPS_SHOWN]:
        _show_group(group, whole)
    if not whole and len(found) > _GROUPS_SHOWN:
        say(f"{len(found) - _GROUPS_SHOWN:,} smaller group(s) are shown by --all.")


def _show_group(group: dict[str, Any], whole: bool) -> None:
    members, nearest = group["members"], group["nearest"]
    seen = f"from {local_time(group['first_seen'])} to {local_time(group['last_seen'])}"
    has_tracks = any("track" in member for member in members)
    say(f"{group['group']}: {group['size']:,} {'sightings' if has_tracks else 'vectors'} {seen}")
    if group["probably_known"]:
        say(f"  probably {nearest}: the model now accepts most of them as that")
    elif nearest is not None:
        say(f"  nearest class: {nearest}")
    if group["nearby"]:
        say(f"  nearby groups: {listing(group['nearby'])}")
    shown = members if whole else members[-_MEMBERS_SHOWN:]
    rows: list[tuple[str, ...]] = [("", "source", "id", "ts", "meta", "track" * has_tracks)]
    for member in shown:
        echoes = ("" if member[key] is None else brief(member[key]) for key in ("ts", "meta"))
        cut = (text if whole else text[:_META_CHARACTERS] for text in echoes)
        rows.append(("", member["source"], str(member["id"]), *cut, str(member.get("track", ""))))
    say_table(rows)
    if len(shown) < len(members):
        say(f"  and {len(members) - len(shown):,} earlier: osnnctl groups {group['group']}")
    say()
