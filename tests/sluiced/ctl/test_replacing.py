"""Which waiting submission a new head replaces, and what is said when it lacks that one's work."""

import shlex

import pytest

LINES = "".join(f"line {number}\n" for number in range(5))


def submit(ctl, *args, **options):
    return ctl("submit", "--json", *args, **options).json


def lost(report):
    return [warning for warning in report["warnings"] if "queue it again" in warning]


def waiting(ctl):
    return [submission["id"] for submission in ctl("status", "--json").json["branches"][0]["submissions"]]


def amend(clone, *options):
    (clone.path / "a").write_text("something else\n")
    clone.git("commit", "--quiet", "--all", "--amend", *(options or ["--no-edit"]))


def amend_everything(clone):
    amend(clone, "--reset-author", "--message", "Reworded")


def rebase(clone):
    clone.remote.owner.commit({"other": "1"})
    clone.remote.owner.push()
    clone.git("pull", "--quiet", "--rebase", "origin", "main")


def amend_and_rebase(clone):
    amend_everything(clone)
    rebase(clone)


def squash(clone):
    clone.git("reset", "--quiet", "--soft", "origin/main")
    clone.commit({"b": "1"}, "All in one")


def begin_again(clone, files):
    clone.git("reset", "--quiet", "--hard", "origin/main")
    clone.commit(files, "Another task")


@pytest.mark.parametrize("files", [{"b": "1"}, {"a": "unrelated"}])
def test_work_that_the_new_head_lacks_is_named_and_the_hint_queues_it_again(ctl, clone, files):
    first = submit(ctl)
    begin_again(clone, files)
    second = submit(ctl)
    hint = ctl("wait", first["id"], "--json", code=4).json["hint"]
    assert lost(second) == [hint] and f"{first['id']} (Add a) is not in {second['id']}" in hint
    again = ctl(*shlex.split(hint.rpartition("sluicectl ")[2]), "--json").json
    assert again["head"] == first["head"] and waiting(ctl) == [second["id"], again["id"]]


def test_one_commit_that_was_dropped_is_noticed(ctl, clone):
    clone.commit({"b": LINES})
    submit(ctl)
    clone.git("reset", "--quiet", "--hard", "HEAD~")
    assert lost(submit(ctl))


@pytest.mark.parametrize("place", ["work", "--detach"])
@pytest.mark.parametrize("rewrite", [amend, amend_and_rebase, rebase, squash])
def test_a_rewritten_head_replaces_the_old_and_has_its_work(ctl, clone, place, rewrite):
    clone.git("switch", "--quiet", place)
    first = submit(ctl)
    rewrite(clone)
    second = submit(ctl)
    assert second["replaces"] == [first["id"]] and not lost(second)
    assert ctl("wait", first["id"], "--json", code=4).json["hint"] == f"sluicectl wait {second['id']}"


@pytest.mark.parametrize("name", ["b", "a b é"])
@pytest.mark.parametrize(
    ("before", "after", "is_lost"),
    [
        (LINES, LINES, False),
        (LINES, f"first\n{LINES}last\n", False),
        (LINES, LINES.replace("line 2\n", ""), True),
        ("\0one", "\0two", True),
    ],
)
def test_after_a_soft_reset_the_warning_follows_the_content(ctl, clone, name, before, after, is_lost):
    clone.commit({name: before})
    first = submit(ctl)
    clone.git("reset", "--quiet", "--soft", "origin/main")
    clone.commit({name: after}, "All in one")
    second = submit(ctl)
    assert (second["replaces"], bool(lost(second))) == ([first["id"]], is_lost)


def test_a_squash_has_its_work_after_a_rebase_over_a_change_to_the_same_file(ctl, clone):
    clone.commit({"a": LINES})
    clone.git("push", "--quiet", "origin", "HEAD:main")
    clone.commit({"a": LINES + "more\n"})
    clone.commit({"a": LINES + "more\nlast\n"})
    first = submit(ctl)
    begin_again(clone, {"a": "first\n" + LINES})
    clone.git("push", "--quiet", "origin", "HEAD:main")
    clone.commit({"a": f"first\n{LINES}more\nlast\n"}, "All in one")
    second = submit(ctl)
    assert second["replaces"] == [first["id"]] and not lost(second)


