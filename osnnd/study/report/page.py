"""Write a study's findings: raw results as CSV, plots, and one self-contained page."""

import io
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from osnnd.errors import missing_extra
from osnnd.files import csv_line, replacing
from osnnd.study.report.findings import Findings, Section

RESULTS = "results.csv"
PAGE = "report.html"


def write_report(folder: Path, findings: Findings, facts: Mapping[str, str]) -> list[str]:
    """Write the files, and return what the user should be told."""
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
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("osnnd.study", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    plots = [image and b64encode(image).decode() for image in images]
    template = environment.get_template("page.html.jinja")
    return template.render(findings=findings, plots=plots, facts=facts, notes=notes)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
