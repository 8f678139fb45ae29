"""The demo's project, a shop's till with unit tests, and the changes that agents offer to it."""

import shlex
import sys
from textwrap import dedent
from typing import NamedTuple

TESTS = f'{shlex.quote(sys.executable)} -S -B run_tests.py "$@"'
SHARDING = {"split": ["tests/test_*.py"], "report": "report.xml"}
REPAIRS = """
[repairs.changelog]
on = "conflict"
paths = ["CHANGELOG.md"]
run = "sed -i -E '/^[<=>]{7}/d' CHANGELOG.md"
"""

RUNNER = dedent('''\
    """Runs the test files that are named, and writes JUnit XML."""

    import os, sys, time, unittest
    from xml.etree.ElementTree import Element, ElementTree, SubElement

    suite = Element("testsuite")
    for file in sys.argv[1:]:
        for group in unittest.defaultTestLoader.loadTestsFromName(file[:-3].replace("/", ".")):
            for test in group:
                began, result = time.monotonic(), test.run()
                time.sleep(float(os.environ.get("SECONDS_PER_TEST", 0.7)))  # It stands for a longer test.
                name, seconds = test.id().rpartition(".")[2], f"{time.monotonic() - began:.3f}"
                case = SubElement(suite, "testcase", name=name, file=file, time=seconds)
                for _, trace in result.failures + result.errors:
                    print(trace)
                    SubElement(case, "failure", message=trace.splitlines()[-1])
    ElementTree(suite).write("report.xml")
    sys.exit(suite.find("*/failure") is not None)
    ''')

TILL = dedent('''\
    """Prices are in cents."""

    TAX_PERCENT = 20


    def subtotal(items):
        return sum(price * count for price, count in items)


    def tax(amount):
        return amount * TAX_PERCENT // 100


    def total(items):
        return subtotal(items) + tax(subtotal(items))
    ''')
RECEIPT = 'FOOTER = "Thank you"\n'
CHANGELOG = "# Changes\n\n"


class Change(NamedTuple):
    subject: str
    kind: str  # "good", "bad", or one of the pairs "clash" and "conflict".
    files: dict[str, str]


def _test(module, call, expected):
    return dedent(f"""\
        import unittest

        from shop import {module}


        class Test(unittest.TestCase):
            def test_{module}(self):
                self.assertEqual({module}.{call}, {expected!r})
        """)


def _feature(subject, signature, body, arguments, expected, kind="good"):
    """A new module of one function, and its test."""
    name = signature.partition("(")[0]
    imports = "from shop import till\n\n\n" if "till." in body else ""
    files = {
        f"shop/{name}.py": f"{imports}def {signature}:\n    return {body}\n",
        f"tests/test_{name}.py": _test(name, f"{name}({arguments})", expected),
    }
    return Change(subject, kind, files)


def _logged(change):
    """With a line in the changelog, at which any two of these conflict."""
    return change._replace(files=change.files | {"CHANGELOG.md": f"{CHANGELOG}- {change.subject}\n"})


FILES = {
    "CHANGELOG.md": CHANGELOG,
    "run_tests.py": RUNNER,
    "shop/__init__.py": "",
    "shop/till.py": TILL,
    "shop/receipt.py": RECEIPT,
    "tests/__init__.py": "",
    "tests/test_till.py": _test("till", "total([(250, 4)])", 1200),
}

# fmt: off
CHANGES = [
    _feature("Add discounts", "discount(price, percent)", "price * (100 - percent) // 100", "200, 25", 150),
    _feature("Format prices", "money(cents)", 'f"${cents / 100:,.2f}"', "123456", "$1,234.56"),
    _feature("Work out change", "change(paid, items)", "paid - till.total(items)", "200, [(100, 1)]", 80),
    _feature("Split a bill", "share(amount, people)", "amount // people", "100, 3", 34, "bad"),
    _logged(_feature("Count items", "count(items)", "sum(n for _, n in items)", "[(5, 2), (9, 3)]", 5)),
    _logged(_feature("Ship by weight", "shipping(grams)", "300 + grams // 10", "1500", 450)),
    Change("Rename tax to vat", "clash", {"shop/till.py": TILL.replace("tax(", "vat(")}),
    _feature("Earn loyalty points", "points(cents)", "cents // 100", "1999", 19),
    Change("Sign receipts", "conflict", {"shop/receipt.py": RECEIPT.replace("you", "you, from all of us")}),
    _feature("Round cash to five cents", "cash(cents)", "5 * round(cents / 5)", "1998", 2000),
    _feature("Find the dearest item", "dearest(items)", "max(items)[0]", "[(5, 2), (9, 1)]", 9),
    _feature("Redeem gift cards", "redeem(due, card)", "max(due - card, 0)", "500, 800", 0),
    _feature("Mask card numbers", "mask(number)", '"*" * 4 + number[-4:]', '"12345678"', "****5678"),
    _feature("Refund with tax", "refund(price)", "price + till.tax(price)", "500", 600, "clash"),
    _feature("Sell three for two", "bundle(price, n)", "price * (n - n // 3)", "100, 7", 500),
    _feature("Number invoices", "invoice(n)", 'f"INV-{n:05}"', "42", "INV-00042"),
    _feature("Warn of low stock", "low(stock)", "[k for k in stock if stock[k] < 3]", "{'tea': 1}", ["tea"]),
    Change("Speed up subtotal", "bad", {"shop/till.py": TILL.replace("price * count for", "price for")}),
    _feature("Suggest a tip", "tip(cents)", "cents * 15 // 100", "2000", 300),
    _feature("Tidy product codes", "sku(text)", "text.strip().upper()", '" tea-1 "', "TEA-1"),
    Change("Ask for reviews", "conflict", {"shop/receipt.py": RECEIPT.replace("Thank you", "Review us")}),
    _feature("Report the margin", "margin(price, cost)", "(price - cost) / price", "200, 150", 0.25),
    _feature("Price by the kilo", "weighed(per_kilo, grams)", "per_kilo * grams // 1000", "400, 250", 100),
    _feature("Take bottle deposits", "deposit(bottles)", "25 * bottles", "6", 150),
    _feature("Average a day's sales", "average(sales)", "sum(sales) // len(sales)", "[]", 0, "bad"),
    _feature("Pay in instalments", "instalment(cents, months)", "-(-cents // months)", "1000, 3", 334),
    _feature("Know the opening hours", "is_open(hour)", "8 <= hour < 20", "20", False),
    _feature("Convert currencies", "convert(cents, rate)", "round(cents * rate)", "1000, 0.92", 920),
    _feature("Charge late fees", "late_fee(days)", "min(50 * days, 1000)", "30", 1000),
    _feature("Reorder whole cases", "cases(needed, size)", "-(-needed // size)", "25, 12", 3),
]
# fmt: on
