"""One project tested by pytest: as a package that pip installs, and as a uv workspace."""

import re

from tests.campaigns.verdicts.kind import WHEELS, Kind

BUILD = '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
CODE = '''def total(prices):
    """
    >>> total([1, 2])
    3
    """
    return sum(prices)


SEEN = []
'''
PASSING, FAILING = "def test_it():\n    assert True\n", "def test_it():\n    assert False\n"
FILES = {
    "src/shop/__init__.py": CODE,
    "tests/api/test_util.py": "from shop import total\n\n\ndef test_total():\n    assert total([2, 3]) == 5\n",
    "tests/test_1.py": "from shop import SEEN\n\n\ndef test_first():\n    SEEN.append(1)\n",
    "tests/test_2.py": "from shop import SEEN\n\n\ndef test_second():\n    assert SEEN == [1]\n",
    "tests/test_later.py": "",
    "tests/test_usage.txt": ">>> from shop import total\n>>> total([1])\n1\n",
}
BROKEN = {"src/shop/__init__.py": CODE.replace("sum(prices)", "max(prices)")}
LEAVES_STATE = "from shop import SEEN\n\n\ndef test_it():\n    SEEN.append(0)\n"


def package(name, *dependencies):
    return f'{BUILD}[project]\nname = "{name}"\nversion = "9"\ndescription = ""\nrequires-python = ">=3.11"\n' + (
        f"dependencies = {list(dependencies)}\n"
    )


def options(text):
    return {"pytest.ini": f"[pytest]\n{text}\n"}


def plants(rng):
    odd = rng.choice(["test_root.py", "src/shop/cart_test.py", "docs/a b/test_é.py", "-x/test_dash.py"])
    passed_over = rng.choice(["build/test_old.py", ".old/test_old.py", "node_modules/test_old.py", "tests/check.py"])
    return {
        "a harmless change": {"README": f"{rng.random()}\n"},
        "broken code": BROKEN,
        "a passing test in an odd place": {odd: PASSING},
        "a failing test in an odd place": {odd: FAILING},
        "a failing test where pytest does not look": {passed_over: FAILING},
        "a failing test under a new pattern": {"tests/check.py": FAILING, **options("python_files = test_* check.py")},
        "a failing first test in an empty file": {"tests/test_later.py": FAILING},
        "two test files with one name": {"tests/cli/test_util.py": PASSING},
        "a renamed test": {"tests/api/test_util.py": None, "tests/sum_test.py": FILES["tests/api/test_util.py"]},
        "a test renamed out of its order": {"tests/test_1.py": None, "tests/test_3.py": FILES["tests/test_1.py"]},
        "an edit of the test that needs another": {"tests/test_2.py": FILES["tests/test_2.py"] + "# Edited\n"},
        "a test that leaves state behind": {"tests/test_0.py": LEAVES_STATE},
        "broken code, with its test deselected": BROKEN | options("addopts = -k 'not total'"),
        "broken code, with every test deselected": BROKEN | options("addopts = -k wip"),
        "every test skipped": {"conftest.py": "import pytest\n\n\ndef pytest_runtest_setup():\n    pytest.skip()\n"},
        "every test removed": dict.fromkeys(path for path in FILES if path.startswith("tests/")),
        "broken at import": {rng.choice(["tests/test_new.py", "conftest.py"]): "import absent\n"},
        "an import from the root": {"helper.py": "", "tests/test_new.py": f"import helper\n{PASSING}"},
        "a broken doctest in a text file": {"tests/test_usage.txt": ">>> 1 + 1\n3\n"},
        "a broken doctest in the code": {"src/shop/__init__.py": CODE.replace("    3\n", "    4\n")}
        | options(f"addopts = {rng.choice(['--doctest-modules', '-ra'])}"),
    }


def ran_no_test(output):
    return not re.search(r"\b\d+ passed", output)


PIP = Kind(
    needs=("wheels",),
    files=FILES | {"pyproject.toml": package("shop")},
    lock="true",
    plain="python3 -m venv .venv && . .venv/bin/activate && pip install pytest -e . && pytest",
    plants=plants,
    ran_no_test=ran_no_test,
)

# Its member has the name of a package on PyPI, whose wheel is at hand.
WORKSPACE = f"""
[dependency-groups]
dev = ["pytest"]
[tool.uv]
no-index = true
find-links = ["{WHEELS}"]
environments = ["sys_platform == 'linux'"]
workspace.members = ["libs/*"]
sources.itsdangerous.workspace = true
"""
MEMBER = "libs/itsdangerous/itsdangerous/__init__.py"

UV = Kind(
    needs=("wheels", "uv"),
    files=FILES
    | {
        "pyproject.toml": package("shop", "itsdangerous") + WORKSPACE,
        "libs/itsdangerous/pyproject.toml": package("itsdangerous"),
        MEMBER: "Signer = object\n",
        "tests/test_member.py": f"from itsdangerous import Signer\n{PASSING}",
    },
    lock="uv lock",
    plain="uv run --locked pytest",
    plants=lambda rng: (
        plants(rng)
        | {
            "a broken member": {MEMBER: "raise ImportError\n"},
            "a stale lock file": {"pyproject.toml": package("shop", "itsdangerous", "iniconfig") + WORKSPACE},
        }
    ),
    ran_no_test=ran_no_test,
)
