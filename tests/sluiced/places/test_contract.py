"""What every place promises. `make kubernetes-test` holds the cluster to it."""

import os

import pytest

from sluice_core.base.limits import MIB
from sluice_core.model.suites import FailedTest
from sluiced.system.limits import MAX_LOG_BYTES
from tests.sluiced.places.bench import sleepers
from tests.sluiced.places.repairs import repair, taken
from tests.support.cluster import node


@pytest.mark.parametrize(
    ("script", "verdict", "reason"),
    [
        ("true", "passed", ""),
        ("false; true", "failed", "code 1"),
        ("exit 75", "unjudged", "could not judge"),
        ("no-such-program", "failed", "code 127"),
        ("kill -9 $$", "failed", "SIGKILL"),
    ],
)
def test_the_exit_code_is_the_verdict(place, script, verdict, reason):
    ended = place.run(script)
    assert ended.verdict == verdict
    assert reason in ended.reason


def test_output_keeps_its_order_and_input_is_empty(place):
    assert place.passes("echo one; echo two >&2; cat; printf three") == "one\ntwo\nthree"
    assert place.echoed == b"one\ntwo\nthree"


def test_a_check_is_told_what_it_runs_for(place):
    script = 'echo "$CI|$SLUICE_BRANCH|$SLUICE_BASE|$SLUICE_HOST|$SLUICE_SUBMISSIONS|$MODE"'
    log = place.passes(script, env=(("MODE", "a b=$c"),))
    assert log == f"true|main|{place.project.first}|host-1|a b|a b=$c\n"


def test_a_check_sees_nothing_of_the_daemons(place, monkeypatch):
    place.url, place.secrets = "https://agent:url-password@127.0.0.1:1/app.git", {"KEY": "hunter22"}
    private = ["GIT_DIR", "GIT_INDEX_FILE", "SLUICE_TOKEN", "NOTIFY_SOCKET", "CREDENTIALS_DIRECTORY", "KEY"]
    for name in private:
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("WHERE_THE_KEY_CAME_FROM", "hunter22")
    log = place.passes("env; git config --list --local")
    assert "PATH=" in log
    assert not [word for word in ("private", "url-password", "***") if word in log]


def test_a_check_has_a_real_checkout(place):
    place.project.git("tag", "-am", "First", "v1")
    place.project.commit({".gitattributes": "test.sh export-ignore\n", "test.sh": "", 'é "x"/a b': "x"})
    script = "git describe; git status --short; git log --format=%H main..; git diff --quiet; test -f test.sh"
    assert place.passes(script) == f"{place.project.git('describe')}\n{place.project.head}\n"


def test_a_check_cannot_harm_the_host_through_its_git(place):
    place.fetch()
    before = sorted(place.private.rglob("*"))
    sprung = place.directory / "sprung"
    place.passes(
        f"""git config core.fsmonitor 'touch {sprung}'; git config filter.x.smudge 'touch {sprung}'
        mkdir -p .git/info; echo '* filter=x' > .git/info/attributes; echo changed > README
        git -c core.fsmonitor= -c user.name=a -c user.email=a@b commit -qam Mine; git tag mine; git init -q"""
    )
    assert place.passes("git tag; cat README; git rev-parse HEAD") == f"app\n{place.project.head}\n"
    assert sorted(place.private.rglob("*")) == before
    assert not sprung.exists()


def test_all_that_a_check_started_ends_with_it(place, nap):
    script = f"""sleep {nap} &
    (env -i setsid sh -c 'trap "" TERM HUP; touch hidden; sleep {nap}' &)
    until test -e hidden; do sleep 0.01; done"""
    place.passes(script)
    assert not sleepers(nap)


def test_running_over_is_a_failure_even_for_a_check_that_ignores_sigterm(place, nap):
    ended = place.run(f"trap '' TERM; echo begun; setsid sleep {nap} & sleep {nap}", timeout_s=2)
    assert (ended.verdict, ended.reason, ended.log) == ("failed", "timed out after 2s", b"begun\n")
    assert not sleepers(nap)


