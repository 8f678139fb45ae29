"""The daemon's log, on stderr: JSON under the journal, and lines for people elsewhere."""

import logging
import os
import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from sluice_core.base.text import printable
from sluiced.system.errors import redact


def configure(level: str, style: str) -> bool:
    """Say whether the log is JSON."""
    as_json = style == "json" or (style == "auto" and _is_journal())
    colours = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    render: Processor = (
        structlog.processors.JSONRenderer()
        if as_json
        else structlog.dev.ConsoleRenderer(colors=colours, sort_keys=False, pad_event_to=24)
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            _make_safe,
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=_Stderr,
    )
    return as_json


class _Stderr:
    """A log that cannot be written, to a closed pipe or a full disk, must not stop the queue."""

    def msg(self, line: str) -> None:
        with suppress(OSError):
            os.write(2, f"{line}\n".encode(errors="replace"))

    debug = info = warning = error = critical = msg


def _make_safe(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """No credential of a URL, and nothing that a terminal would obey."""
    return {
        name: printable(redact(value)) if isinstance(value, str) else value
        for name, value in event.items()
        if value is not None
    }


def _is_journal() -> bool:
    """systemd sets JOURNAL_STREAM for a service, and children inherit it whatever becomes of their stderr."""
    return bool(os.environ.get("JOURNAL_STREAM")) and not sys.stderr.isatty()
