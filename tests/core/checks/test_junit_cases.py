"""Which file and cause a case is given, and what a report may cost.

node is run here. Go's reports have the shapes that gotestsum 1.8 wrote, and those in go-junit-report's source.
"""

import shutil
import subprocess
import tracemalloc
from itertools import count

import pytest

from sluice_core.base.limits import MIB
from sluice_core.checks import junit
from tests.core.checks.test_junit import case, failures

SHOP = "github.com/acme/shop"
GO_TREE = ["go.mod", "auth/github.go", "docs/shop.md", "main_test.go", "shop/s_test.go", "tax/tax.go", "tax/a_test.go"]
GO_TREE += ["tax/b_test.go"]
GO_LINES = [("go.mod", f"module {SHOP}"), ("tax/b_test.go", "func TestRate(t *testing.T) {")]
PANIC = "panic: no rate&#xA;&#xA;goroutine 3 [running]:&#xA;\t/work/tax/tax.go:2&#xA;\t/work/tax/a_test.go:3 +0x25"


@pytest.mark.parametrize(
    ("group", "name", "failure", "file", "message"),
    [
        (
            "/tax",
            "TestRate/low",
            "<failure message='Failed'>=== RUN   TestRate/low\n  a_test.go:3: no\n</failure>",
            "tax/b_test.go",
            "a_test.go:3: no",
        ),
        ("", "TestMenu", "<failure message='Failed'/>", "main_test.go", "Failed"),
        ("/gone", "TestMenu", "<failure message='Failed'/>", "", "Failed"),
        (
            "/tax",
            "[build failed]",
            "<error message='Build error'>tax/tax.go:2:9: undefined: x</error>",
            "tax/tax.go",
            "tax/tax.go:2:9: undefined: x",
        ),
        ("/tax", "Failure", f"<error message='Runtime error'>{PANIC}</error>", "tax/a_test.go", "panic: no rate"),
        (None, "TestMain", f"<failure message='Failed'>{PANIC}</failure>", "tax/a_test.go", "panic: no rate"),
    ],
    ids=["failure", "root package", "unknown package", "build error", "panic", "panic from gotestsum"],
)
def test_go(group, name, failure, file, message):
    package = "" if group is None else SHOP + group
    report = case(f'classname="{package}" name="{name}"', failure, f'name="{package or SHOP + "/tax"}"')
    (failed,) = junit.read([report], GO_TREE, go_declarations=GO_LINES).failed
    assert (failed.file, failed.message) == (file, message)


