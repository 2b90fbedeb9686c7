"""How both programs print rows and the findings of an audit."""

from typing import Any

from osnnd.cli.terminal import brief, say, say_table

_META_SHOWN = 60
_COLUMNS = "row id", "class", "looks like", "distance", "to its own", "id and meta"


def whence(row: dict[str, Any]) -> str:
    """Whatever helps to find the photo or the text behind a row."""
    sent = "/".join(str(row[key]) for key in ("source", "id") if key in row)
    meta = brief(row["meta"]) if "meta" in row else ""
    return f"{sent} {meta[:_META_SHOWN]}{'...' * (len(meta) > _META_SHOWN)}".strip()


def show_audit(report: dict[str, Any]) -> None:
    rows, pairs = report["rows"], report["pairs"]
    say(f"Checked {report['checked']:,} of {report['total']:,} rows.")
    if not (report["suspects"] or pairs):
        say("No row looks misfiled, and no two classes look like one.")
    if rows:
        say(f"{report['suspects']:,} row(s) are nearer to another class than their own:")
        table: list[tuple[str, ...]] = [_COLUMNS]
        for row in rows:
            distances = (f"{row[key]:.4g}" for key in ("distance", "own_distance"))
            table.append(
                (str(row["row_id"]), row["class"], row["looks_like"], *distances, whence(row))
            )
        say_table(table)
    if pairs:
        say("These classes are alike. At a likeness near 1, they are probably one:")
        lines = ((*pair["classes"], f"{pair['likeness']:.2f}") for pair in pairs)
        say_table([("class", "class", "likeness"), *lines])
