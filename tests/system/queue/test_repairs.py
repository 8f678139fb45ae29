"""Repairs on real git, with real daemons."""

import json
import os
import shutil

import pytest

from tests.support.waiting import until
from tests.system.trust.forger import Key

pytestmark = pytest.mark.slow

CHECK = '[checks.tests]\nrun = "! grep -rq untidy src"\n'
FILES = {"src/a": "one\n", "CHANGES": "# Changes\n", "logo": b"\0first", "old": "kept\n"}
JOIN = "sed -i '/^[<=>]\\{7\\}/d' CHANGES"


def repair(name, run, on="conflict", **keys):
    lines = {"on": on, "run": run, **keys}
    return f"[repairs.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in lines.items())


def in_conflict(world, policy, ours, theirs):
    """The remote, a clone, and its submission of `theirs`, after `ours` was pushed."""
    remote = world.remote(policy, FILES)
    clone = remote.clone()
    remote.owner.commit(ours, "Say why we did ours")
    remote.owner.push()
    return remote, clone, clone.offer(theirs, subject="Say why we did theirs")


OURS, THEIRS = {"CHANGES": "# Changes\nours\n"}, {"CHANGES": "# Changes\ntheirs\n"}


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
@pytest.mark.parametrize(
    "merge", ["merge", *(pytest.param(one, marks=pytest.mark.long) for one in ("squash", "rebase"))]
)
def test_a_signed_repair_lands_is_verified_and_is_undone_with_its_work(world, merge):
    key = Key(world, "peer")
    looks = (
        'git ls-files -u; git log -1 --format="on %s" HEAD; git log -1 --format="of %s" MERGE_HEAD; cat "$SLUICE_BRIEF"'
    )
    repairs = repair("changes", f"{looks}; {JOIN}; echo junk > src/junk", paths=["CHANGES"])
    repairs += repair("format", "sed -i s/untidy/tidy/ src/*", "failed")
    policy = f'merge = "{merge}"\nsigners = ["{key.public}"]\n{CHECK}{repairs}'
    remote, clone, id = in_conflict(world, policy, OURS, THEIRS | {"src/a": "untidy\n"})
    world.settle(remote, "--signing-key", key.path)
    report = clone.status(id)
    assert (report["state"], report["head"]) == ("landed", clone.git("rev-parse", "HEAD"))
    done = [(one["name"], one["on"], one["paths"]) for one in report["repairs"]]
    assert done == [("changes", "conflict", ["CHANGES"]), ("format", "failed", ["src/a"])]
    assert (remote.read("CHANGES"), remote.read("src/a")) == ("# Changes\nours\ntheirs\n", "tidy\n")
    assert "src/junk" not in remote.files() and not remote.refs("refs/sluice/repairs")
    assert remote.git("log", "-1", "--format=%(trailers:key=Sluice-Repair,valueonly)", "main") == "changes\nformat"

    log = clone.ctl("logs", id).stdout
    for said in (" 3\tCHANGES", "on Say why we did ours", "of Say why we did theirs", "> Say why we did ours", "+tidy"):
        assert said in log
    clone.git("fetch")
    clone.ctl("verify")
    clone.ctl("undo", id)
    world.settle(remote, "--signing-key", key.path)
    assert (remote.read("CHANGES"), remote.read("src/a")) == (OURS["CHANGES"], FILES["src/a"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("ours", "theirs", "run", "note"),
    [
        ({"logo": b"\0ours"}, {"logo": b"\0theirs"}, "true", "it left logo in conflict"),
        ({"logo": b"\0ours"}, {"logo": b"\0theirs"}, "git add logo", ""),
        ({"logo": b"\0ours"}, {"logo": b"\0theirs"}, "git checkout --theirs logo", ""),
        ({"old": None}, {"old": "changed\n"}, "echo more >> src/b", "it left old in conflict"),
        ({"old": None}, {"old": "changed\n"}, "git rm -q old", ""),
        (OURS, THEIRS, "git add CHANGES", "it left CHANGES in conflict"),
        (OURS, THEIRS, "sed -i '/^[<>]\\{7\\}/d' CHANGES", "it left CHANGES in conflict"),
        (OURS, THEIRS, f"{JOIN}; git commit -qam Mended", ""),
        (OURS, THEIRS, f"{JOIN}; rm -rf .git", ""),
        (OURS, THEIRS, f"{JOIN}; exit 1", "exited with code 1"),
        (OURS, THEIRS, "git merge --abort", "it left nothing of the submission"),
        (OURS, THEIRS, "rm CHANGES; mkfifo CHANGES", "its working tree cannot be read"),
    ],
)
def test_what_settles_a_conflict(world, ours, theirs, run, note):
    policy = CHECK + repair("agent", run, attempts=1)
    remote, clone, id = in_conflict(world, policy, ours, theirs | {"src/b": "new\n"})
    world.settle(remote)
    report = clone.status(id)
    assert report["state"] == ("conflict" if note else "landed"), report["reason"]
    assert not note or f"the repair agent was tried: {note}" in report["reason"]


@pytest.mark.long
def test_a_conflict_in_a_file_whose_name_is_not_text_is_left_to_its_author(world):
    odd = os.fsdecode(b"caf\xe9")
    remote, clone, id = in_conflict(world, CHECK + repair("agent", "git add -A"), {odd: "ours\n"}, {odd: "theirs\n"})
    world.settle(remote)
    assert clone.status(id)["state"] == "conflict"


@pytest.mark.long
def test_its_secret_reaches_run_and_work_that_holds_it_is_thrown_away(world):
    secret = "s3cr3t-value-of-the-model"
    leaks = f'test "$KEY" && {JOIN} && echo "$KEY" | base64 >> CHANGES'
    remote, clone, id = in_conflict(world, CHECK + repair("agent", leaks, secrets=["KEY"]), OURS, THEIRS)
    config = world.root / "sluiced.toml"
    config.write_text(f'[[repo]]\nurl = "{remote.path}"\nsecrets = {{ KEY = "{secret}" }}\n')
    world.settle(remote, "--config", config)
    assert "its work contains a secret" in clone.status(id)["reason"]
    assert "czNjcjN0" not in remote.git("cat-file", "--batch-all-objects", "--batch")


@pytest.mark.long
def test_three_daemons_renumber_twelve_migrations_in_eleven_repairs(world):
    renumber = (
        "last=$(git ls-tree --name-only HEAD m/ | wc -l); new=$(git diff --name-only --diff-filter=A HEAD -- m);"
        'mv "$new" "m/$((last + 1))-${new#*-}"'
    )
    check = '[checks.tests]\nrun = "test -z \\"$(ls m | cut -d- -f1 | uniq -d)\\""\n'
    remote = world.remote(check + repair("numbers", renumber, "overlap", paths=["m/**"]), {"m/1-start": ""})
    ids = [remote.owner.offer({f"m/2-task{n}": f"{n}\n"}) for n in range(12)]
    daemons = [world.daemon(remote) for _ in range(3)]
    assert set(remote.outcomes(*ids)) == {"landed"}
    assert remote.files() >= {f"m/{n + 2}-task{n}" for n in range(12)}
    assert (
        sum(line.count("repair numbers") for one in daemons for line in one.log.splitlines() if "run passed" in line)
        == 11
    )
    until(lambda: not remote.refs("refs/sluice/repairs"))


@pytest.mark.long
@pytest.mark.parametrize(("run", "state"), [("git checkout --ours tests", "conflict"), (JOIN, "landed")])
def test_a_repair_must_keep_the_submissions_new_test(world, run, state):
    report = (
        """(echo '<testsuite>'; sed 's,.*,<testcase name="&" file="tests"/>,' tests; echo '</testsuite>') > r.xml"""
    )
    policy = f'[checks.tests]\nrun = {json.dumps(report)}\nreport = "r.xml"\n'
    remote = world.remote(policy + repair("mend", run.replace("CHANGES", "tests")), {"tests": "first\n"})
    clone = remote.clone()
    remote.owner.commit({"tests": "first\nours\n"})
    remote.owner.push()
    id = clone.offer({"tests": "first\ntheirs\n", "code": "new\n"})
    world.settle(remote)
    outcome = clone.status(id)
    assert (outcome["state"], "theirs no longer ran" in outcome["reason"]) == (state, state == "conflict")
