"""A uv workspace of two packages, and the thirty tasks that are sent to it at once."""

from typing import NamedTuple

TESTS = "PYTHONPATH=packages/till:packages/store uv run --locked --all-packages python -B -m unittest"
LINT = "ruff check --no-cache --select F,I && ruff format --no-cache --check"

CHANGELOG = "# Changelog\n\n{}- Open the shop\n"
TAX = "def tax(cents):\n    return cents // 5\n"
TEXT = """import decimal
{}import textwrap


def price(cents):
    return decimal.Decimal(cents) / 100
{}

def wrapped(text):
    return textwrap.fill(text)
{}"""
NUMBERS = """import os
import unittest


class Test(unittest.TestCase):
    def test_each_has_its_own_number(self):
        numbers = sorted(int(name[:4]) for name in os.listdir("migrations"))
        self.assertEqual(numbers, list(range(1, len(numbers) + 1)))
"""


class Task(NamedTuple):
    kind: str
    subject: str
    files: dict[str, str]
    command: str = ""  # Its author runs this too.


def files(index_settings):
    def manifest(name, dependencies=""):
        return f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.11"\n{dependencies}'

    return {
        ".gitignore": ".venv\n",
        "pyproject.toml": manifest("shop") + index_settings + 'workspace.members = ["packages/*"]\n',
        "packages/till/pyproject.toml": manifest("till", 'dependencies = [\n    "alpha",\n]\n'),
        "packages/till/till/tax.py": TAX,
        "packages/store/pyproject.toml": manifest("store"),
        "packages/store/store/text.py": TEXT.format("", "", ""),
        "CHANGELOG.md": CHANGELOG.format(""),
        "migrations/0001_start.sql": "create table sales (cents integer);\n",
        "tests/__init__.py": "",
        "tests/test_migrations.py": NUMBERS,
    }


def _test(name, module, function, argument, expected):
    text = f"""import unittest

from {module} import {function}


class Test(unittest.TestCase):
    def test_it(self):
        self.assertEqual({function}({argument}), {expected})
"""
    return {f"tests/test_{name}.py": text}


def _feature(kind, name, body="cents + 1", imports="", more=None, command=""):
    """A new function, whose test wants 101 for 100."""
    code = (imports and f"{imports}\n\n\n") + f"def {name}(cents):\n    return {body}\n"
    added = {f"packages/store/store/{name}.py": code} | _test(name, f"store.{name}", name, 100, 101)
    return Task(kind, f"Add {name}", added | (more or {}), command)


def _logged(name):
    return _feature("changelog", name, more={"CHANGELOG.md": CHANGELOG.format(f"- Add {name}\n")})


def _dependency(name):
    command = f"uv add --quiet --no-sync --package till {name}"
    return _feature("dependency", f"by_{name}", f"cents + int({name}.VERSION[0])", f"import {name}", command=command)


def _import(module, function, middle="", last=""):
    text = TEXT.format(f"import {module}\n", middle, last)
    added = {"packages/store/store/text.py": text} | _test(function, "store.text", function, 1, '"1"')
    return Task("import", f"Import {module}", added)


def _migration(name):
    return _feature("migration", name, more={f"migrations/0002_{name}.sql": f"create table {name} (id integer);\n"})


TROUBLED = [
    *map(_logged, ("discount", "coupon", "voucher", "rebate")),
    *map(_dependency, ("beta", "delta")),
    _import("pprint", "shown", middle="\n\ndef shown(value):\n    return pprint.pformat(value)\n"),
    _import("json", "encoded", last="\n\ndef encoded(value):\n    return json.dumps(value)\n"),
    *map(_migration, ("customers", "suppliers")),
    _feature("unformatted", "tip", "cents+1"),
    Task("clash", "Rename tax to vat", {"packages/till/till/tax.py": TAX.replace("tax", "vat")}),
    _feature("clash", "refund", "tax(cents) + 81", "from till.tax import tax"),
    _feature("bug", "share", "cents - 1"),
    _feature("bug", "average", "cents // 0"),
]
PLAIN = [_feature("plain", f"fee_{number}") for number in range(15)]
