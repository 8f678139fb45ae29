"""What users type and see of repairs, and of work that nobody came back for."""

from pathlib import Path

import pytest

from tests.support.images import busybox_image
from tests.support.waiting import until
from tests.system.queue.test_repairs import CHECK, FILES, JOIN, OURS, THEIRS, in_conflict, repair

pytestmark = pytest.mark.slow

CHANGES = repair("changes", JOIN, paths=["CHANGES"])
FORMAT = repair("format", 'grep -q "What failed" "$SLUICE_BRIEF" && sed -i s/untidy/tidy/ src/*', "failed")
BOTH = "# Changes\nours\ntheirs\n"


@pytest.mark.long
@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_a_stranger_finishes_a_conflict(world, merge):
    remote, author, waiting = in_conflict(world, f'merge = "{merge}"\n{CHECK}{CHANGES}', OURS, THEIRS)
    id = author.submit("--no-repair")
    assert id != waiting and author.submit("--no-repair") == id
    assert author.ctl("submit", "--replaces", id, "--json", code=6).json["error"]["code"] == "not_rejected"
    world.settle(remote)
    path = world.root / "stranger"
    world.run("git", "clone", "--quiet", "--depth=1", f"file://{remote.path}", path)
    stranger = type(author)(remote, path)
    assert [one["id"] for one in stranger.ctl("unlanded", "--json").json["submissions"]] == [id]
    assert f"--replaces {id}" in stranger.ctl("unlanded").stdout

    found = stranger.ctl("checkout", id, "--json").json
    assert stranger.git("rev-parse", "HEAD", "MERGE_HEAD").split() == [remote.tip(), found["head"]]
    assert stranger.git("status", "--porcelain") == "UU CHANGES" and stranger.git("show", ":1:CHANGES") == "# Changes"
    assert all(f"> Say why we did {side}" in Path(found["brief"]).read_text() for side in ("ours", "theirs"))
    stranger.ctl("checkout", id, code=6)
    world.run("sh", "-c", found["back"], cwd=path)
    assert stranger.git("status", "--porcelain", "--branch") == "## main...origin/main"

    assert "merge in progress" in stranger.ctl("checkout", id).stdout
    assert stranger.ctl("repair", "--json").json["applied"]
    stranger.git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--no-edit")
    new = stranger.submit("--replaces", id, "--as", "stranger")
    assert stranger.submit("--replaces", id, "--as", "stranger") == new
    assert stranger.ctl("unlanded", "--json").json["submissions"] == []
    world.settle(remote)
    assert remote.read("CHANGES") == BOTH
    told = author.ctl("inbox", "--json").json["outcomes"][-1]
    assert (told["id"], told["state"], told["hint"], told["replaced_by"]) == (id, "conflict", None, new)


@pytest.mark.long
def test_a_head_that_was_handed_in_is_not_in_the_way_of_the_next_checkout(world):
    remote, idle, id = in_conflict(world, f'merge = "squash"\n{CHECK}', OURS, THEIRS)
    other = idle.offer({"src/b": "untidy\n"})
    world.settle(remote)
    for files, state in (({"CHANGES": BOTH}, "landed"), ({"src/b": "still untidy\n"}, "failed")):
        idle.ctl("checkout", id if state == "landed" else other)
        idle.commit(files, "Finish it")
        assert idle.ctl("checkout", id, "--json", code=6).json["error"]["code"] == "work_in_the_way"
        sent = idle.submit()
        world.settle(remote)
        assert idle.status(sent)["state"] == state
    back = idle.ctl("checkout", other, "--json").json["back"]
    world.run("sh", "-ec", back, cwd=idle.path)
    idle.ctl("withdraw", sent)
    assert idle.ctl("checkout", other, "--json", code=6).json["error"]["code"] == "work_in_the_way"


@pytest.mark.long
def test_the_hint_of_repair_puts_back_the_merge_as_it_was(world):
    policy = CHECK + CHANGES + repair("numbers", "mv m/1-mine m/2-mine", "overlap", paths=["m/**"])
    _, clone, _ = in_conflict(world, policy, OURS | {"m/1-first": "a\n"}, THEIRS | {"m/1-mine": "b\n"})
    clone.git("fetch")
    world.run("git", "merge", "origin/main", cwd=clone.path, code=1)
    before = clone.git("ls-files", "--stage"), clone.git("diff")
    hint = world.run("sluicectl", "repair", "--json", cwd=clone.path / "src").json["hint"]
    assert "m/2-mine" in clone.git("ls-files")
    world.run(
        "sh", "-ec", f"{hint.removesuffix(' takes it back')} && git diff-files --quiet ../m", cwd=clone.path / "src"
    )
    assert (clone.git("ls-files", "--stage"), clone.git("diff")) == before
    clone.git("merge", "--abort")
    assert not clone.git("status", "--porcelain")


