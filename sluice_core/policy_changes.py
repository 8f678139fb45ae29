"""An approved submission that changes only the policy lands alone, so that nothing else escapes the tip's checks."""

from sluice_core import candidates, keys, lookup, trials
from sluice_core.facts import Formed
from sluice_core.keys import Tip
from sluice_core.records import Records
from sluice_core.scene import Scene


def landing_alone(records: Records, scene: Scene, tip: Tip) -> set[str]:
    return {
        submission.id
        for submission in lookup.waiting(records)
        if submission.approval and submission.shape and submission.shape.changes_policy
        if submission.id not in scene.view.missing
        and isinstance(formed := scene.ask(candidates.form_query(records, tip.commit, [submission.id])), Formed)
        and keys.changes_only_policy(scene.ask, tip.tree, formed.trees[-1])
    }


def drop_outdated_trials(records: Records, scene: Scene, tip: Tip) -> Records:
    """An older release tries one by the checks that it replaces too, and such a trial may stay red for ever."""
    alone = landing_alone(records, scene, tip)
    outdated = [
        id
        for id, trial in records.trials.items()
        if trial.base == tip.commit and len(trial.members) == 1 and trial.members[0] in alone
        if (found := candidates.requirements(records, scene.ask, tip, trial.members))
        and set(trial.requirements) != found[1].keys()
    ]
    return trials.remove(records, outdated)
