"""Plant bugs in the real code, one at a time, and see the simulator catch each by the promise that it breaks.

A bug is planted in a copy of the source, which a new interpreter then imports. The tree itself is never changed.
The seed that last caught a bug is tried first. Any change to the product or the worlds may spoil it, and the search
then goes on through the others, the likely ones first. A seed that also fails without the bug is no catch.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import click

from tests.campaigns.sim.promises import Broken
from tests.campaigns.sim.world import World, setup_of
from tests.support.project import PROJECT


class Mutant(NamedTuple):
    promise: int | str  # The one whose check must catch it.
    name: str
    path: str
    sound: str
    broken: str
    guard: tuple[str, ...] = ()  # Another path, sound and broken: of a second defence, which would hide the bug.
    signs: tuple[str, ...] = ()  # Words in the setup of a world that is likely to catch it.
    seed: int = 0  # The one to try first.

    @property
    def edits(self):
        return [edit for edit in ((self.path, self.sound, self.broken), self.guard) if edit]


MUTANTS = (
    Mutant(
        2,
        "push the branch without the lease",
        "sluiced/peer/refs.py",
        "remote.move(self._branch, move.old, move.new)",
        "remote.move(self._branch, self._ports.remote.fetch().branches[self._branch], move.new)",
        signs=("'direct push'", "ambush"),
        seed=306,
    ),
    Mutant(
        "forge",
        "take any label for consent to a fork's head",
        "sluice_core/pulls/intake.py",
        "untrusted = not pull.branch and not tracked.trusted",
        "untrusted = False",
        signs=("push to a fork after its label", "approvals=0", "storm_s=60"),
        seed=524,
    ),
    Mutant(
        "forge",
        "land without asking the forge again",
        "sluice_core/landing/last_word.py",
        "return is_talker and all(_was_just_read(records, context, tip, one) for one in linked)",
        "return True",
        seed=20,
    ),
    Mutant(
        "forge",
        "land while the forge is undecided",
        "sluice_core/landing/last_word.py",
        "return link.verdict is None and all(",
        "return all(",
        signs=("the forge is undecided",),
    ),
    Mutant(
        "forge",
        "land an undo that nobody has reviewed",
        "sluice_core/checks/forge_gate.py",
        "reviews.given.get(number, 0) < reviews.needed]",
        "False]",
        signs=("say undo", "approvals=1"),
    ),
    Mutant(
        "forge",
        "show a waiting pull request as green",
        "sluice_core/pulls/showing.py",
        'OwnStatus("pending"',
        'OwnStatus("passed"',
        signs=("'policy.pull_requests': True",),
    ),
    Mutant(
        "forge",
        "leave a branch moved after its landing is dropped",
        "sluice_core/pulls/tasks.py",
        "yield MoveBranch(reading.pull.branch, pushed, tracked.head)",
        "pass",
        signs=("forge='detected'", "ambush", "'policy.merge': 'squash'", "remove a label"),
        seed=3143,
    ),
    Mutant(
        4,
        "drop an intent while the branch is still at its tip",
        "sluice_core/commands.py",
        "        marked = intents.withdraw(intent, found.id)\n",
        '        return conclude(replace(records, intent=None), found, Withdrawn(reason="gone"), command.at)\n',
        seed=42,
    ),
    Mutant(
        1,
        "land on a stale key",
        "sluice_core/checks/keys.py",
        "ask(Contents(tree, check.reads)) if check.paths else tree",
        'ask(Contents(tree, check.reads)) if check.paths else " ".join(heads)',
        seed=13,
    ),
    Mutant(
        1,
        "take a run with no result for a pass",
        "sluice_core/checks/results.py",
        "    kept.append(replace(attempt, recorded_in=records.seq + 1))\n",
        '    kept.append(replace(attempt, recorded_in=records.seq + 1, verdict=attempt.verdict.replace("unjudged", '
        '"passed")))\n',
        signs=("run without result",),
        seed=6,
    ),
    Mutant(
        1,
        "land on the pass of one shard",
        "sluice_core/base/shares.py",
        "union(some) == every(count))",
        "union(some) > 0)",
        signs=("check.split", "'host.slots': 2"),
        seed=12,
    ),
    Mutant(
        5,
        "blame on the tip's pass of other sets of files",
        "sluice_core/runs/scopes.py",
        "if shares.covers(one.share, together)]",
        "if one.share]",
        signs=("check.split", "leaking", "peers=2"),
        seed=88,
    ),
    Mutant(
        1,
        "skip the checks that a new policy brings",
        "sluice_core/checks/keys.py",
        "if check.required and _definition(check) not in old:",
        "if False:",
        signs=("'policy',",),
        seed=14,
    ),
    Mutant(
        5,
        "blame without a passing tip",
        "sluice_core/runs/proof.py",
        "    if case.without and not case.first_pass:\n",
        "    if len(failures) > case.retries:\n        return failures[-1]\n"
        "    if case.without and not case.first_pass:\n",
        seed=9,
    ),
    Mutant(
        5,
        "blame on a pass of the tip from before the failure",
        "sluice_core/runs/scopes.py",
        "case = replace(case, since=failures[0].recorded_in)",
        "case = replace(case, since=0)",
        signs=("checks fail everywhere", "'bad'"),
        seed=36,
    ),
    Mutant(
        5,
        "blame on a retry from before the tip passed",
        "sluice_core/runs/proof.py",
        "    if case.without and not case.first_pass:\n",
        "    if len(failures) <= case.retries:\n        return [case.retry]\n"
        "    if case.first_pass and _clears_the_host(failures[-1], case):\n        return failures[-1]\n"
        "    if case.without and not case.first_pass:\n",
        signs=("'bad'",),
        seed=7,
    ),
    Mutant(
        5,
        "blame on one host's word",
        "sluice_core/runs/proof.py",
        "any(failure.host != last.host for failure in case.failures)",
        "True",
        signs=("'policy.retries': 0", "'bad'", "peers=3"),
        seed=24,
    ),
    Mutant(
        1,
        "pass a check in shards though it has shards = false",
        "sluice_core/policy/parse.py",
        'table.flag("shards", _DEFAULT.shards) if',
        'table.flag("shards", _DEFAULT.shards) or True if',
        signs=("'check.shards': False",),
        seed=24,
    ),
    Mutant(
        "audit",
        "owe no audit for a check that was skipped",
        "sluice_core/landing/shortcuts.py",
        "return any(not check.paths or run.tree == landed.tree for run in runs)",
        "return True",
        signs=("check.paths", "bad outside the paths"),
        seed=198,
    ),
    Mutant(
        "audit",
        "owe no audit for a pass in shards",
        "sluice_core/landing/shortcuts.py",
        "landed.commit):\n        return False",
        "landed.commit):\n        return True",
        signs=("check.split", "bad in a whole run"),
        seed=85,
    ),
    Mutant(
        "audit",
        "leave out of the hold what a landing changed outside paths",
        "sluice_core/runs/breakage.py",
        "unread=_unread(context, check, culprit) if culprit else (),",
        "unread=(),",
        signs=("check.paths", "bad outside the paths"),
        seed=14,
    ),
    Mutant(
        "evidence",
        "name a commit where the bisection ends, with no proof",
        "sluice_core/runs/search.py",
        "found = proof.weigh(",
        "found = failures[-1] if failures else proof.weigh(",
        signs=("direct push that breaks the branch",),
        seed=91,
    ),
    Mutant(
        "evidence",
        "run files in another order than the runner's",
        "sluice_core/base/shares.py",
        'key=lambda file: file.split("/"))',
        'key=lambda file: file.split("/"), reverse=True)',
        signs=("check.split",),
        seed=9,
    ),
    Mutant(
        "given",
        "run a submission under the definition of an older tip",
        "sluice_core/runs/definitions.py",
        "formed.trees[-1], of_tip(records, context, run.check)",
        "formed.trees[-1], base.check(run.check)",
        guard=("sluice_core/runs/trials.py", "all(one in tip.required for one in", "all(one for one in"),
        signs=("direct push of a policy", "'bad'", "check_s=5"),
        seed=381,
    ),
    Mutant(
        "kept heads",
        "delete a rejected head's ref before the head is kept",
        "sluiced/peer/keeper.py",
        "if one.id in left or self._holders",
        "if self._holders",
        signs=("push is dropped", "push lands late", "'bad'"),
        seed=70,
    ),
    Mutant(
        "kept heads",
        "go on keeping a head that is withdrawn",
        "sluice_core/queue/kept_heads.py",
        ' not in known or new.holder == "nothing":',
        " not in known:",
        signs=("withdraw a rejected head", "'bad'"),
        seed=17,
    ),
    Mutant(
        "own work",
        "land a head that is built on withdrawn work",
        "sluice_core/merge/examine.py",
        "    if carried.unwanted:\n",
        "    if False:\n",
        signs=("build on a withdrawn head",),
        seed=11,
    ),
    Mutant(
        "approval",
        "let a change of policy in unapproved",
        "sluice_core/checks/trust.py",
        "return (POLICY_PATH, *changed) if changes_policy(ask, before, after) else changed",
        "return changed",
        signs=("'policy',",),
        seed=14,
    ),
    Mutant(
        "approval",
        "let a new URL in unapproved",
        "sluice_core/checks/trust.py",
        "ask(Urls(after)) - ask(Urls(before))",
        "ask(Urls(before)) - ask(Urls(after))",
        signs=("submodule",),
        seed=31,
    ),
    Mutant(
        "given",
        "give secrets to every branch",
        "sluice_core/queue/secret_scope.py",
        "if branch == scope.default_branch or ",
        "if scope.default_branch or ",
        signs=("branches=2", "check.secrets"),
        seed=43,
    ),
    Mutant(
        "freeze",
        "begin a freeze a minute late",
        "sluice_core/landing/freezes.py",
        "if now < window.until and ",
        "if window.began_at + _MINUTE_S <= now < window.until and ",
        signs=("'beginning'",),
        seed=5,
    ),
    Mutant(
        "environment",
        "give a host check every variable",
        "sluice_core/checks/variables.py",
        " if name in USUAL or name in pass_env}",
        "}",
        seed=1,
    ),
    Mutant(
        4,
        "call it landed wherever the branch went",
        "sluice_core/landing/reconcile.py",
        "records = intents.drop(records, context.now)",
        "records = intents.finish(records, context.now)",
        signs=("ambush", "'direct push'"),
        seed=568,
    ),
    Mutant(
        4,
        "land a fix without the undone work below it",
        "sluice_core/model/ownership.py",
        "undone_by = _undone_by(landed)",
        "undone_by: dict[str, str] = {}",
        signs=("fix an undone head",),
        seed=762,
    ),
    Mutant(
        4,
        "leave a change undone when its undo is undone",
        "sluice_core/undo/effects.py",
        "        due += [(records.submissions[original.id], work) for work in reversed(original.undoes)]\n",
        # Only as it lands. Were the forecast of its effects wrong too, the undo would be refused.
        "        due += [(records.submissions[original.id], work) for work in reversed(original.undoes) if not now]\n",
        signs=("undo an undo",),
        seed=124,
    ),
    Mutant(
        3,
        "delete a submission's ref with the write that admits it",
        "sluice_core/step.py",
        "{ref: pin for ref, pin in delete.items() if ref in landed}",
        "{new.ref: new.pin for new in phases.admit.unadmitted(read, context.view.arrivals)}",
        signs=("peers=3",),
        seed=148,
    ),
    Mutant(
        3,
        "forget an archived id",
        "sluice_core/queue/compact.py",
        'f"{submission.id} {page} {submission.state}\\n".encode()',
        'b""',
        signs=("page=1",),
        seed=5,
    ),
    Mutant(
        6,
        "write a step over a newer version",
        "sluiced/records/writing.py",
        "first = store.write(name, version, ",
        'first = store.write(name, remote.fetch() and getattr(store.read(name), "version", None), ',
        seed=2,
    ),
    Mutant(
        7,
        "run a check again that has passed",
        "sluice_core/runs/wanted_runs.py",
        'verdict.key_state(records, need.key) == "open"]',
        'verdict.key_state(records, need.key) != "red"]',
        signs=("check.paths", "'host.slots': 2"),
        seed=26,
    ),
    Mutant(
        7,
        "keep a failure waiting for any run that explains",
        "sluice_core/runs/clashes.py",
        "run.members == (id,) and holds_up_an_outcome(records, run) for",
        'run.purpose == "explain" for',
        signs=("'bad'", "direct push", "'host.slots': 2"),
        seed=36,
    ),
    Mutant(
        7,
        "explain a waiting submission on a later tip than its own base",
        "sluice_core/runs/clashes.py",
        "check, search.own_base)",
        "check, changes.between(context.ask, search.own_base, trial.base, records.branch)[-1].before)",
        signs=("'bad'",),
    ),
    Mutant(
        "estimate",
        "give an estimate to one that awaits a person",
        "sluice_core/report/estimate.py",
        "if any(map(awaits_someone, blockers.of(submission))):",
        "if False:",
        signs=("'policy',",),
        seed=14,
    ),
    Mutant(
        8,
        "never lapse a dead host's claim",
        "sluice_core/runs/leases.py",
        "if not (duty := run.executor.duty):",
        "if not (duty := run.executor.duty) or not takeover.has_left(context, duty):",
        signs=("kill for good", "peers=2"),
        seed=234,
    ),
    Mutant(
        8,
        "leave the refs of rejected submissions",
        "sluice_core/intake/submission_refs.py",
        'if state != "queued":',
        'if state == "landed":',
        signs=("'bad'",),
        seed=8,
    ),
)

_HUNT = """
import sys
from tests.campaigns.sim.world import World
for seed in sys.argv[2:]:
    try:
        World(int(seed)).run()
    except Exception as error:
        if str(getattr(error, "promise", None)) == sys.argv[1]:
            print(seed, error)
            break