@pytest.mark.long
def test_logs_do_not_lay_the_authors_bug_on_a_repair(world):
    remote, clone, id = in_conflict(world, CHECK + CHANGES, OURS, THEIRS | {"src/a": "untidy\n"})
    world.settle(remote)
    said = clone.ctl("logs", id).stderr
    assert "repair changes did not help" in said and "no output is on record" not in said


@pytest.mark.long
def test_a_failure_has_a_brief_too(world):
    remote = world.remote(CHECK, FILES)
    id = remote.owner.offer({"src/a": "untidy\n"})
    world.settle(remote)
    brief = Path(remote.clone().ctl("checkout", id, "--worktree", "../apart", "--json").json["brief"]).read_text()
    assert "What failed" in brief and "in progress" not in brief


def test_repair_mends_uncommitted_work_and_can_be_taken_back(world):
    clone = world.remote(CHECK + CHANGES + FORMAT, FILES).clone()
    assert "No repair applies" in clone.ctl("repair").stdout
    assert "it has changes, format" in clone.ctl("repair", "nothing", code=2).stderr
    (new := clone.path / "src/new").write_text("untidy, and mine\n")
    assert not clone.ctl("repair", "--dry-run", "--json").json["applied"] and "untidy" in new.read_text()
    done = clone.ctl("repair", "format", "--json").json
    assert new.read_text() == "tidy, and mine\n" and clone.git("status", "--porcelain") == "?? src/new"
    clone.git("apply", "-R", done["patch"])
    assert new.read_text() == "untidy, and mine\n"


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_repair_has_the_target_as_ours_however_the_merge_was_begun(world, how):
    policy = CHECK + repair("sides", "git show :2:CHANGES > x; git show :3:CHANGES | tail -1 >> x; mv x CHANGES")
    _, clone, _ = in_conflict(world, policy, OURS, THEIRS)
    assert not clone.ctl("repair", "--json").json["applied"] and not clone.git("status", "--porcelain")
    clone.git("fetch")
    world.run("git", how, "origin/main", cwd=clone.path, code=1)
    clone.ctl("repair")
    assert (clone.path / "CHANGES").read_text() == BOTH and clone.git("status", "--porcelain") == "M  CHANGES"


def test_a_repair_that_fails_leaves_the_working_tree_alone(world):
    clone = world.remote(CHECK + repair("agent", "rm -r src; exit 1", "failed"), FILES).clone()
    (clone.path / "src/a").write_text("untidy\n")
    assert "still fails: tests" in clone.ctl("repair", code=1).stdout
    assert (clone.path / "src/a").read_text() == "untidy\n"


@pytest.mark.long
def test_every_command_shows_repairs(world):
    remote, clone, id = in_conflict(world, CHECK + CHANGES + repair("far", "true", needs=["gpu"]), OURS, THEIRS)
    world.daemon(remote)
    assert "repaired by changes: CHANGES" in clone.ctl("wait", id).stdout
    for command in ("status", "history"):
        assert "repaired by changes" in clone.ctl(command).stdout
    assert "repair changes on" in clone.ctl("status", id).stdout
    assert "1 landed as repaired" in clone.ctl("stats").stdout
    assert clone.ctl("stats", "--since", "1h", "--json").json["branches"][0]["repairs"][0]["runs"] == 1
    findings = clone.ctl("doctor", "--json").json["findings"]
    assert [one["status"] for one in findings if one["check"] == "repairs"] == ["ok", "warn"]
    clone.branch().commit({"CHANGES": "# Changes\nanother\n"})
    assert clone.ctl("forecast", "--json", code=3).json["repairs"] == [{"name": "changes", "on": "conflict"}]


@pytest.mark.long
def test_a_deletion_and_a_binary_file_are_checked_out_and_settled_from_a_folder(world):
    policy = CHECK + repair("agent", "git rm -q old; git checkout --theirs logo")
    remote, clone, _ = in_conflict(world, policy, {"old": None, "logo": b"\0a"}, {"old": "new\n", "logo": b"\0b"})
    id = clone.submit("--no-repair")
    world.settle(remote)
    clone.ctl("-C", "src", "checkout", id)
    assert clone.git("status", "--porcelain").splitlines() == ["UU logo", "DU old"]
    clone.ctl("-C", "src", "repair")
    assert clone.git("status", "--porcelain") == "M  logo" and (clone.path / "logo").read_bytes() == b"\0b"


