"""Where reports are found."""

import subprocess

import pytest

from sluiced.places import reports
from sluiced.places.kubernetes.reports import ReportCopier
from tests.sluiced.places.test_pod_scripts import LocalPod

WRITE = "mkdir -p out/junit/deep; for f in a deep/b; do echo '<testcase name=\"t\"/>' > out/junit/$f.xml; done; "
PATTERNS = ["out/junit/**", "out/junit", "out/junit/", "**/junit", "*/junit/**/*.xml"]


@pytest.mark.parametrize("caches", [("out",), ("out/junit/deep",)])
def test_a_report_is_read_once_from_a_folder_or_a_cache_and_is_then_stale(place, caches):
    assert place.run(WRITE, report=tuple(PATTERNS), caches=caches).tested.ran == 2
    assert place.run("true", report=tuple(PATTERNS), caches=caches).tested.ran is None


@pytest.mark.parametrize("pattern", PATTERNS)
def test_each_way_to_name_a_folder_finds_its_reports_in_a_mount_and_in_a_pod(tmp_path, pattern):
    work, copies = tmp_path / "work", tmp_path / "copies"
    work.mkdir(), copies.mkdir()

    mounted = reports.Reports(tmp_path / "empty", (pattern,), {("out",): work / "out"})
    copied = reports.Reports(copies, (pattern,))
    copier = ReportCopier(LocalPod(work, is_honest=True), (pattern,), copies, copied.note_a_miss)
    copier.expect(None)
    subprocess.run(WRITE + "touch out/junit/results.bin", shell=True, cwd=work, check=True)
    copier.copy(None)
    for found in (mounted, copied):
        found.collect()
        assert (len(found.collected), found.are_all) == (2, True)


@pytest.mark.parametrize(("limit", "value"), [("MAX_REPORT_FILES", 1), ("MAX_REPORT_BYTES", len("<testsuite/>\n"))])
def test_reports_beyond_a_limit_leave_it_open_whether_a_test_ran(host, monkeypatch, limit, value):
    script = "echo '<testsuite/>' | tee a.xml b.xml"
    assert host.run(script, report=("*.xml",)).tested.ran == 0
    monkeypatch.setattr(reports, limit, value)
    assert host.run(script, report=("*.xml",)).tested.ran is None


def test_a_go_test_is_in_the_file_that_declares_it(host):
    files = {"api/go.mod": "module example.com/shop\r\n", "api/tax/a_test.go": "", "tax/c_test.go": ""}
    host.project.commit(files | {"api/tax/b_test.go": "package tax\n\nfunc TestRate(t *testing.T) {}\n"})
    case = "<testcase classname='example.com/shop/tax' name='TestRate'><failure/></testcase>"
    assert host.run(f'echo "{case}" > r.xml; false', report=("r.xml",)).tested.failed_files == {"api/tax/b_test.go"}


@pytest.mark.slow
def test_check_and_doctor_say_when_a_report_was_not_found(world):
    check = "run = \"echo '<testsuite/>' > r.xml\"\nreport = "
    clone = world.remote(f'[checks.right]\n{check}"r.xml"\n[checks.wrong]\n{check}"out/r.xml"\n').clone()
    done = clone.ctl("check", "--json")
    assert [one["report_missing"] for one in done.json["checks"]] == [False, True]
    assert "wrong left no JUnit report that could be read at out/r.xml" in done.stderr
    clone.offer({"a": ""})
    world.settle(clone.remote)
    findings = clone.ctl("doctor", "--json", code=None, env={"DOCKER_HOST": f"unix://{world.root}/none"}).json[
        "findings"
    ]
    (said,) = [finding["message"] for finding in findings if finding["check"] == "reports"]
    assert "wrong left no JUnit report" in said
