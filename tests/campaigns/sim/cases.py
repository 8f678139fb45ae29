"""The names that a check's report lists, and the changes that take some away.

Each test file has one test that is named after it. Its text may give it more, or switch off those of other files:

has NAME …        it has these too. `-NAME` is skipped, `NAME@HOST` runs only there, and `NAME?` has a random part
skips NAME …      these are skipped, wherever they are
deselects NAME …  these are left out of the report
"""

from typing import NamedTuple

FIRST = "a/cases"  # The file that a breaking change fails.
USUAL = {FIRST: "has escapes quotes", "a/sums": "has adds rounds", "a/words": "has parses prints"}
ODD = "a/odd-cases"
ANY_HOST = "any host"  # As the host, it stands for one that runs every test.

LOSING = ("skipping", "skipping from elsewhere", "deleting", "deleting a file", "deselecting")
HARMLESS = ("renaming", "moving", "swapping from elsewhere", "adding")
WITH_A_REASON = " with a reason"

_SWITCHES = ("skips", "deselects")


class Case(NamedTuple):
    name: str  # With `?` for its random part.
    file: str
    is_skipped: bool = False
    only_on: str = ""


def own_name(file):
    return f"test of {file}"


def written(files, paths):
    """The tests of these files, as their own text has them."""
    found = [Case(own_name(path), path) for path in paths]
    for path in paths:
        for word in _words(files[path], "has"):
            name, _, only_on = word.lstrip("-").partition("@")
            found.append(Case(name, path, word.startswith("-"), only_on))
    return found


def reported(files, paths, host):
    """What a run of these files lists on this host."""
    skipped, left_out = ({name for text in files.values() for name in _words(text, verb)} for verb in _SWITCHES)

    def is_skipped(case):
        return case.is_skipped or case.name in skipped or (host != ANY_HOST and case.only_on not in ("", host))

    return [case._replace(is_skipped=is_skipped(case)) for case in written(files, paths) if case.name not in left_out]


def edit(kind, files, rng, number):
    """The files that a change of this kind writes. With no named test left, it adds some."""
    new_file, new_name = f"a/{number}", f"case{number}"
    paths = sorted(path for path, text in files.items() if _words(text, "has"))
    if not paths or kind == "adding":
        return {new_file: f"has {new_name} other{number}"}
    path = FIRST if kind == "moving" and FIRST in paths else rng.choice(paths)
    words = _words(files[path], "has")
    word = rng.choice(words)
    names = {each: each.lstrip("-").partition("@")[0] for each in words}

    def with_it_as(*new):
        return {path: " ".join(("has", *(each for each in words if each != word), *new))}

    return {
        "skipping": with_it_as(f"-{word.lstrip('-')}"),
        "skipping from elsewhere": {new_file: f"skips {names[word]}"},
        "deleting": with_it_as(),
        "deleting a file": {path: None},
        "deselecting": {new_file: f"deselects {' '.join(names.values())}"},
        "renaming": with_it_as(word.replace(names[word].rstrip("?"), new_name)),
        "moving": {path: None, new_file: files[path]},
        "swapping from elsewhere": {new_file: f"deselects {names[word]}"},  # Its own test makes up the number.
    }[kind]


def _words(text, verb):
    return text.split()[1:] if text.startswith(f"{verb} ") else []
