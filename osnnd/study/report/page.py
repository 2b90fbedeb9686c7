"""Write a study's findings: raw results as CSV, plots, and one self-contained page."""

import io
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from osnnd.errors import missing_extra
from osnnd.files import csv_line, replacing
from osnnd.study.report.findings import Findings, Section
from osnnd.study.report.tables import Table

RESULTS = "results.csv"
PAGE = "report.html"

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2127; background: #fff;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { font-size: 1.1rem; margin: 1.6rem 0 .4rem }
section { border-top: 1px solid #d5d9de; margin-top: 2rem }
img { max-width: 100%; margin-top: 1rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem 1.2rem }
dt, .caption, summary { color: #535c66 }
dd { margin: 0 }
summary { cursor: pointer }
.scroll { overflow-x: auto }
table { border-collapse: collapse; white-space: nowrap }
th, td { padding: .15rem .7rem; text-align: right }
td { font-family: ui-monospace, monospace }
th:first-child { text-align: left; padding-left: .3rem }
thead th { border-bottom: 1px solid #1c2127 }
tbody th { font-weight: normal }
tbody tr:nth-child(even) { background: #f2f4f6 }
</style>
"""


def write_report(folder: Path, findings: Findings, facts: Mapping[str, str]) -> list[str]:
    """Returns what the user should be told."""
    _write(folder / RESULTS, _csv([result.record() for result in findings.results]))
    try:
        images, advice = [_png(section) for section in findings.sections], []
    except ImportError:
        images = [None] * len(findings.sections)
        advice = [missing_extra("Plotting", "plot").message]
    for old in folder.glob("plot-*.png"):
        if re.fullmatch(r"plot-\d+", old.stem):  # of an earlier study
            old.unlink()
    for number, image in enumerate(filter(None, images), 1):
        _write(folder / f"plot-{number}.png", image)
    page = _page(findings, images, facts, [*findings.notes, *advice])
    _write(folder / PAGE, page.encode(errors="backslashreplace"))
    return advice


def _csv(records: list[dict[str, Any]]) -> bytes:
    rows = records[0], *(record.values() for record in records)
    return "".join(map(csv_line, rows)).encode(errors="backslashreplace")


def _png(section: Section) -> bytes | None:
    if section.plot is None:
        return None
    image = io.BytesIO()
    section.plot().savefig(image, format="png", dpi=90)
    return image.getvalue()


def _page(
    findings: Findings, images: Sequence[bytes | None], facts: Mapping[str, str], notes: list[str]
) -> str:
    parts = [
        _HEAD,
        _text("title", f"osnnd study: {findings.title}"),
        _text("h1", findings.title),
        _around("dl", (_text("dt", name) + _text("dd", fact) for name, fact in facts.items())),
        _around("ul", (_text("li", note) for note in notes)),
        *(_section(*pair) for pair in zip(findings.sections, images, strict=True)),
    ]
    return "\n".join(parts)


def _section(section: Section, image: bytes | None) -> str:
    parts = list(map(_table, section.tables))
    if image:
        source = f"data:image/png;base64,{b64encode(image).decode()}"
        parts.append(f'<img alt="Plots of {escape(section.tables[0].title)}" src="{source}">')
    if section.details:
        summary = _text("summary", "The other measures")
        parts.append(_around("details", [summary, *map(_table, section.details)]))
    return _around("section", parts)


def _table(table: Table) -> str:
    head = _around("thead", [_around("tr", (_text("th", cell) for cell in table.header))])
    rows = (
        _around("tr", [_text("th", name), *(_text("td", cell) for cell in cells)])
        for name, *cells in table.rows
    )
    grid = _around("table", [head, _around("tbody", rows)])
    caption = f'<p class="caption">{escape(table.caption)}</p>' if table.caption else ""
    scrolling = f'<div class="scroll">{grid}</div>' if table.rows else ""
    return _text("h2", table.title) + scrolling + caption


def _text(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _around(tag: str, markup: Iterable[str]) -> str:
    return f"<{tag}>{''.join(markup)}</{tag}>\n"


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
