"""What only a cluster has or does. The rest is in the contract of `tests/sluiced/places`."""

import json
import os
import signal
import socket
import threading
from contextlib import contextmanager, suppress

import pytest
from msgspec.structs import replace

from sluice_core.policy.model import Service
from sluiced.config.cluster import ClusterConfig
from sluiced.places import disk
from sluiced.places.kubernetes import caches, network
from tests.sluiced.places.bench import Bench
from tests.support import images
from tests.support.cluster import node, peer, plugin
from tests.support.cluster.node import kubectl
from tests.support.waiting import until


@pytest.fixture
def bench(tmp_path, monkeypatch):
    def make(start_timeout_s=60, port=node.PORT, **spec):
        monkeypatch.setenv("KUBECONFIG", str(node.write_kubeconfig(tmp_path / "access", peer.token(), port)))
        config = replace(peer.config(tmp_path, **spec), start_timeout_s=start_timeout_s)
        return Bench(tmp_path, images.busybox_image(), config)

    return make


def pod_of(bench):
    pods = peer.listed("pods", "-l", f"sluice.owner={bench.runner.owner}")
    return next(pod for pod in pods if "deletionTimestamp" not in pod["metadata"])


def has_no_result(ended, words):
    assert ended.verdict == "unjudged" and words in ended.reason, ended


def test_a_pod_needs_only_sh_and_tar(cluster):
    script = (
        """echo "<testcase name='a'><failure/></testcase>" > a/b/r.xml; read -r line < README; echo $line; exit 1"""
    )
    cluster.project.commit({"a/b/c": ""})
    ended = cluster.run(script, image=images.bare_image(), report=("**/*.xml",), caches=("out",), setup=":")
    assert (ended.verdict, ended.log, len(ended.tested.failed)) == ("failed", b"app\n", 1)


@pytest.mark.parametrize("user", ["agent", "1234", "agent:agent"])
def test_the_policy_may_name_a_user_who_can_write_and_use_git(cluster, user):
    script = "id -u; git status --short; echo more >> README; mkdir -p ~/.cache/x; touch ~/.cache/x/y"
    assert cluster.passes(script, user=user, caches=("~/.cache/x",)) == "1234\n" and not cluster.warnings


def test_the_limits_and_the_template_reach_the_pod_and_only_setup_has_the_network(bench):
    container = {
        "name": "check",
        "env": [{"name": "REGION", "value": "north"}, {"name": "P", "value": "http://u:hunter22@p"}],
    }
    place = bench(nodeSelector={"kubernetes.io/os": "linux"}, containers=[container])
    with place.running("echo $REGION $P started; sleep 100", cpus=0.5, memory_bytes=2**26, setup="true"):
        pod, limits = pod_of(place), {"cpu": "500m", "memory": str(2**26)}
        assert place.echoed == b"north *** started\n" and pod["metadata"]["labels"]["sluice.network"] == "none"
        assert pod["spec"]["containers"][0]["resources"] == {"limits": limits, "requests": limits}


REACH_THE_API = f"if nc -w 1 {plugin.API_HOST} 443 </dev/null 2>/dev/null; then echo open; else echo closed; fi"


@pytest.mark.parametrize(("setup", "said"), [(None, "closed\n"), (REACH_THE_API, "open\nclosed\n")], ids=["", "setup"])
def test_run_waits_for_a_policy_that_is_late(bench, setup, said):
    assert bench(lag="5").passes(REACH_THE_API, setup=setup) == said


def test_run_never_starts_if_the_network_stays_though_setup_has_replaced_the_tools(bench, monkeypatch):
    monkeypatch.setattr(network, "MAX_CUT_OFF_S", 2)
    ended = bench(lag="never").run("echo ran", setup="rm /bin/nc; ln -s false /bin/nc")
    has_no_result(ended, "is not enforced")
    assert not ended.log


def test_an_address_that_never_answered_is_no_evidence(bench, monkeypatch):
    monkeypatch.setattr(network, "MAX_CUT_OFF_S", 1)
    helper = {"name": "sluice-helper", "env": [{"name": "PROBE_PORT", "value": "1"}]}
    has_no_result(bench(lag="never", containers=[helper]).run("true"), "no cut could be seen")


def test_setup_cannot_reach_another_runs_pod(bench):
    place = bench()
    with place.running("httpd -p 8765; nc -w 1 $(hostname -i) 8765; echo started; sleep 100", network=True):
        assert place.echoed == b"started\n"
        place.passes("true", setup=f"! nc -w 1 {pod_of(place)['status']['podIP']} 8765", slot=1)


def test_an_image_with_a_user_runs_where_pods_must_be_restricted(cluster):
    script = "id -u; grep -E '^(Seccomp|NoNewPrivs):' /proc/self/status | cut -f2; touch out/a"
    kubectl("label", "namespace", "sluice", "pod-security.kubernetes.io/enforce=restricted")
    try:
        for user, named in (("agent", None), ("1234", None), ("root", "agent")):
            place = Bench(
                cluster.directory / user, images.busybox_image(user), ClusterConfig(network_policy="enforced")
            )
            assert place.passes(f"mkdir out; {script}", user=named).split() == ["1234", "1", "2"]
    finally:
        kubectl("label", "namespace", "sluice", "pod-security.kubernetes.io/enforce-")


