"""Where a study's findings go: the terminal, and the folder of `--out`."""

import tempfile
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from osnnd.cli.terminal import say, say_table, tell
from osnnd.errors import Refused
from osnnd.study.journal import JOURNAL
from osnnd.study.report.findings import Findings
from osnnd.study.report.page import PAGE, RESULTS, write_report


def show(findings: Findings) -> None:
    for index, table in enumerate(t for section in findings.sections for t in section.tables):
        if index:
            say()
        say(table.title)
        if table.rows:
            say_table([table.header, *table.rows])
        for line in textwrap.wrap(table.caption, 80):
            say(line)


def prepare(out: Path | None, inputs: Sequence[Path]) -> None:
    """Make the folder and check that it is safe to write in, before any slow work is done."""
    if out is None:
        return
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    written = {(out / name).resolve() for name in (JOURNAL, PAGE, RESULTS)}
    if clash := written.intersection(map(Path.resolve, inputs)):
        raise Refused("unwritable", f"The study would overwrite {clash.pop()}. Change --out.")


def save(out: Path, findings: Findings, facts: Mapping[str, object]) -> None:
    given = {name: str(fact) for name, fact in facts.items() if fact is not None}
    with writing(out):
        for line in write_report(out, findings, given):
            tell(line)
    tell(f"Wrote {out / PAGE}")


@contextmanager
def writing(out: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if out is None:
            raise
        raise Refused(
            "unwritable", f"Cannot write in {out}: {error.strerror}. Choose another folder."
        ) from error
