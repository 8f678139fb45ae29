"""Reports as tools write them.

pytest is run here. `reports/` has what cargo-nextest 0.9 and Surefire 2.22 wrote of a tiny project, less Surefire's
list of system properties. The reports of Jest, Vitest and go-junit-report are written after those tools' documentation.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from sluice_core.base.limits import MAX_FAILED_TESTS
from sluice_core.checks import junit

REPORTS = Path(__file__).with_name("reports")
PYTHON = {
    "tests/a/test_tax.py": "class TestRate:\n    def test_it(self):\n        assert 25 == 20\n",
    "tests/b/test_tax.py": "def test_zero():\n    pass\n",
    "tests/test_gone.py": "import no_such_module\n",
}


def failures(report, files):
    return [(test.name, test.file, test.message) for test in junit.read([report], files).failed]


def case(attributes, failure="<failure/>", suite=""):
    test = f"<testcase {attributes}>{failure}</testcase>"
    return f"<testsuites><testsuite {suite}>{test}</testsuite></testsuites>".encode()


@pytest.mark.parametrize("family", ["xunit1", "xunit2"])
def test_pytest(tmp_path, family):
    for name, text in PYTHON.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    options = ["--import-mode=importlib", "--continue-on-collection-errors", "-o", f"junit_family={family}"]
    command = [sys.executable, "-m", "pytest", "--rootdir=.", "--junitxml=r.xml", *options, *PYTHON]
    env = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=tmp_path, env=env, capture_output=True)
    tested = junit.read([(tmp_path / "r.xml").read_bytes()], list(PYTHON))
    assert tested.failed_files == {"tests/a/test_tax.py", "tests/test_gone.py"}
    assert tested.seconds.keys() == PYTHON.keys()
    assert {one.name: one.message for one in tested.failed}["tests.a.test_tax.TestRate::test_it"] == "assert 25 == 20"


def test_nextest():
    ((name, file, message),) = failures((REPORTS / "nextest.xml").read_bytes(), ["tests/tax.rs", "tests/till.rs"])
    assert (name, file) == ("shop::tax::rate", "tests/tax.rs") and "panicked" in message


def test_surefire():
    files = [f"src/test/java/com/{package}/TaxTest.java" for package in ("other", "shop")]
    found = failures((REPORTS / "surefire.xml").read_bytes(), files)
    assert found == [("com.shop.TaxTest::rate", files[1], "expected:<20> but was:<25>")]


def test_a_rerun_that_surefire_calls_flaky_is_no_failure():
    assert not failures(case('name="a"', "<flakyFailure/>"), [])


@pytest.mark.parametrize(
    ("attributes", "suite"),
    [
        ('classname="src/tax.test.ts" name="tax &gt; rate"', 'name="src/tax.test.ts"'),
        ('classname="tax rate" name="tax rate" file="/work/src/tax.test.ts"', 'name="tax"'),
    ],
    ids=["Vitest", "Jest"],
)
def test_javascript(attributes, suite):
    ((_, file, message),) = failures(case(attributes, "<failure>Error: no</failure>", suite), ["src/tax.test.ts"])
    assert (file, message) == ("src/tax.test.ts", "Error: no")


def test_go_names_a_package_and_so_all_its_files():
    report = case('classname="example.com/shop/tax" name="TestRate"', '<failure message="Failed">got 25</failure>')
    tested = junit.read([report], ["main_test.go", "tax/a_test.go", "tax/b_test.go", "till/a_test.go"])
    assert (tested.failed_files, tested.failed[0].message) == ({"tax/a_test.go", "tax/b_test.go"}, "got 25")


@pytest.mark.parametrize(
    "report",
    [b"\xef\xbb\xbf" + case('name="a"'), b"\r\n" + case('name="a"'), case('name="a\x1b"'), case('name="a"')[:-30]],
    ids=["BOM", "blank line", "colour code", "cut"],
)
def test_an_untidy_report_gives_what_it_can(report):
    assert [name for name, _, _ in failures(report, [])] == ["a"]


@pytest.mark.parametrize(
    "report",
    [
        b"",
        b"\xff\xfe{}",
        b'<?xml version="1.0" encoding="nonsense"?><a/>',
        b"<a>" * 100_000,
        b'<!DOCTYPE a [<!ENTITY x SYSTEM "report.xml">]><testcase name="a"><failure>&x;</failure></testcase>',
    ],
    ids=["empty", "not XML", "no encoding", "deep", "entity"],
)
def test_rubbish_gives_nothing(report):
    assert not failures(report, [])


def test_of_very_many_failures_the_first_are_named_and_every_file_is_known():
    files = [f"t/test_{number}.py" for number in range(500)]
    tested = junit.read([case(f'name="a" file="{file}"') for file in files], files)
    assert (len(tested.failed), tested.failed_files) == (MAX_FAILED_TESTS, set(files))
