"""The commands that steer and foresee, with no peer running."""

import shutil

import click
import pytest

from sluiced.ctl.main import COMMANDS, cli


def offer(ctl, clone, files, *args, subject=None):
    clone.branch().commit(files, subject)
    return ctl("submit", "--json", *args, at=clone.path).json["id"]


def queued(ctl):
    return [submission["id"] for submission in ctl("status", "--json").json["branches"][0]["submissions"]]


def test_reorder_moves_a_submission_and_refuses_a_cycle(ctl, clone):
    a, b = offer(ctl, clone, {"a": "1"}), offer(ctl, clone, {"b": "1"})
    assert ctl("reorder", b[:6], "--priority", 5, "--json").json["position"] == 1
    assert ctl("reorder", b, "--after", a[:6], "--json").json["after"] == [a]
    assert queued(ctl) == [a, b]
    assert ctl("reorder", a, "--after", b, "--json", code=6).json["error"]["code"] == "cycle"
    ctl("reorder", "--no-after")
    assert queued(ctl) == [b, a]
    assert "--priority" in ctl("reorder", a, code=2).stderr


def test_a_pause_shows_its_reason_until_it_is_lifted(ctl):
    id = ctl("submit").stdout.strip()
    assert "release at noon" in ctl("pause", "--reason", "release at noon").stdout
    assert ctl("wait", id, "--timeout", 0, "--json", code=8).json["held"]["kind"] == "paused"
    assert ctl("pause", "--allow", id[:5], "--json").json["branches"][0]["held"]["reason"] == "release at noon"
    ctl("pause", "--allow", "nosuchid", code=2)
    for _ in range(2):
        assert ctl("resume", "--json").json["branches"][0]["held"] is None


def test_a_forecast_names_each_conflict_and_writes_nothing(ctl, remote, clone):
    other = remote.clone("agent-2")
    offer(ctl, other, {"elsewhere": "1"})
    assert ctl("forecast", "--json").json["state"] == "clean"
    rival = offer(ctl, other, {"a": "2"}, subject="Add tax rules")
    before = remote.refs(), clone.git("for-each-ref")
    report = ctl("forecast", "--json", code=3).json
    assert (report["conflicts_with"], report["conflict_paths"], report["conflicts_with_tip"]) == ([rival], ["a"], False)
    assert f"{rival} (Add tax rules, agent-2@example.invalid) in a" in ctl("forecast", code=3).stdout
    assert (remote.refs(), clone.git("for-each-ref")) == before
    ctl("withdraw", rival)
    other.push()
    report = ctl("forecast", "--json", code=3).json
    assert (report["conflicts_with"], report["conflict_paths"], report["conflicts_with_tip"]) == ([], ["a"], True)
    assert "git rebase origin/main" in report["hint"]
    assert ctl("forecast", "origin/main", "--json").json["state"] == "empty"


def test_a_forecast_leaves_out_what_it_would_replace_or_is_stacked_on(ctl, clone):
    ctl("submit")
    clone.branch("upper", "work").commit({"a": "upper"})
    ctl("forecast")
    clone.git("switch", "--quiet", "-C", "work", "origin/main")
    clone.commit({"a": "written again"})
    ctl("forecast")
    ctl("forecast", "--as", "agent-2", code=3)


def test_an_inbox_repeats_on_every_clone_until_acknowledged(ctl, remote):
    id = ctl("submit", "--as", "agent-7").stdout.strip()
    assert ctl("inbox", "--as", "agent-7", "--json").json["waiting"] == 1
    ctl("withdraw")
    assert ctl("inbox", "--ack").stdout == ""
    assert id in ctl("inbox", "--as", "agent-7").stdout
    assert id in ctl("inbox", "--as", "agent-7", "--ack", at=remote.owner.path).stdout
    assert ctl("inbox", "--as", "agent-7", "--json").json["outcomes"] == []


