"""What the peer asks of a cluster, and what it makes of the answers."""

from types import SimpleNamespace

import pytest
import yaml

from sluice_core.policy.model import Check, Service
from sluiced.places.kubernetes import job, network
from sluiced.places.kubernetes.api import ApiError
from sluiced.places.kubernetes.pod import Cluster
from sluiced.places.sandbox import CannotJudge
from tests.support.project import PROJECT

CHECK = Check(name="tests", run="make", image="i", services=(Service(name="db", image="d"),))


def pod(user=None, **container):
    template = {"spec": {"containers": [{"name": "check", **container}]}}
    return job.manifest("sluice-1", CHECK, template, {}, user or {}, None)["spec"]["template"]


def test_a_pod_is_confined_as_a_container_is_and_asks_not_to_be_evicted():
    made = pod()
    assert made["spec"]["securityContext"] == {"seccompProfile": {"type": "RuntimeDefault"}}
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["MKNOD", "NET_RAW"]}}
    assert [one["securityContext"] for one in made["spec"]["containers"]] == [confined] * 2
    asked = {"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    assert asked.items() <= made["metadata"]["annotations"].items()


def test_what_the_template_grants_and_reserves_goes_only_to_the_check():
    granted = {"privileged": True, "capabilities": {"add": ["NET_RAW"]}}
    resources = {"requests": {"memory": "16Gi", "cpu": 8}, "limits": {"nvidia.com/gpu": 1}}
    spec, plain = pod(securityContext=granted, resources=resources)["spec"], pod()["spec"]
    check, service = spec["containers"]
    assert (service, spec["initContainers"]) == (plain["containers"][1], plain["initContainers"])
    assert check["resources"]["limits"] == {"memory": "16Gi", "nvidia.com/gpu": 1}
    capabilities = {"add": ["NET_RAW"], "drop": ["MKNOD"]}
    assert check["securityContext"] == {**granted, "allowPrivilegeEscalation": True, "capabilities": capabilities}


def test_a_service_keeps_under_the_templates_limits():
    limits = {"memory": "128Mi", "cpu": 2}
    service = pod(resources={"limits": limits})["spec"]["containers"][1]
    assert service["resources"] == {"limits": limits, "requests": {"memory": "128Mi", "cpu": "100m"}}


def test_an_amount_that_is_none_is_named():
    with pytest.raises(CannotJudge, match="16 GB"):
        pod(resources={"requests": {"memory": "16 GB"}})


@pytest.mark.parametrize(("reason", "calls"), [("Conflict", 2), ("AlreadyExists", 1)])
def test_a_create_that_conflicts_is_tried_again(reason, calls):
    made = []

    def call(*request, **_):
        made.append(request)
        if len(made) == 1:
            raise ApiError(409, "no", reason)

    Cluster.create(SimpleNamespace(api=SimpleNamespace(call=call)), "jobs", {})
    assert len(made) == calls


def require_policies(other, *, may_go_out=False):
    shipped = yaml.safe_load_all((PROJECT / "systemd/kubernetes.yaml").read_text())
    items = [one for one in shipped if one["kind"] == "NetworkPolicy"] + [{"metadata": {"name": "x"}, "spec": other}]
    cluster = SimpleNamespace(api=SimpleNamespace(call=lambda *_: {"items": items}))
    network.require_policies(cluster, SimpleNamespace(state=pod()), may_go_out=may_go_out)


def selecting(operator, *values):
    return {"matchExpressions": [{"key": job.NETWORK_LABEL, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize("way", ["Ingress", "Egress"])
@pytest.mark.parametrize("selector", [{}, selecting("Exists"), selecting("NotIn", "open"), selecting("In", "none")])
def test_another_policy_that_opens_a_pod_gives_no_result_and_one_that_does_not_is_let_be(way, selector):
    allowing = {"policyTypes": [way], way.lower(): [{}]}
    with pytest.raises(CannotJudge, match="NetworkPolicy x opens"):
        require_policies({"podSelector": selector, **allowing})
    require_policies({"podSelector": selector, "policyTypes": [way]})
    require_policies({"podSelector": selecting("DoesNotExist"), **allowing})
    require_policies({"podSelector": {"matchLabels": {"app": "web"}}, **allowing})


def test_a_check_with_the_network_may_be_let_out_but_not_be_reached():
    require_policies({"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]}, may_go_out=True)
    with pytest.raises(CannotJudge, match="opens"):
        require_policies({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{}]}, may_go_out=True)
