"""Daemons whose checks run in the test cluster."""

import json

from tests.support.cluster import peer


def config(world, network_policy="enforced", lag="0", **spec):
    """A config file's path. Every command from now on has the peer's credentials."""
    world.variables["KUBECONFIG"] = str(peer.kubeconfig())
    name = world.name("cluster")
    (world.root / f"{name}.yaml").write_text(json.dumps({"metadata": {"annotations": {"lag": lag}}, "spec": spec}))
    path = world.root / f"{name}.toml"
    path.write_text(f'[kubernetes]\nnetwork_policy = "{network_policy}"\npod_template = "{name}.yaml"\n')
    return path


def policy(image, run, **keys):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in {"image": image, "run": run, **keys}.items())
    return "[checks.tests]\n" + "".join(lines)


def jobs(host):
    return peer.listed("jobs", "-l", f"sluice.host={host}")