def test_what_a_submission_leaves_in_a_cache_reaches_others_only_once_it_has_landed(cluster, monkeypatch):
    monkeypatch.setattr(caches, "MAX_CACHED_TREES", 2)
    project = cluster.project

    def run(script, commit):
        return cluster.passes(f"ls out; {script}", caches=("out",), commit=commit).split()

    assert run("touch out/tips", project.first) == []
    spoiler, other, last = (project.commit({name: ""}) for name in "abc")
    spoil = "touch out/spoilers; for f in /.sluice/caches/*/*.tar; do ! tar -cf $f -C out . 2>/dev/null || exit; done"
    assert run(spoil, spoiler) == ["tips"]
    assert run("touch out/others", other) == ["tips"]
    cluster.tip = other
    assert run("true", last) == ["others", "tips"]
    assert len(list(cluster.directory.glob("volume/**/*.tar"))) == 2 and not cluster.warnings


def test_a_deep_tree_goes_in_and_a_deep_report_is_left_out(cluster):
    deep, project = "a/" * 1100, cluster.project
    project.git("update-index", "--add", "--cacheinfo", f"100644,{project.git('rev-parse', 'HEAD:README')},{deep}f")
    project.commit({})
    assert cluster.passes(f"cat {deep}f; touch {deep}r.xml", report=(f"{deep}*.xml",)) == "app\n"
    disk.remove(cluster.state)


def test_a_slip_in_the_template_is_named(bench):
    has_no_result(bench(nodeSelecter={}).run("true"), "nodeSelecter")


@pytest.mark.parametrize("name", ["db", "my_db"])
def test_a_service_is_reached_by_name_once_it_is_ready(cluster, name):
    command = "sh -c 'sleep 1; redis-server --port $(echo $PORT)'"
    service = Service(
        name=name, image=images.redis_image(), command=command, ready="redis-cli ping", env=(("PORT", "6379"),)
    )
    assert cluster.passes(f"redis-cli -h {name} incr runs", image=service.image, services=(service,)) == "1\n"


def test_a_service_that_stops_blames_nobody(cluster):
    service = Service(name="db", image=images.redis_image(), command="redis-server", ready="redis-cli ping")
    ended = cluster.run("redis-cli shutdown nosave; false", image=service.image, services=(service,))
    has_no_result(ended, "service db stopped")
    assert b"Ready to accept" in ended.log


def test_orphans_are_reaped_and_a_check_may_signal_its_group(cluster):
    cluster.passes("(sleep 0.1 & echo $! > pid); while kill -0 $(cat pid); do sleep 0.1; done; trap '' TERM; kill 0")


@pytest.mark.parametrize("how", ["evicted", "deleted", "job deleted"])
def test_a_pod_that_is_taken_away_blames_nobody(cluster, how):
    with cluster.running("echo started; sleep 100") as (run, _):
        about = pod_of(cluster)["metadata"]
        if how == "evicted":
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": about["name"]}}
            path = f"/api/v1/namespaces/sluice/pods/{about['name']}/eviction"
            kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))
        else:
            kubectl("delete", *(("pod", about["name"]) if how == "deleted" else ("job", about["labels"]["sluice.run"])))
        has_no_result(run.result(60), "Eviction" if how == "evicted" else "deleted")


@pytest.mark.parametrize(("timeout_s", "words"), [(4, "stopped answering"), (200, "does not answer")])
def test_a_lost_node_blames_nobody_even_if_the_time_runs_out_first(cluster, timeout_s, words):
    with cluster.running("echo started; sleep 300", timeout_s=timeout_s) as (run, _):
        os.kill(node.pid_of("kubelet"), signal.SIGSTOP)
        try:
            has_no_result(run.result(150), words)
        finally:
            os.kill(node.pid_of("kubelet"), signal.SIGCONT)
    until(lambda: kubectl("get", "nodes", "-o", "jsonpath={.items[*].spec}") == "{}")


def test_a_pod_that_cannot_be_scheduled_blames_nobody(bench):
    has_no_result(bench(start_timeout_s=3, nodeSelector={"gpu": "yes"}).run("true"), "Unschedulable")


def test_an_image_that_cannot_be_pulled_blames_nobody(cluster):
    has_no_result(cluster.run("true", image=images.MISSING_IMAGE), images.MISSING_IMAGE)


def test_an_image_without_a_shell_blames_nobody(cluster):
    has_no_result(cluster.run("true", image="localhost/sandbox:1"), "sh")


def test_a_quota_blames_nobody(bench):
    place = bench(start_timeout_s=4)
    kubectl("create", "quota", "full", "--hard", "pods=0")
    try:
        until(lambda: peer.listed("quota")[0]["status"])
        has_no_result(place.run("true"), "exceeded quota")
    finally:
        kubectl("delete", "quota", "full")


@contextmanager
def relay():
    """A way to the API server, and a function that cuts every connection which goes by it."""
    listener, sockets = socket.create_server((node.NAME, 0)), []

    def carry(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                sockets.extend(pair := [listener.accept()[0], socket.create_connection((node.NAME, node.PORT))])
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    def cut():
        while sockets:
            with suppress(OSError), sockets.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=accept, daemon=True).start()
    with listener:
        yield listener.getsockname()[1], cut
    cut()


def test_a_watch_that_is_cut_resumes_and_a_command_that_is_cut_has_no_result(bench):
    with relay() as (port, cut):
        place = bench(port=port, schedulingGates=[{"name": "test"}])

        def let_in():
            name = until(lambda: peer.listed("pods", "-l", f"sluice.owner={place.runner.owner}"))[0]["metadata"]["name"]
            cut()
            kubectl("patch", "pod", name, "--type=merge", "-p", '{"spec": {"schedulingGates": []}}')

        threading.Thread(target=let_in).start()
        with place.running("echo started; sleep 100", user="0") as (run, _):  # No pod is made to look the user up.
            assert place.echoed == b"started\n"
            cut()
            assert run.result(60).verdict == "unjudged"
