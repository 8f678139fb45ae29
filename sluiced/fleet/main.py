"""The entry of `sluice-fleet`."""

import gc
import sys
from contextlib import suppress


def main() -> None:
    try:
        if "search" in sys.argv and (code := _plain_search()) is not None:
            sys.exit(code)
    except KeyboardInterrupt:
        sys.exit(130)
    from sluiced.fleet import cli
    from sluiced.terminal import command_line

    command_line.main(cli.run)


def _plain_search() -> int | None:
    gc.disable()  # A search makes many objects, and no cycles.
    try:
        with suppress(Exception):  # It only reads, so it can be run again where errors are put into words.
            from sluiced.fleet.search import plain

            return plain.run(sys.argv[1:])
        return None
    finally:
        gc.freeze()
        gc.enable()
