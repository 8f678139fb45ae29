"""Plant bugs in the real code, one at a time, and see the simulator catch each by the promise that it breaks.

A bug is planted in a copy of the source, which a new interpreter then imports. The tree itself is never changed.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import click

from tests.support.project import PROJECT


class Mutant(NamedTuple):
    promise: int | str  # The one whose check must catch it.
    name: str
    path: str
    sound: str
    broken: str


MUTANTS = (
    Mutant(
        2,
        "push the branch without the lease",
        "sluiced/peer/branch.py",
        "remote.move(self.branch, move.old, move.new)",
        "remote.move(self.branch, self._ports.remote.fetch().branches[self.branch], move.new)",
    ),
    Mutant(
        "forge",
        "take any label for consent to a fork's head",
        "sluice_core/pulls/intake.py",
        "untrusted = not pull.branch and not tracked.trusted",
        "untrusted = False",
    ),
    Mutant(
        "forge",
        "land without asking the forge again",
        "sluice_core/landing/last_word.py",
        "return is_talker and all(_was_just_read(context, one) for one in linked)",
        "return True",
    ),
    Mutant(
        "forge",
        "leave a branch moved after its landing is dropped",
        "sluice_core/pulls/tasks.py",
        "yield MoveBranch(seen.pull.branch, now, tracked.head)",
        "pass",
    ),
    Mutant(
        4,
        "drop an intent while the branch is still at its tip",
        "sluice_core/commands.py",
        "        marked = intents.withdraw(intent, found.id)\n",
        '        return conclude(replace(records, intent=None), found, "withdrawn", "withdrawn", command.at)\n',
    ),
    Mutant(
        1,
        "land on a stale key",
        "sluice_core/checks/keys.py",
        "ask(Contents(tree, check.reads)) if check.paths else tree",
        'ask(Contents(tree, check.reads)) if check.paths else " ".join(heads)',
    ),
    Mutant(
        1,
        "take a run with no result for a pass",
        "sluice_core/checks/results.py",
        "    kept.append(replace(attempt, recorded_in=records.seq + 1))\n",
        '    kept.append(replace(attempt, recorded_in=records.seq + 1, verdict=attempt.verdict.replace("unjudged", '
        '"passed")))\n',
    ),
    Mutant(
        1,
        "land on the pass of one shard",
        "sluice_core/base/shares.py",
        "union(some) == every(count))",
        "union(some) > 0)",
    ),
    Mutant(
        5,
        "blame on the tip's pass of other files",
        "sluice_core/runs/scopes.py",
        "chosen = shares.find(files, of_tip) or 1",
        "chosen = 1",
    ),
    Mutant(
        1,
        "skip the checks that a new policy brings",
        "sluice_core/checks/keys.py",
        "if check.required and _definition(check) not in old:",
        "if False:",
    ),
    Mutant(
        5,
        "blame without a passing tip",
        "sluice_core/runs/blame.py",
        "    if not passes:\n        going =",
        "    if not passes:\n        return last\n        going =",
    ),
    Mutant(
        5,
        "blame on a pass of the tip from before the failure",
        "sluice_core/runs/blame.py",
        "verdict.latest_passes(records, tip.key, tip.share), first.recorded_in)",
        "verdict.latest_passes(records, tip.key, tip.share), 0)",
    ),
    Mutant(
        5,
        "blame on a retry from before the tip passed",
        "sluice_core/runs/blame.py",
        " and bool(verdict.claimed_since(failures, tip_claimed_in))",
        "",
    ),
    Mutant(
        5,
        "blame on one host's word",
        "sluice_core/runs/blame.py",
        "any(failure.host != last.host for failure in failures)",
        "failures",
    ),
    Mutant(
        "own work",
        "land a head that is built on withdrawn work",
        "sluice_core/merge/examine.py",
        "    if carried.unwanted:\n",
        "    if False:\n",
    ),
    Mutant(
        "approval",
        "let a change of policy in unapproved",
        "sluice_core/checks/trust.py",
        "return (POLICY_PATH, *changed) if changes_policy(ask, before, after) else changed",
        "return changed",
    ),
    Mutant(
        "approval",
        "let a new URL in unapproved",
        "sluice_core/checks/trust.py",
        "ask(Urls(after)) - ask(Urls(before))",
        "ask(Urls(before)) - ask(Urls(after))",
    ),
    Mutant(
        "given",
        "give secrets to every branch",
        "sluice_core/queue/secret_scope.py",
        "if branch == scope.default_branch or ",
        "if scope.default_branch or ",
    ),
    Mutant(
        "freeze",
        "begin a freeze a minute late",
        "sluice_core/landing/freezes.py",
        "if now < window.until and ",
        "if window.began_at + _MINUTE_S <= now < window.until and ",
    ),
    Mutant(
        "environment",
        "give a host check every variable",
        "sluice_core/checks/variables.py",
        " if name in USUAL or name in pass_env}",
        "}",
    ),
    Mutant(
        4,
        "call it landed wherever the branch went",
        "sluice_core/landing/reconcile.py",
        "return intents.drop(records, context.now) if",
        "return intents.finish(records, context.now) if",
    ),
    Mutant(
        4,
        "land a fix without the undone work below it",
        "sluice_core/model/ownership.py",
        "undone_by = _undone_by(landed)",
        "undone_by: dict[str, str] = {}",
    ),
    Mutant(
        4,
        "leave a change undone when its undo is undone",
        "sluice_core/undo/effects.py",
        "        due += [(records.submissions[original.id], work) for work in reversed(original.undoes)]\n",
        # Only as it lands. Were the forecast of its effects wrong too, the undo would be refused.
        "        due += [(records.submissions[original.id], work) for work in reversed(original.undoes) if not now]\n",
    ),
    Mutant(
        3,
        "delete a submission's ref with the write that admits it",
        "sluice_core/step.py",
        "{ref: pin for ref, pin in delete.items() if ref in landed}",
        "{new.ref: new.pin for new in unadmitted(read, context.view.arrivals)}",
    ),
    Mutant(
        3,
        "forget an archived id",
        "sluice_core/queue/compact.py",
        'index + f"{id} {page} {submission.state}\\n".encode()',
        "index",
    ),
    Mutant(
        6,
        "write a step over a newer version",
        "sluiced/records/writing.py",
        "first = store.write(name, version, ",
        'first = store.write(name, remote.fetch() and getattr(store.read(name), "version", None), ',
    ),
    Mutant(
        7,
        "run a check again that has passed",
        "sluice_core/runs/wanted_runs.py",
        'verdict.key_state(records, need.key) == "open"]',
        'verdict.key_state(records, need.key) != "red"]',
    ),
    Mutant(
        8,
        "never lapse a dead host's claim",
        "sluice_core/runs/leases.py",
        "    for run in [run for run in records.runs.values() if run.host]:\n",
        "    for run in [run for run in records.runs.values() if has_left(context, run.host, run.incarnation)]:\n",
    ),
    Mutant(
        8,
        "leave the refs of rejected submissions",
        "sluice_core/intake/submission_refs.py",
        'if state != "queued":',
        'if state == "landed":',
    ),
)

_HUNT = """
import sys
from tests.campaigns.sim.promises import Broken
from tests.campaigns.sim.world import World
for seed in range(int(sys.argv[1])):
    try:
        World(seed).run()
    except Broken as broken:
        if str(broken.promise) == sys.argv[2]:
            print(f"seed {seed}: {broken}")
            break
"""


def hunt(mutant, seeds):
    """What caught the bug, or "" if nothing did. A crash is not a catch."""
    with tempfile.TemporaryDirectory(prefix="sluice-mutant-") as scratch:
        for folder in ("sluice_core", "sluiced", "tests/support", "tests/campaigns/sim"):
            shutil.copytree(PROJECT / folder, Path(scratch, folder), ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(PROJECT / "tests/__init__.py", Path(scratch, "tests"))
        path = Path(scratch, mutant.path)
        if (text := path.read_text()).count(mutant.sound) != 1:
            raise click.ClickException(f"{mutant.path} no longer has the one place to {mutant.name}")
        path.write_text(text.replace(mutant.sound, mutant.broken))
        command = [sys.executable, "-c", _HUNT, str(seeds), str(mutant.promise)]
        ran = subprocess.run(command, cwd=scratch, text=True, stdout=subprocess.PIPE)
    return ran.stdout.strip()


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
