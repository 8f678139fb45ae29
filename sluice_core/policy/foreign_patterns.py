"""Pattern syntax of other tools, which git's patterns would take for part of a name and so silently not match.

A file that really has such signs in its name is matched by putting a backslash before one of them.
"""

import re

_LIST_EACH = 'list each pattern, as in ["*.js", "*.ts"]'
_BRACES = r"\{[^{}]*(,|\.\.)|\},|\.\{\w+\}$"
_GROUPS = r"[?*+@!]\(|\|"

# What follows a backslash, and what is in a set, is blanked out before these are tried.
_FOREIGN = {
    _BRACES: f"braces are not expanded; {_LIST_EACH}",
    _GROUPS: f"groups such as ?(x) and (a|b) are not expanded; {_LIST_EACH}",
    r"^\^|\$$|\.[*+]\\|\]\+|/\.\+": 'it is not read as a regular expression; write one like "src/**/*.py"',
    r"(^|/)\.\.\.$": 'write ** for all that is in a directory, as in "src/**"',
    r"[*/][,;]|[,;] *\*|\*[^/ *]* +[^ *]*\*|\*\* ": f"it is read as one pattern; {_LIST_EACH}",
    r"^:[(!^/]|^~/|<rootDir>|\$\{|\$\(|(^|/)\$[A-Z_]+/": 'nothing is filled in; start at the root, as in "src/**"',
    r"//|./\./": "a name in it is empty or a dot; remove that",
    r"\.\w+::": "it can name only files, and not the tests in them",
    r"^'.*'$|^\".*\"$": "the inner quotes are read as part of the name; remove them",
    r"^(?=.*/.).*([^/*]\*\*|\*\*[^/*])": '** spans directories only between slashes, as in "src/**/*.js"',
}


def has_alternatives(glob: str) -> bool:
    return bool(re.search(f"{_BRACES}|{_GROUPS}", glob))


def advice_for(pattern: str) -> str | None:
    """Why the pattern would not match what it seems to, and what to write instead."""
    if re.search(r"\\[\w*]", pattern):
        return 'separate directories with /, as in "src/**"'
    signs = re.sub(r"(\\).|\[[^\]/]+\]", lambda found: "\\_" if found[1] else "[_]", pattern)
    signs = re.sub(r"^!(?!\()", "", signs)
    return next((advice for syntax, advice in _FOREIGN.items() if re.search(syntax, signs)), None)
