"""Logs on stderr: JSON lines, or readable text on a terminal. Never log a vector or `meta`."""

import logging
import os
import sys
from contextlib import suppress
from typing import Any

import structlog
from structlog.typing import EventDict

log = structlog.stdlib.get_logger("osnnd")

_JOURNAL_PRIORITY = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4}


def configure() -> None:
    """Send our events, and other libraries' logs and warnings, through one formatter."""
    stamp: list[Any] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    render: list[Any] = [structlog.processors.JSONRenderer()]
    if sys.stderr.isatty():
        colours = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        render = [_quote_unprintable, structlog.dev.ConsoleRenderer(colors=colours)]
    formatter = structlog.stdlib.ProcessorFormatter
    handler = _Stderr()
    handler.setFormatter(
        formatter(foreign_pre_chain=stamp, processors=[formatter.remove_processors_meta, *render])
    )
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)
    logging.captureWarnings(True)
    structlog.configure(
        processors=[*stamp, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )


class _Stderr(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        stream = os.fstat(sys.stderr.fileno())
        self._to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def emit(self, record: logging.LogRecord) -> None:
        priority = f"<{_JOURNAL_PRIORITY.get(record.levelno, 6)}>" if self._to_journal else ""
        line = f"{priority}{self.format(record)}\n"
        with suppress(OSError):  # a full disk or a closed pipe must not stop the classifying
            os.write(sys.stderr.fileno(), line.encode(errors="backslashreplace"))


def _quote_unprintable(_logger: Any, _method: str, event: EventDict) -> EventDict:
    """Senders choose their names, and must not get to steer the terminal with them."""
    return {
        key: repr(value)
        if key != "exception" and isinstance(value, str) and not value.isprintable()
        else value
        for key, value in event.items()
    }
