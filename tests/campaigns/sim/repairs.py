"""The simulated team's repairs: their tables, what each does to a checkout, and the ways in which one goes wrong.

log       for a conflict in `a/log`, it keeps the target's entries and adds the submission's
numbers   for an overlap in `a/step*`, it gives the submission's steps the next free numbers
format    for a failure, it tidies what is `untidy`
agent     for a conflict or a failure, it does all of that, and takes the submission's side of any other conflict
"""

from tests.campaigns.sim import cases, suite
from tests.campaigns.sim.settings import of_table

LOG = "a/log"
CHANGES = ("logging", "numbered", "logging and numbered", "untidy", "logging and bad", "logging and untidy")
# Each has this chance in a run, in a world that has it.
FLAWS = {
    "a repair hangs": 0.2,
    "a repair crashes": 0.3,
    "a repair gives no result": 0.3,
    "a repair does nothing": 0.3,
    "a repair drops the submission": 0.2,
    "a repair brings a bug": 0.4,
    "a repair stops the check from judging": 0.2,
    "a repair weakens a test": 0.7,
    "a repair reaches outside its paths": 0.5,
}
_TABLES = {
    "log": {"on": ["conflict"], "paths": [LOG]},
    "numbers": {"on": ["overlap"], "paths": [f"{suite.STEP}*"]},
    "format": {"on": ["failed"], "paths": ["a/*", "b/*"]},
    "agent": {"on": ["conflict", "failed"]},
}


def tables(settings, checks):
    """The drawn keys go to the last repair, but for those that only some may have."""
    drawn = of_table(settings, "repair")
    found = {name: _TABLES[name] | {"run": name} for name in settings["policy.repairs"].split()}
    paths, has_checks, needs_review = (drawn.pop(key, None) for key in ("paths", "checks", "needs_review"))
    for name, table in found.items():
        table |= {"paths": paths} if paths and name == "agent" else {}
        table |= {"checks": list(checks)[:1]} if has_checks and "failed" in table["on"] else {}
        table |= {"needs_review": needs_review} if needs_review is not None and "paths" in table else {}
    table |= drawn
    return found


def edit(kind, files, path, number):
    """The files that one of `CHANGES` writes. `path` is the file of its own."""
    parts = kind.split(" and ")
    change = {path: next((text for text in ("bad", "untidy") if text in parts), "good")}
    if "logging" in parts:
        change[LOG] = f"{files.get(LOG, '')} entry{number}".strip()
    if "numbered" in parts:
        change[f"{suite.STEP}{max(suite.step_numbers(files), default=0) + 1}-{number}"] = "step"
    return change


def work(name, files, ours, theirs, entries):
    """What a sound run changes in `files`, the merge. `entries` are those that the submission adds to the log."""
    change = {}
    if name == "agent":
        change |= {path: theirs.get(path) for path, text in files.items() if text.startswith("<<<")}
    if name in ("log", "agent") and files.get(LOG, "").startswith("<<<"):
        change[LOG] = " ".join(dict.fromkeys((*ours.get(LOG, "").split(), *entries)))
    if name in ("numbers", "agent"):
        new = [path for path in sorted(files) if path.startswith(suite.STEP) and path not in ours]
        moved = enumerate(new, max(suite.step_numbers(ours), default=0) + 1)
        change |= dict.fromkeys(new) | {f"{suite.STEP}{n}-{path.partition('-')[2]}": files[path] for n, path in moved}
    if name in ("format", "agent"):
        change |= {path: "tidy" for path, text in files.items() if text == "untidy"}
    return change


def flawed(flaws, change, files, ours, run):
    """The same, from a run with these flaws."""
    if "a repair does nothing" in flaws:
        return {}
    if "a repair drops the submission" in flaws:
        return {path: ours.get(path) for path in (*files, *ours)}
    for flaw, text in (("a repair brings a bug", "botched"), ("a repair stops the check from judging", "wrecked")):
        change = change | {path: text for path, was in change.items() if was and flaw in flaws}
    if "a repair weakens a test" in flaws and files.get(cases.FIRST, "").startswith("has "):
        change = change | {cases.FIRST: files[cases.FIRST].replace(" quotes", " -quotes")}
    if "a repair reaches outside its paths" in flaws:
        change = change | {f"stray/{run}": "stray", f"docs/{run}": "stray", ".gitmodules": f"url = ../{run}"}
    return change