def test_a_retry_from_another_clone_asks_the_remote_for_the_head(ctl, remote):
    other = remote.clone("agent-2")
    old = ctl("submit", "--priority", 4, "--json").json
    ctl("retry", code=6)
    ctl("withdraw")
    remote.git("update-ref", "-d", f"refs/sluice/for/main/{old['id']}")
    new = ctl("retry", old["id"], "--json", at=other.path).json
    assert new["id"] != old["id"] == new["retry_of"]
    assert all(new[key] == old[key] for key in ("head", "submitter", "priority", "source", "subject"))
    assert ctl("retry").stdout.strip() == new["id"]
    assert queued(ctl) == [new["id"]]


def test_a_retry_of_a_pruned_head_says_where_it_still_works(ctl, remote):
    id = ctl("submit").stdout.strip()
    ctl("withdraw")
    remote.git("update-ref", "-d", f"refs/sluice/for/main/{id}")
    remote.git("prune")
    assert "clone that submitted it" in ctl("retry", id, code=6, at=remote.owner.path).stderr
    ctl("retry", id)


def test_stats_of_a_new_queue(ctl):
    assert ctl("stats").stdout == "main: 0 landed, 0 waiting\n"


def test_every_help_has_an_example(ctl):
    for name in COMMANDS:
        command = cli.get_command(click.Context(cli), name)
        for words in [[name], *([name, below] for below in getattr(command, "commands", ()))]:
            example = " ".join(ctl(*words, "--help").stdout.partition("Example")[2].split())
            assert f"sluicectl {' '.join(words)}" in example


_ASK = {
    "bash": 'eval "$(sluicectl completion bash)"; COMP_WORDS=({} ""); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1));'
    ' _sluicectl_completion sluicectl; echo "${{COMPREPLY[@]}}"',
    "fish": "sluicectl completion fish | source; complete -C '{} '",
    "zsh": "compdef() {{ :; }}; _describe() {{ print -l ${{(P)3}}; }}; compadd() {{ print -l ${{(P)@[-1]}}; }};"
    ' eval "$(sluicectl completion zsh)"; words=({} ""); CURRENT=$#words; _sluicectl_completion; true',
}


@pytest.mark.slow
@pytest.mark.parametrize("shell", _ASK)
def test_a_shell_completes_ids_and_branches(ctl, world, clone, shell):
    if not shutil.which(shell):
        pytest.skip(f"no {shell}")

    def offered(line, at=clone.path):
        done = world.run(shell, "-c", _ASK[shell].format(line), cwd=at)
        assert done.stderr == ""
        return done.stdout

    id = ctl("submit").stdout.strip()
    assert id in offered(f"sluicectl -C {clone.path} wait", at=world.root)
    assert offered("sluicectl submit --to").split() == ["main"]
    assert offered("sluicectl wait", at=world.root).split() == []


def test_a_new_head_says_what_order_it_has_lost(ctl, clone):
    first = ctl("submit").stdout.strip()
    offer(ctl, clone, {"b": "1"}, "--after", first, "--priority", 7)
    clone.commit({"b": "2"})
    ran = ctl("submit")
    assert f"sluicectl reorder {ran.stdout.strip()} --priority 7 --after {first}" in ran.stderr
    clone.commit({"b": "3"})
    assert "reorder" not in ctl("submit").stderr


def test_an_empty_branch_is_not_taken_for_the_default(ctl):
    ctl("submit", "--to", "", code=2)
    assert not queued(ctl)


def test_wait_prints_a_hold_once_however_the_submission_moves(ctl, monkeypatch):
    ctl("pause", "--reason", "a release")
    ctl("submit")
    report = ctl("wait", "--timeout", "0", "--json", code=8).json
    moves = [report | {"state": state, "reason": state} for state in ("queued", "testing", "queued")]
    monkeypatch.setattr("sluiced.ctl.commands.wait.follow", lambda *_, **__: moves)
    said = ctl("wait", "--timeout", "0", code=8).stderr
    assert [said.count(words) for words in ("(place 1", "held (paused)", "hint: ")] == [3, 1, 1]