def test_go_with_no_module_known_is_not_taken_for_a_class():
    report = case(f'classname="{SHOP}/tax" name="TestRate"')
    assert junit.read([report], GO_TREE).failed_files == {"tax/a_test.go", "tax/b_test.go"}


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node(tmp_path):
    head = "const { test } = require('node:test');"
    files = {
        "a.test.js": f"{head} test('rate', () => require('./tax.js')()); test.todo('later', () => {{ throw 1 }})",
        "b.test.js": "require('./absent')",
        "c.test.js": f"{head} test('fine', () => {{}}); test('odd', () => {{ throw 'no stack' }})",
        "tax.js": "module.exports = () => { throw new Error('no rate') }",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    report = subprocess.run(["node", "--test", "--test-reporter=junit"], cwd=tmp_path, capture_output=True).stdout
    if b"<testsuites>" not in report:
        pytest.skip("this node has no JUnit reporter")
    tested = junit.read([report], [*files, ".github/workflows/test.yml", "scripts/test.py", "test"])
    found = {test.name.rpartition("::")[2].rpartition("/")[2]: test.file for test in tested.failed}
    assert found.pop("odd") in ("", "c.test.js")
    assert (found, tested.ran) == ({"rate": "a.test.js", "b.test.js": "b.test.js"}, 4)


@pytest.mark.parametrize(
    ("group", "suite"), [("tax rate", "tax"), ("shop", "shop"), ("com.shop.GoneTest", ""), ("tax", "src/tax.js")]
)
def test_a_word_that_happens_to_name_a_file_is_no_clue(group, suite):
    files = ["src/tax.js", "tests/shop.rs", "tests/shop.py", "tests/com.java", "tests/tax.json"]
    assert failures(case(f'classname="{group}" name="a"', suite=f'name="{suite}"'), files)[0][1] == ""


def test_a_jest_file_that_fails_at_import():
    error = "<error>  ● Test suite failed to run\n\n    Cannot find module './tax'\n</error>"
    as_a_case = case('classname="Test suite failed to run" name="src/a.test.js"', error)
    in_the_suite = f'<testsuite name="src/a.test.js">{error}</testsuite>'.encode()
    for report in (as_a_case, in_the_suite):
        assert failures(report, ["src/a.test.js"])[0][1:] == ("src/a.test.js", "Cannot find module './tax'")


@pytest.mark.parametrize(
    "junk", [b"&#27;[31m", b"&#x1B;[0;1m", b"\x1b[m", b"#x1B[1m", b"&#0;", b"&#xFFFE;", b"&#55357;", b"\xef\xbf\xbf"]
)
def test_what_xml_forbids_hides_no_failure_and_no_secret(junk):
    passing = b"<testcase name='a'><system-out>%s \xff</system-out></testcase>" % junk
    failing = b"<testcase name='b'><failure>got hun%st&#101;r22</failure></testcase>" % junk
    tested = junit.read(
        [b"<testsuite>%s</testsuite>" % (passing + failing)], [], lambda t: t.replace("hunter22", "***")
    )
    assert [(test.name, test.message) for test in tested.failed] == [("b", "got ***")]


@pytest.mark.parametrize(
    ("reports", "ran"),
    [
        ([b"<testsuite/>", b"<coverage/>"], 0),
        ([case('name="a"', "<skipped/>", 'tests="1" skipped="1"'), case('name="a" status="notrun"', "")], 0),
        ([case('name="a"', ""), b"<testsuite>"], 1),
        ([b"<testsuite/>", b"<testsuite>"], None),
        ([b'<testsuite tests="3"/>'], None),
        ([b"<coverage/>"], None),
        ([b""], None),
        ([], None),
    ],
)
def test_no_test_ran_only_if_the_reports_surely_say_so(reports, ran):
    assert junit.read(reports, []).ran == ran
    assert junit.read(reports, [], are_all=False).ran == (ran or None)


def test_a_sought_test_has_passed_only_if_every_case_of_its_name_did():
    reports = [case('name="a"', ""), case('name="b"', ""), case('name="b"'), case('name="c"', "<skipped/>")]
    reports += [case('name="unsought"', ""), b'<testsuite><testcase name="cut">']
    assert junit.read(reports, [], sought=frozenset(["a", "b", "c", "cut"])).passed == {"a"}


@pytest.mark.parametrize(
    "report",
    [
        lambda: (
            b'<testsuite name="%s">' % (b"a." * 500_000)
            + b"".join(b'<testcase classname="c%d"/>' % n for n in range(5_000))
        ),
        lambda: b"<testsuite>" + b"<testcase/>" * 30_000,
        lambda: b"<testsuite>" + b"".join(b"<a%d/>" % n for n in range(500_000)),
        lambda: b"<testcase><failure>" + b"word " * 8_000_000,
    ],
    ids=["long suite name", "many cases", "many names", "long failure"],
)
def test_memory_does_not_grow_with_a_report(report):
    report = report()
    tracemalloc.start()
    junit.read([report], ["tests/a.py"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * MIB


def test_reading_stops_when_told_to_and_is_then_in_doubt():
    report, looks = b"<testsuite>%s</testsuite>" % (b"<testcase><skipped/></testcase>" * 30_000), count()
    assert junit.read([report], [], may_go_on=lambda: next(looks) < 1).ran is None
    assert junit.read([report], []).ran == 0
