"""What a check really says of a tree. Each file under `a/` and `b/` is one test, and its text says how it behaves.

bad           it fails
unjudgeable   the run gives no result
clash         one passes, and two together fail `a/main`
leaks         it leaves state behind, so `a/main` fails in any run that has both
fails whole   it fails only in a run with no arguments, as a test does that `split` misses
needs a/main  it fails unless `a/main` has run before it
follows a/main  it passes alone, and fails if it is run before `a/main`
breaks        it fails `a/cases`
untidy        it fails, until a repair tidies it
botched       it fails, and only a repair writes that
wrecked       the run gives no result, and only a repair writes that
flaky         it fails one run in four, which the host draws

Two files `a/stepN-…` with one number fail `a/main`.
The first check also reads `lib/`, whatever its `paths` say. A file there that says `broken` fails `a/main`.
"""

from tests.campaigns.sim import cases

FAULTY = ("bad", "unjudgeable", "clash", "leaks", "fails whole", "broken", "breaks", "untidy", "botched", "wrecked")
STEP = "a/step"
FLAKY_SHARE = 0.25


def files_read(rule, files):
    """Of the tree's files, those that the check's result depends on."""
    folders = (rule.folder, "lib/") if rule.folder == "a/" else rule.folder
    return {path: text for path, text in files.items() if path.startswith(folders)}


def tests(rule, files):
    """In the runner's order."""
    return sorted(path for path in files if path.startswith(rule.folder or ("a/", "b/")))


def step_numbers(files):
    return [int(path.removeprefix(STEP).partition("-")[0]) for path in files if path.startswith(STEP)]


def failing(rule, files, given=()):
    """The tests that fail in a run with these arguments."""
    read, ran = files_read(rule, files), given or tests(rule, files)
    texts = list(read.values())
    is_main_broken = texts.count("clash") > 1 or "broken" in texts or any(read[path] == "leaks" for path in ran)
    is_main_broken |= len(numbers := step_numbers(read)) > len({*numbers})

    def fails(path):
        match read[path]:
            case "bad" | "untidy" | "botched":
                return True
            case "fails whole":
                return not given
            case "needs a/main":
                return "a/main" not in ran[: ran.index(path)]
            case "follows a/main":
                return "a/main" in ran[ran.index(path) :]
        return (path == "a/main" and is_main_broken) or (path == cases.FIRST and "breaks" in texts)

    return [path for path in ran if fails(path)]


def verdict(rule, files, given=()):
    if any(files[path] in ("unjudgeable", "wrecked") for path in given or tests(rule, files)):
        return "unjudged"
    return "failed" if failing(rule, files, given) else "passed"
