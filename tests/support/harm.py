"""Ways to harm a scratch remote, and to see what came of it."""

import json
import shlex

from tests.support.waiting import until

RECORDS = "refs/sluice/records/main"


def hook(remote, name, body):
    """Install a hook on the remote. Unlink what this gives to lift it."""
    path = remote.path / "hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def protect(remote):
    return hook(remote, "update", 'test "$1" != refs/heads/main || { echo "main is closed today"; exit 1; }')


def once(marker):
    """Shell that succeeds only the first time."""
    return f"mkdir {shlex.quote(str(marker))} 2>/dev/null"


def branch_status(remote, env=None):
    return remote.owner.ctl("status", "--to", "main", "--json", env=env).json["branches"][0]


def held_as(remote, kind, env=None):
    """Wait for a hold of this kind, or with None for no hold, and give it."""
    until(lambda: (branch_status(remote, env)["held"] or {}).get("kind") == kind)
    return branch_status(remote, env)["held"]


def beside(daemon):
    """The environment of a command on that daemon's host."""
    return {"SLUICE_STATE_DIR": str(daemon.state_dir)}


def mirror(remote):
    """`git push --mirror` from a plain clone, which deletes all of sluice's refs."""
    remote.clone().git("push", "--quiet", "--mirror", "origin")


def read_records(remote):
    return json.loads(remote.git("show", f"{RECORDS}:records.json"))


def write_records(remote, text, message="Edited by hand"):
    """Put `text` in place of the live records, as a broken or a newer writer would."""
    clone = remote.clone()
    clone.git("fetch", "--quiet", "origin", RECORDS)
    clone.git("switch", "--quiet", "--detach", "FETCH_HEAD")
    commit = clone.commit({"records.json": text}, message)
    clone.git("push", "--quiet", "origin", f"HEAD:{RECORDS}")
    return commit


def land(world, remote, *names, **options):
    """Land a file of each name, and give the ids."""
    ids = [remote.owner.offer({name: name}) for name in names]
    world.settle(remote, **options)
    assert remote.files() >= set(names)
    return ids