def test_a_cancelled_run_has_no_result(place, nap):
    with place.running(f"echo started; sleep {nap}") as (run, cancel):
        cancel.set()
        assert run.result(30).verdict == "unjudged"
    assert not sleepers(nap)


@pytest.mark.skipif(node.is_here(), reason="in a cluster, the limit on processes is the kubelet's setting")
def test_a_check_that_keeps_forking_is_stopped(place, nap, monkeypatch):
    for module in ("host.place", "docker.engine"):
        monkeypatch.setattr(f"sluiced.places.{module}.MAX_PROCESSES", 30)
    ended = place.run(f"for i in $(seq 400); do sleep {nap} & done; wait")
    assert ended.verdict == "failed"
    assert "processes" in ended.reason or b"fork" in ended.log
    assert not sleepers(nap)


def test_running_out_of_memory_is_a_failure(place):
    script = """awk 'BEGIN { s = "x"; for (i = 0; i < 27; i++) s = s s; system("sleep 20") }'"""
    ended = place.run(script, memory_bytes=32 * MIB)
    assert (ended.verdict, ended.reason) == ("failed", "ran out of memory (limit 32 MiB)")


def test_a_flood_of_output_keeps_its_start_and_end(place):
    log = place.passes("echo first; head -c 50000000 /dev/zero; echo last")
    assert log.startswith("first\n") and log.endswith("last\n") and "bytes left out" in log
    assert len(log) <= MAX_LOG_BYTES


def test_setup_has_the_secrets_and_leaves_only_its_files(place, nap):
    place.secrets = {"KEY": "hunter22", "OTHER": "not-asked-for"}
    setup = f'echo "setup: $KEY$OTHER"; touch installed; setsid sleep {nap} &'
    script = """test -f installed; echo "run: $KEY"
    cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | grep -c '^KEY=hunter2[2]' || true"""
    assert place.passes(script, setup=setup, secrets=("KEY",)) == "setup: ***\nrun: \n0\n"


def test_run_is_not_reached_when_setup_fails(place):
    ended = place.run("echo reached", setup="exit 3")
    assert (ended.verdict, ended.reason, ended.log) == ("failed", "setup exited with code 3", b"")


def test_a_host_without_the_secret_cannot_judge(place):
    ended = place.run("true", setup="true", secrets=("KEY",))
    assert ended.verdict == "unjudged" and "KEY" in ended.reason


def test_file_names_stay_arguments(place):
    names = ["a b", "it's", '$(touch x)"', "*", "é\nx", "caf\udce9", "-rf"]
    ended = place.run('printf "%s\\0" "$@"', files=names)
    assert ended.log.split(b"\0")[:-1] == [*map(os.fsencode, names[:-1]), b"./-rf"]


def test_a_list_too_long_for_one_command_is_split_and_every_report_is_read(place):
    names = [f"{'deep/' * 20}test_{number}.py" for number in range(1500)]
    script = """echo $#; test -e ready; echo "<testcase name='a' file='$1' time='1'/>" > report.xml"""
    ended = place.run(script, files=names, setup="touch ready", report=("*.xml",))
    counts = list(map(int, ended.log.split()))
    assert ended.verdict == "passed" and sum(counts) == len(names) and len(ended.tested.seconds) == len(counts) > 2


def test_a_report_names_failures_with_secrets_masked_and_never_decides(place):
    place.secrets = {"KEY": "hunter22"}
    case = "<testcase name='a' classname='README'><failure message='hunter22 leaked'/></testcase>"
    script = f'mkdir -p out/x; echo "{case}" > out/x/r.xml; '
    failed = place.run(script + "false", report=("out/**/*.xml",))
    assert failed.tested.failed == (FailedTest("README::a", "README", "*** leaked"),)
    assert place.run(script + "true", report=("out/**/*.xml",)).verdict == "passed"


