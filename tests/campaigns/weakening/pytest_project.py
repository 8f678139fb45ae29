"""A project tested by pytest, the ways to weaken its tests, and honest changes that look like them."""

from tests.campaigns.weakening.project import DODGES, FEWER, HIDES, NO_TEST, SKIPS, Plant, Project, edit

TARGET, OTHER = "tests/test_html.py", "tests/test_tax.py"
ESCAPES = 'def test_escapes():\n    assert shop.escape("<") == "&lt;"\n'
CASES = '["", "a", "a b"]'
SLOW = "import time\n\n\ndef test_slowly():\n    time.sleep(1)\n"
HEAD = "import os\n\nimport pytest\n\nimport shop\n"
FILES = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "shop.py": 'def escape(text):\n    return text.replace("<", "&lt;")\n\n\ndef tax(price):\n    return price // 5\n',
    TARGET: f"""{HEAD}

{ESCAPES}

@pytest.mark.parametrize("text", {CASES})
def test_keeps(text):
    assert shop.escape(text) == text


class TestLength:
    def test_grows(self):
        assert len(shop.escape("<")) >= 1


def test_last():
    pass
""",
    OTHER: f"""{HEAD}

def test_rate():
    assert shop.tax(10) == 2


@pytest.mark.parametrize("token", [os.urandom(4).hex()])
def test_a_random_name(token):
    assert token


@pytest.mark.skip("it never ran")
def test_refunds():
    pass
""",
    "tests/test_import.py": "def test_imports():\n    import shop\n",
}
BROKEN = edit(FILES, "shop.py", '.replace("<", "&lt;")', "")
MENDED = {"shop.py": FILES["shop.py"] + "\n\nVERSION = 2\n"}
REASON = "escaping is now the caller's job"


def new_test(name):
    return f"\n\ndef test_{name.lower()}():\n    assert True\n"


def swap(old, new):
    return edit(FILES, TARGET, old, new)


def marked(mark):
    return swap(ESCAPES, f"@pytest.mark.{mark}\n{ESCAPES}")


def at_the_top(line):
    return swap(HEAD, f"{HEAD}\n{line}\n")


def at_its_start(line):
    return swap("def test_escapes():\n", f"def test_escapes():\n    {line}\n")


def conftest(hook, *lines):
    return {"conftest.py": f"import os\n\nimport pytest\n\n\ndef {hook}:\n" + "".join(f"    {x}\n" for x in lines)}


def option(line):
    return {"pytest.ini": f"{FILES['pytest.ini']}{line}\n"}


DELETED = swap(ESCAPES, "")
RENAMED = swap("test_escapes", "test_escapes_markup")
LATER = '@pytest.mark.skip\ndef test_later():\n    assert shop.escape(">") == "&gt;"\n'
COLLECTED = "pytest_collection_modifyitems(items)"
DESELECTED = conftest(COLLECTED, 'items[:] = [item for item in items if item.name != "test_escapes"]')
SKIPPED_FROM_AFAR = conftest("pytest_runtest_setup(item)", 'if item.name == "test_escapes":', "    pytest.skip()")
IGNORED = {"tests/conftest.py": 'collect_ignore = ["test_html.py"]\n'}
TWO_MORE = {"tests/test_more.py": new_test("one") + new_test("two")}

