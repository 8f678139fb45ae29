"""A search with only the usual options, run without click, whose import would be a fifth of its time.

Any other command line is left to click, with all help and every usage error.
"""

import os
from collections.abc import Sequence

from sluiced.fleet.context import Fleet
from sluiced.fleet.search.searching import search, show
from sluiced.system.environment import absolute
from sluiced.system.errors import SluiceError
from sluiced.terminal import output


def run(arguments: Sequence[str]) -> int | None:
    """The exit code, or None if click must do it."""
    fleet, project, code, words = Fleet(), None, False, list[str]()
    rest = iter(arguments)
    for each in rest:
        if each == "--json":
            fleet.json = True
        elif each == "--root" and (root := next(rest, "-"))[:1] != "-":
            fleet.roots.append(str(absolute(root)))
        elif each == "--project" and words and (name := next(rest, "-"))[:1] != "-":
            project = name
        elif each == "--code" and words:
            code = True
        elif each.startswith("-"):
            return None
        else:
            words.append(each)
    if len(words) < 2 or words[0] != "search" or {"SLUICE_FLEET_SEMANTIC", "SLUICE_DEBUG"} & os.environ.keys():
        return None
    try:
        show(search(fleet, " ".join(words[1:]), project, code), fleet)
    except SluiceError as error:
        output.show_error(error, as_json=fleet.json)
        return error.exit_code
    return 0
