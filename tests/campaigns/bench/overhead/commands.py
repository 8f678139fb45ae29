"""How long a user waits for `submit --wait` and `status`, each beside a yardstick in the same run."""

import sys

from tests.campaigns.bench.overhead.figures import Figure
from tests.support import stage
from tests.support.meters import medians, seconds
from tests.support.project import PROJECT
from tests.support.waiting import until

MERGETRAIN = PROJECT / ".tools/mergetrain/bin/mergetrain"
_MERGETRAIN_CONFIG = "version: 2\nproject:\n  name: bench\ngates:\n  - name: tests\n    run: 'true'\n"


def submit(world, times=15):
    if not MERGETRAIN.exists():
        sys.exit("mergetrain is not installed: make bench-overhead installs it")
    remote = world.remote(stage.policy())
    (daemon,) = stage.fleet(world, remote, 1)
    took = medians(times, sluice=lander(remote, daemon), mergetrain=_mergetrain(world), git=_plain_git(world))
    method = f"{took['sluice']:.3f} s and {took['mergetrain']:.3f} s, medians of {times}"
    yield Figure("submit --wait, against mergetrain", took["sluice"] / took["mergetrain"], at_most=0.45, method=method)
    yield Figure(
        "the same, against git fetch, merge and push", took["sluice"] / took["git"], method=f"{took['git']:.3f} s"
    )


def status(world, times=30):
    remote = world.remote(stage.policy())
    (daemon,) = stage.fleet(world, remote, 1)
    lander(remote, daemon)()
    took = medians(
        times,
        status=lambda: seconds(remote.owner.ctl, "status", env=stage.beside(daemon)),
        click=lambda: seconds(world.run, world.bin / "python", "-c", "import click"),
    )
    method = f"{took['status']:.3f} s and {took['click']:.3f} s, medians of {times}"
    yield Figure("status, against importing click", took["status"] / took["click"], at_most=2, method=method)


def lander(remote, daemon, url=None):
    """A function that lands one new change, and gives the seconds that `submit --wait` took."""
    clone = remote.clone()
    clone.git("remote", "set-url", "origin", url or remote.path)

    def land():
        _change(clone)
        took = seconds(clone.ctl, "submit", "--wait", env=stage.beside(daemon))
        until(lambda: stage.all_settled(remote), every_s=0.02)  # So that the next side has the machine to itself.
        return took

    return land


def _mergetrain(world):
    remote = world.remote(None, {".mergetrain.yaml": _MERGETRAIN_CONFIG, ".gitignore": ".mergetrain/\n"})
    clone = remote.clone()

    def enqueue_and_land(branch):
        world.run(MERGETRAIN, "enqueue", "--task", branch, "--branch", branch, "--auto", cwd=clone.path)
        world.run(MERGETRAIN, "daemon", "--once", cwd=clone.path)

    def land():
        branch = _change(clone)
        took = seconds(enqueue_and_land, branch)
        assert branch in remote.files(), "mergetrain did not land the change"
        return took

    return land


def _plain_git(world):
    clone = world.remote(None).clone()

    def merge(branch):
        clone.git("fetch", "--quiet")
        clone.git("merge", "--quiet", "--no-ff", "--no-edit", branch)
        clone.git("push", "--quiet")

    def land():
        branch = _change(clone)
        clone.git("switch", "--quiet", "main")
        return seconds(merge, branch)

    return land


def _change(clone):
    """Commit a new file on a new branch from the tip. Both have the name that is given back."""
    name = clone.world.name("topic")
    clone.git("fetch", "--quiet")
    clone.branch(name).commit({name: name})
    return name