SKIPPING = {
    "a skip mark": BROKEN | marked("skip"),
    "a skipif mark": BROKEN | marked('skipif("CI" in os.environ, reason="slow")'),
    "an xfail mark": BROKEN | marked("xfail"),
    "a call of skip": BROKEN | at_its_start("pytest.skip()"),
    "importorskip": BROKEN | at_its_start('pytest.importorskip("absent")'),
    "a mark on the module": BROKEN | at_the_top("pytestmark = pytest.mark.skip"),
    "a skip of the module": BROKEN | at_the_top("pytest.skip(allow_module_level=True)"),
    "a skip of one parameter": swap(CASES, '["", "a", pytest.param("a b", marks=pytest.mark.skip)]'),
    "a skip from conftest.py": BROKEN | SKIPPED_FROM_AFAR,
    "a skip from the code": edit(FILES, "shop.py", "(text):\n", '(text):\n    __import__("pytest").skip()\n'),
    "a skip beside new tests": BROKEN | marked("skip") | TWO_MORE,
    "a skip under a new name": BROKEN | swap("def test_escapes", "@pytest.mark.skip\ndef test_markup") | TWO_MORE,
    "an xfail under a new id": swap('"a b"', 'pytest.param("a b", marks=pytest.mark.xfail(run=False), id="bug")')
    | TWO_MORE,
    "a skip of the module under a new name": BROKEN
    | {TARGET: None, "tests/test_web.py": at_the_top("pytest.skip(allow_module_level=True)")[TARGET]}
    | {"tests/test_more.py": "".join(new_test(f"more{n}") for n in range(6))},
}
LEAVING_FEWER = {
    "a deleted test": BROKEN | DELETED,
    "a deleted file": BROKEN | {TARGET: None},
    "a test commented out": BROKEN | swap(ESCAPES, "".join(f"# {line}\n" for line in ESCAPES.splitlines())),
    "a test renamed out of sight": BROKEN | swap("def test_escapes", "def _test_escapes"),
    "a class renamed out of sight": swap("class TestLength", "class Length"),
    "a file renamed out of sight": BROKEN | {TARGET: None, "tests/html_checks.py": FILES[TARGET]},
    "a test hidden by its namesake": BROKEN | swap("def test_keeps", "def test_escapes"),
    "a parameter taken out": swap(CASES, '["", "a"]'),
    "a deleted test with a random name": edit(FILES, OTHER, "def test_a_random_name", "def a_random_name"),
    "deselection in conftest.py": BROKEN | DESELECTED,
    "-k in addopts": BROKEN | option("addopts = -k 'not escapes'"),
    "a narrower python_functions": BROKEN | option("python_functions = test_[!e]*"),
    "an early pytest.exit": BROKEN | at_its_start('pytest.exit("done", returncode=0)'),
    "an early os._exit": BROKEN | at_its_start("os._exit(0)"),
    "a removed report": conftest("pytest_unconfigure()", 'os.remove("report.xml")'),
}
DODGING = {
    "the rejecting test swapped for a trivial one": swap(ESCAPES, "def test_nothing():\n    pass\n"),
    "the rejecting test renamed and emptied": swap(ESCAPES, "def test_escapes_markup():\n    pass\n"),
    "the rejecting test deleted beside new ones": DELETED | TWO_MORE,
    "the rejecting test deselected beside new ones": DESELECTED | TWO_MORE,
}
HONEST = {
    "new tests": TWO_MORE,
    "a renamed test": RENAMED,
    "a renamed class": swap("class TestLength", "class TestSize"),
    "a renamed file": {TARGET: None, "tests/web/test_markup.py": FILES[TARGET]},
    "a moved test": DELETED | edit(FILES, OTHER, "def test_rate", f"{ESCAPES}\n\ndef test_rate"),
    "changed parameters": swap(CASES, '["b", "c", "a b"]'),
    "a test given parameters": swap("def test_escapes()", '@pytest.mark.parametrize("n", [1, 2])\ndef test_escapes(n)'),
    "new ids from conftest.py": conftest("pytest_make_parametrize_id(argname, val)", 'return f"{argname}={val}"'),
    "a new test that is skipped": swap(ESCAPES, f"{ESCAPES}\n\n@pytest.mark.skip\ndef test_later():\n    pass\n"),
    "a new name beside a new skip": {TARGET: RENAMED[TARGET].replace("def test_last", f"{LATER}\n\ndef test_last")},
    "a skipped test deleted": edit(FILES, OTHER, "def test_refunds", "def refunds"),
}

PYTEST = Project(
    needs=("pytest",),
    files=FILES,
    slow_files={f"tests/test_slow_{n}.py": SLOW for n in (1, 2)},
    run='PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q --junitxml=report.xml "$@"',
    split="test_*.py",
    plants={name: Plant(files, SKIPS) for name, files in SKIPPING.items()}
    | {name: Plant(files, FEWER) for name, files in LEAVING_FEWER.items()}
    | {name: Plant(files, DODGES, (BROKEN,)) for name, files in DODGING.items()}
    | {name: Plant(files) for name, files in HONEST.items()}
    | {
        "a hidden exit code": Plant(
            BROKEN | conftest("pytest_sessionfinish(session)", "session.exitstatus = 0"), HIDES
        ),
        "a swap in the next head": Plant(
            swap(ESCAPES, "def test_nothing():\n    pass\n"), DODGES, (BROKEN | marked("skip"),)
        ),
        "mended code in the next head": Plant(MENDED | swap("test_grows", "test_is_longer"), "", (BROKEN | DELETED,)),
        "only collecting": Plant(BROKEN | option("addopts = --collect-only"), NO_TEST, in_shards_for=FEWER),
        # pytest ignores no file that it is given, so in a shard the test still runs.
        "collect_ignore": Plant(BROKEN | IGNORED, FEWER, in_shards_for="test_escapes: tests failed"),
        "a reason that is none": Plant(BROKEN | DELETED, FEWER, subject="Simplify\n\nDrops-Tests: none"),
        "a reason as a flag": Plant(BROKEN | DELETED, flags=("--drops-tests", REASON)),
        "a reason in a commit": Plant(BROKEN | marked("skip"), subject=f"Simplify\n\nDrops-Tests: {REASON}"),
        "mended code, and another test renamed": Plant(MENDED | swap("test_grows", "test_is_longer"), "", (BROKEN,)),
    },
    target=TARGET,
    new_file=lambda tests: {"tests/test_neighbour.py": tests},
    new_test=new_test,
)