"""


def hunt(mutant, seeds):
    """What caught the bug, or "" if nothing did. A crash is not a catch."""
    with tempfile.TemporaryDirectory(prefix="sluice-mutant-") as scratch:
        for folder in ("sluice_core", "sluiced", "tests/support", "tests/campaigns/sim"):
            shutil.copytree(PROJECT / folder, Path(scratch, folder), ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(PROJECT / "tests/__init__.py", Path(scratch, "tests"))
        for path, sound, broken in mutant.edits:
            if (text := Path(scratch, path).read_text()).count(sound) != 1:
                raise click.ClickException(f"{path} no longer has the one place to {mutant.name}")
            Path(scratch, path).write_text(text.replace(sound, broken))
        left = [str(seed) for seed in _in_order(mutant, seeds)]
        command = [sys.executable, "-c", _HUNT, str(mutant.promise)]
        while said := subprocess.run([*command, *left], cwd=scratch, text=True, stdout=subprocess.PIPE).stdout:
            seed, how = said.strip().split(" ", 1)
            if _holds_without_the_bug(int(seed)):
                return f"seed {seed}: {how}"
            left = left[left.index(seed) + 1 :]
    return ""


def _in_order(mutant, seeds):
    others = sorted(range(seeds), key=lambda seed: sum(sign not in _setup_in_words(seed) for sign in mutant.signs))
    return list(dict.fromkeys((mutant.seed, *others)))


@cache
def _setup_in_words(seed):
    return repr(setup_of(seed))


def _holds_without_the_bug(seed):
    try:
        World(seed).run()
    except Broken:
        return False
    return True


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=2_000, help="The most seeds to spend on one bug.")
@click.argument("words", nargs=-1)
def main(seeds, words):
    chosen = [mutant for mutant in MUTANTS if not words or any(word in mutant.name for word in words)]
    caught = 0
    for mutant in chosen:
        how = hunt(mutant, seeds)
        caught += bool(how)
        print(f"{'caught' if how else 'MISSED'}  {mutant.name}\n        {how[:110]}", flush=True)
    print(f"{caught} of {len(chosen)} planted bugs were caught")
    sys.exit(caught < len(chosen))


if __name__ == "__main__":
    main()