def test_repair_mends_an_overlap_with_a_tip_that_was_never_fetched(world):
    policy = CHECK + repair("numbers", "mv m/1-mine m/2-mine", "overlap", paths=["m/**"])
    _, clone, _ = in_conflict(world, policy, {"m/1-first": "a\n"}, {"m/1-mine": "b\n"})
    clone.ctl("repair")
    assert [path.name for path in (clone.path / "m").iterdir()] == ["2-mine"]


def stacked_on_a_landing_that_was_taken_back(world, merge, files):
    """The top of a stack is submitted after its bottom has landed, and another change has put back `src/c`."""
    remote = world.remote(f'merge = "{merge}"\n[checks.t]\nrun = "! grep -rs ^bad src"\n', {"src/c": "1\n"})
    world.daemon(remote)
    author, other = remote.clone("author"), remote.clone("other")
    author.branch("bottom").commit({"src/c": "2\n"}, "Two")
    author.branch("top", "bottom").commit(files, "The top")
    remote.outcomes(other.offer({"other": ""}))
    remote.outcomes(author.submit("bottom"))
    other.git("fetch")
    remote.outcomes(other.offer({"src/c": "1\n"}))
    id = author.submit()
    remote.outcomes(id)
    return remote, id


@pytest.mark.long
@pytest.mark.parametrize("merge", ["squash", "rebase"])
@pytest.mark.parametrize("files", [{"src/c": "3\n"}, {"src/x": "bad\n"}], ids=["conflict", "failure"])
def test_work_that_is_finished_from_a_checkout_lands_as_it_is(world, merge, files):
    remote, id = stacked_on_a_landing_that_was_taken_back(world, merge, files)
    stranger = remote.clone("stranger")
    world.run("sh", "-ec", stranger.ctl("checkout", id, "--json").json["back"], cwd=stranger.path)
    stranger.ctl("checkout", id)
    stranger.commit({"src/c": "2\n", "src/x": "good\n"}, "Finish it")
    assert remote.outcomes(stranger.submit("--replaces", id)) == ["landed"]
    assert (remote.read("src/c"), remote.read("src/x")) == ("2\n", "good\n")


@pytest.mark.long
def test_replaces_takes_neither_an_unfinished_merge_nor_a_dropped_head(world):
    remote, author, id = in_conflict(world, CHECK, OURS, THEIRS)
    world.settle(remote)
    stranger = remote.clone("stranger")
    stranger.ctl("checkout", id)
    assert stranger.ctl("submit", "--replaces", id, "--json", code=None).json["error"]["code"] == "nothing_new"
    stranger.commit({"CHANGES": BOTH}, "Both")
    author.ctl("withdraw", id)
    assert stranger.ctl("submit", "--replaces", id, "--json", code=6).json["error"]["code"] == "head_gone"


@pytest.mark.long
@pytest.mark.parametrize("merge", ["merge", "squash"])
def test_undone_work_in_a_checkout_is_warned_of_and_restored(world, merge):
    remote = world.remote(f'merge = "{merge}"\n[checks.t]\nrun = "true"\n', {"c": "0\n"})
    world.daemon(remote)
    author, other = remote.clone("author"), remote.clone("other")
    remote.outcomes(harm := author.offer({"harm": ""}), other.offer({"c": "other\n"}))
    author.commit({"c": "mine\n"}, "Mine")
    assert remote.outcomes(id := author.submit()) == ["conflict"]
    other.ctl("undo", harm, "--wait")
    assert f"{harm}, which was undone" in other.ctl("checkout", id).stderr
    other.commit({"c": "both\n"}, "Both")
    assert remote.outcomes(other.submit("--replaces", id)) == ["landed"]
    assert f"Sluice-Restores: {harm}" in remote.git("log", "-1", "--format=%B", "main")
    other.ctl("verify")


@pytest.mark.long
def test_a_refused_head_is_finished_with_its_order_and_message(world):
    remote = world.remote(CHECK, FILES)
    author, stranger = remote.clone("author"), remote.clone("stranger")
    first = author.offer({"src/a": "untidy\n"})
    author.branch("second", "origin/main").commit({"src/b": "b\n"})
    id = author.submit("--after", first, "-m", "Say b")
    world.settle(remote)
    assert stranger.status(id)["hint"].endswith(f"sluicectl submit --replaces {id}")
    assert stranger.ctl("checkout", id, "--json").json["next"][-1].endswith(f"sluicectl submit --replaces {id}")
    assert stranger.ctl("submit", "--replaces", id, "--json", code=6).json["error"]["code"] == "not_landed"
    author.branch("mended", "origin/main").commit({"src/a": "tidy\n"})
    mended = author.submit("--replaces", first)
    new = stranger.ctl("submit", "--replaces", id, "--json").json
    assert (new["after"], new["message"], new["subject"]) == ([mended], "Say b", "Say b")
    renamed = stranger.submit("--replaces", id, "-m", "Say it anew")
    assert stranger.submit("--replaces", id) == renamed
    assert (stranger.status(renamed)["message"], stranger.status(renamed)["after"]) == ("Say it anew", [mended])