def test_an_amended_head_on_the_target_branch_replaces_the_old(ctl, clone):
    clone.git("switch", "--quiet", "--force-create", "main")
    first = submit(ctl)
    amend(clone)
    assert ctl("forecast", "--json").json["state"] == "clean"
    second = submit(ctl)
    assert (second["replaces"], second["source_branch"]) == ([first["id"]], None)


def test_a_detached_head_that_is_unrelated_or_from_another_worktree_replaces_nothing(ctl, clone, world):
    clone.git("switch", "--quiet", "--detach")
    submit(ctl)
    amend(clone)
    clone.git("worktree", "add", "--quiet", "--detach", world.root / "linked")
    submit(ctl, at=world.root / "linked")
    begin_again(clone, {"a": "unrelated"})
    submit(ctl)
    assert len(waiting(ctl)) == 3


@pytest.mark.parametrize("place", ["work", "--detach"])
@pytest.mark.parametrize("second_file", ["billing", "search"])
def test_an_unrelated_task_that_shares_most_lines_is_no_rewrite(ctl, clone, place, second_file):
    clone.git("switch", "--quiet", place)
    clone.git("reset", "--quiet", "--hard", "origin/main")
    clone.commit({"lock": LINES, "billing": "charge"}, "Add billing")
    first = submit(ctl)
    begin_again(clone, {"lock": LINES, second_file: "find"})
    second = submit(ctl)
    assert (second["replaces"], bool(lost(second))) == (([first["id"]], True) if place == "work" else ([], False))


def test_an_amend_that_leaves_a_file_out_says_so(ctl, clone):
    clone.git("switch", "--quiet", "--detach")
    clone.commit({"lock": LINES, "billing": "charge"})
    first = submit(ctl)
    clone.git("rm", "--quiet", "billing")
    clone.git("commit", "--quiet", "--amend", "--no-edit")
    second = submit(ctl)
    assert second["replaces"] == [first["id"]] and lost(second)


def test_an_equal_patch_under_other_words_replaces_though_its_file_has_changed_since(ctl, clone):
    clone.commit({"a": LINES})
    clone.git("push", "--quiet", "origin", "HEAD:main")
    clone.git("switch", "--quiet", "--detach")
    clone.commit({"a": LINES + "last\n"})
    first = submit(ctl)
    begin_again(clone, {"a": "first\n" + LINES})
    clone.git("push", "--quiet", "origin", "HEAD:main")
    clone.commit({"a": f"first\n{LINES}last\n"}, "Other words")
    second = submit(ctl)
    assert second["replaces"] == [first["id"]] and not lost(second)


def test_a_detached_stack_is_replaced_only_as_far_as_it_was_rewritten(ctl, clone):
    clone.git("switch", "--quiet", "--detach")
    bottom = submit(ctl)
    clone.commit({"b": LINES})
    top = submit(ctl)
    clone.git("commit", "--quiet", "--amend", "--message", "Reworded")
    reworded = submit(ctl)
    assert (top["replaces"], reworded["replaces"]) == ([], [top["id"]])
    rebase(clone)
    rebased = submit(ctl)
    assert rebased["replaces"] == [bottom["id"], reworded["id"]] and waiting(ctl) == [rebased["id"]]


@pytest.mark.slow
@pytest.mark.parametrize("on_server", [True, False])
def test_a_hook_says_so_too(world, remote, clone, on_server):
    place = (remote.path, "--server") if on_server else (clone.path,)
    world.run("sluicectl", "hooks", "install", *place[1:], cwd=place[0])

    def push():
        return world.run("git", "push", "--force", "origin", "HEAD:refs/heads/ready/a", cwd=clone.path).stderr

    push()
    amend(clone)
    assert "queue it again" not in push()
    head = clone.git("rev-parse", "HEAD")
    begin_again(clone, {"b": "1"})
    assert f"to queue it again: sluicectl submit {head[:12]}" in push()
    [old] = [one for one in remote.submissions().values() if one["head"] == head]
    assert "is not in" in old["hint"]
