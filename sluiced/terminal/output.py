"""Writing to the terminal. Results go to stdout and messages to stderr; colour only where it is a terminal.

A line is a list of spans, and text becomes printable only here, so no report can smuggle in a terminal code.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO, TypeVar

from sluice_core.base.text import printable
from sluiced.system.errors import SluiceError, error_report

Span = str | tuple[str, str]  # Text, or text and its style.
Line = Sequence[Span]
R = TypeVar("R")

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def paint(line: Line, stream: TextIO) -> str:
    colour = not os.environ.get("NO_COLOR") and is_terminal(stream)
    painted = ""
    for span in line:
        text, style = (span, "") if isinstance(span, str) else span
        text = printable(text)
        painted += f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour and style and text else text
    return painted.rstrip(" ")


def write(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    stream.write("".join(paint(line, stream) + "\n" for line in lines))
    stream.flush()


def show(report: R, render: Callable[[R], Iterable[Line]], *, as_json: bool) -> None:
    """Print a command's result. JSON takes one line, so that a stream of results can be read line by line."""
    if as_json:
        print(json.dumps(report), flush=True)
    else:
        write(render(report))


def stream(text: str, to: TextIO | None = None) -> None:
    """A piece of a check's output, which need not end a line."""
    to = to or sys.stdout
    to.write(printable(text))
    to.flush()


def say(*line: Span) -> None:
    write([line], sys.stderr)


def warn(message: str) -> None:
    say(("warning: ", "yellow"), message)


def hint_line(hint: str) -> Line:
    return [("hint: ", "cyan"), hint]


def show_error(error: SluiceError, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(error_report(error)))
        return
    say(("error: ", "red"), error.message)
    if error.hint:
        say(*hint_line(error.hint))


class Live:
    """Lines that are drawn over on a terminal, and otherwise printed whenever their subject has changed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._drawn = 0
        self._subject: object = None

    def update(self, lines: Sequence[Line], subject: object) -> None:
        if is_terminal(self._stream):
            rows = os.get_terminal_size(self._stream.fileno()).lines or len(lines) + 1
            # The cursor must climb back over what was drawn, so it may neither scroll nor wrap.
            shown = [paint(line, self._stream).replace("\n", " ") for line in lines[: rows - 1]]
            body = "".join(f"{line}\n" for line in shown)
            self._stream.write(f"{self._erasure()}\x1b[?7l{body}\x1b[?7h")
            self._stream.flush()
            self._drawn = len(shown)
        elif subject != self._subject:
            write(lines, self._stream)
        self._subject = subject

    def clear(self) -> None:
        self._stream.write(self._erasure())
        self._stream.flush()
        self._drawn = 0

    def _erasure(self) -> str:
        return f"\r\x1b[{self._drawn}A\x1b[J" if self._drawn else ""