@pytest.mark.long
def test_a_stacked_head_is_not_named_by_a_bottom_that_was_squashed(world):
    remote = world.remote(f'merge = "squash"\n{CHECK}', FILES)
    author = remote.clone()
    author.branch("bottom").commit({"src/b": "b\n"}, "The bottom")
    author.submit()
    world.settle(remote)
    author.branch("top", "bottom").commit({"src/c": "untidy\n"}, "The top")
    sent = author.ctl("submit", "--json").json
    world.settle(remote)
    brief = Path(author.ctl("checkout", sent["id"], "--json").json["brief"]).read_text()
    assert sent["subject"] == "The top" and "The top" in brief and "The bottom" not in brief


@pytest.mark.long
@pytest.mark.parametrize("merge", ["merge", "squash"])
def test_rewound_landings_are_retried_or_rebased_in_turn(world, merge):
    remote = world.remote(f'merge = "{merge}"\n{CHECK}', FILES)
    world.daemon(remote)
    author, start, sent = remote.clone(), remote.tip(), []
    for name in "xy":
        author.git("fetch")
        sent.append(author.offer({f"src/{name}": "new\n"}, subject=f"Add {name}"))
        remote.outcomes(sent[-1])
    remote.git("update-ref", "refs/heads/main", start)
    until(lambda: author.ctl("status", "--json").json["branches"][0]["held"])
    assert "was rewound" in author.ctl("retry", sent[0], code=6).stderr
    assert "on main as" not in author.ctl("accept").stdout
    author.ctl("retry", sent[0], "--wait")
    refused = author.ctl("retry", sent[1], "--json").json["id"]
    remote.outcomes(refused)
    world.run("sh", "-c", author.status(refused)["hint"].partition(", then ")[0], cwd=author.path)
    author.ctl("submit", "--wait")
    assert remote.git("log", "-1", "--format=%s", "main") == "Add y" and remote.read("src/y") == "new\n"
    author.ctl("verify")


@pytest.mark.long
@pytest.mark.parametrize(("run", "state"), [("git rm -qf d~*", "landed"), ("git add -A", "conflict")])
def test_a_file_against_a_folder_keeps_the_name_that_its_author_gave_it(world, run, state):
    policy = CHECK + repair("aside", run, paths=["/d"], attempts=1)
    remote, clone, id = in_conflict(world, policy, {"d/x": "ours\n"}, {"d": "theirs\n", "src/b": "b\n"})
    world.settle(remote)
    report = clone.status(id)
    assert report["state"] == state and "~" not in remote.git("ls-tree", "--name-only", "main")
    if state == "landed":
        assert report["repairs"][0]["paths"] == ["d"]
        return
    found = clone.ctl("checkout", id, "--json").json
    assert found["conflict_paths"] == clone.ctl("repair", "--json", code=1).json["conflict_paths"] == ["d"]
    assert "it left d in conflict" in report["reason"] and "d~" not in Path(found["brief"]).read_text()


@pytest.mark.long
def test_repair_runs_in_its_image(world):
    run = f'test ! -e {world.root} && grep -q "## Conflicts" "$SLUICE_BRIEF" && {JOIN}'
    _, clone, _ = in_conflict(world, CHECK + repair("changes", run, image=busybox_image()), OURS, THEIRS)
    clone.git("fetch")
    world.run("git", "merge", "origin/main", cwd=clone.path, code=1)
    assert clone.ctl("repair", "--json").json["applied"]
    assert (clone.path / "CHANGES").read_text().split() == ["#", "Changes", "theirs", "ours"]
    assert clone.git("status", "--porcelain") == "M  CHANGES"


@pytest.mark.long
def test_replaces_does_not_take_the_checkout_of_a_failure_as_it_is(world):
    remote = world.remote('[checks.t]\nrun = "test ! -e bug"\n')
    id = remote.owner.offer({"bug": ""})
    world.settle(remote)
    stranger = remote.clone("stranger")
    stranger.ctl("checkout", id)
    assert stranger.ctl("submit", "--replaces", id, "--json", code=None).json["error"]["code"] == "nothing_new"
