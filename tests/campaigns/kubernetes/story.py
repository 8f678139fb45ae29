"""Daemons and `doctor`, with a cluster in their config."""

import shutil
from pathlib import Path

from tests.campaigns.kubernetes import fleet
from tests.support import images
from tests.support.cluster import node, peer
from tests.support.waiting import until
from tests.system.trust.forger import Key


def test_a_signed_squashed_stack_lands_and_is_undone_with_a_pods_own_credentials(world):
    key, run = Key(world, "peer"), "test ! -e /var/run/secrets; test ! -e /run/secrets; test -z $KUBECONFIG"
    remote = world.remote(f'merge = "squash"\nsigners = ["{key.public}"]\n' + fleet.policy(images.busybox_image(), run))
    flags = ("--config", fleet.config(world), "--signing-key", key.path)
    account = Path("/run/secrets/kubernetes.io/serviceaccount")  # `/run` is this cluster's own.
    account.mkdir(parents=True, exist_ok=True)
    (account / "token").write_text(peer.token())
    shutil.copy(node.home() / "certs/apiserver.crt", account / "ca.crt")
    env = {"KUBECONFIG": "", "KUBERNETES_SERVICE_HOST": node.NAME, "KUBERNETES_SERVICE_PORT": str(node.PORT)}
    clone = remote.clone()
    below = clone.offer({"a": ""})
    clone.branch(start="HEAD").commit({"b": ""})
    above = clone.submit()
    world.settle(remote, *flags, env=env, slots=2)
    undo = clone.ctl("undo", above, "--json").json["id"]
    world.settle(remote, *flags, env=env)
    assert remote.states() == {below: "landed", above: "undone", undo: "landed"}
    clone.git("fetch")
    clone.ctl("verify")


def test_a_log_is_followed_and_a_dead_peers_job_ends_by_itself(world):
    remote = world.remote(fleet.policy(images.busybox_image(), "echo begun; sleep 100"))
    daemon = world.daemon(remote, "--config", fleet.config(world), host="mortal")
    follower = world.start("sluicectl", "logs", remote.owner.offer({"a": ""}), "-f", cwd=remote.owner.path)
    until(lambda: "begun" in follower.log)
    daemon.kill()
    until(
        lambda: all("completionTime" in job["status"] or job["status"].get("failed") for job in fleet.jobs("mortal")),
        30,
    )


def test_with_no_network_policy_a_peer_takes_only_checks_that_have_the_network(world):
    image, config = images.busybox_image(), fleet.config(world, "none", hostNetwork=True)
    closed, opened = world.remote(fleet.policy(image, "true")), world.remote(fleet.policy(image, "true", network=True))
    ids = [remote.owner.offer({"a": ""}) for remote in (closed, opened)]
    for remote in (closed, opened):
        world.daemon(remote, "--config", config)
    assert opened.outcomes(ids[1]) == ["landed"]
    assert "network = true" in until(lambda: closed.owner.status(ids[0])["held"])["reason"]


def test_doctor_tells_whether_the_cluster_enforces_the_policy(world):
    remote = world.remote(fleet.policy(images.busybox_image(), "true"))

    def found(lag, code):
        config = fleet.config(world, lag=lag)
        findings = remote.owner.ctl("doctor", "--config", config, "--json", code=code).json["findings"]
        assert any("as a Job" in one["message"] and one["status"] == "ok" for one in findings)
        return next(one for one in findings if one["check"] == "network")

    assert "is not enforced" in found("never", code=1)["message"]
    assert found("0", code=0)["status"] == "ok"


def test_a_cluster_that_does_not_answer_is_the_hosts_trouble(world):
    remote, config = world.remote(fleet.policy(images.busybox_image(), "true")), fleet.config(world)
    world.variables["KUBECONFIG"] = str(node.write_kubeconfig(world.root / "wrong.json", "wrong-token"))
    world.daemon(remote, "--config", config)
    id = remote.owner.offer({"a": ""})
    assert "Unauthorized" in until(lambda: remote.owner.status(id)["held"])["reason"]
    assert "Unauthorized" in remote.owner.ctl("doctor", "--config", config, code=1).stdout