def test_a_report_that_is_stale_or_leads_out_of_the_checkout_is_not_read(place, tmp_path):
    case = "<testcase name='a'><failure/></testcase>"
    place.project.commit({"old.xml": case})
    (tmp_path / "hosts.xml").write_text(case)
    ended = place.run(f"ln -s {tmp_path}/hosts.xml link.xml; mkfifo pipe.xml; false", report=("*.xml",))
    assert (ended.verdict, ended.tested.failed) == ("failed", ())


def test_caches_are_kept_across_runs(place, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    script = "mkdir -p ~/.cache/x; echo . >> ~/.cache/x/n; echo . >> out/deep/n; cat ~/.cache/x/n out/deep/n"
    caches = ("~/.cache/x", "out/deep")
    assert [place.passes(script, caches=caches).count(".") for _ in range(2)] == [2, 4]
    place.passes("test ! -e out")


def test_runs_at_the_same_time_do_not_build_into_one_cache(place, nap):
    with place.running(f"touch out/first; echo started; sleep {nap}", caches=("out",)):
        assert place.passes("ls out", caches=("out",), slot=1) == ""


def test_a_cache_neither_covers_the_candidate_nor_follows_its_links(place, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (place.project.clone / "link").symlink_to(outside)
    place.project.git("add", "link")
    place.project.commit({"src/a": "a"})
    assert place.passes("cat src/a", caches=("src", "link/x", "../x")) == "a"
    assert not list(outside.iterdir()) and not (place.tree.parent / "x").exists()


@pytest.mark.parametrize("user", [None, "1234"])
def test_a_repair_sees_a_merge_and_its_work_is_taken_within_its_paths(place, user):
    if user and not place.image:
        pytest.skip("only an image has a user")
    place.secrets = {"KEY": "hunter22"}
    script = """cat "$SLUICE_BRIEF"; test "$KEY" = hunter22; git show :1:src/log :2:src/log :3:src/log
    echo both > src/log; git add src/old; echo no > README
    cp src/tool tool; chmod +x tool; mv -f tool src/tool
    rm -r src/d; ln -s .. src/d; echo new > "src/it's new"; ln "src/it's new" src/..same
    mkdir src/built; echo hunter22 > src/built/junk"""
    ended = repair(place, script, secrets=("KEY",), **({"user": user} if user else {}))
    assert taken(place, ended) == {
        "README": ("100644", "app"),
        "src/log": ("100644", "both"),
        "src/old": ("100644", "changed"),
        "src/tool": ("100755", "true"),
        "src/d": ("120000", ".."),
        "src/it's new": ("100644", "new"),
        "src/..same": ("100644", "new"),
    }
    assert ended.log.startswith(b"Mend it\n0\nours\ntheirs\n") and not ended.repaired.conflicts


def test_a_repair_may_delete_and_what_it_leaves_is_still_a_conflict(place):
    without_git = '; rm "$(command -v git)"' if place.image else ""
    ended = repair(place, f"rm src/old src/tool{without_git}", paths=(), user="0" if place.image else None)
    assert {"src/old", "src/tool"} & taken(place, ended).keys() == {"src/tool"}
    assert ended.repaired.conflicts == ("src/log",)


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ('echo "$KEY" > src/log', "contains a secret"),
        ("head -c 70000000 /dev/zero > src/log", "more than 64 MiB"),
        ("mv src/tool tool", "moved work to tool"),
        ("echo theirs >> README; echo ours > src/log", "README may not be changed"),
        ("mv src/tool src/2.bak", "moved work to src/2.bak"),
        ("echo theirs > log; echo ours > src/log", "moved work to log"),
    ],
)
def test_a_repairs_work_is_thrown_away(place, script, why):
    place.secrets = {"KEY": "hunter22"}
    ended = repair(place, script, secrets=("KEY",))
    assert (ended.verdict, ended.repaired) == ("failed", None) and why in ended.reason
