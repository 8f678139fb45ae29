"""The `[kubernetes]` table and its pod template, however they were written."""

import pytest

from sluice_core.policy.model import Check, Service
from sluiced.config.load import load_config
from sluiced.places.kubernetes import job
from sluiced.system.errors import BadInput

TABLE = '[kubernetes]\nnetwork_policy = "enforced"\npod_template = "pod.yaml"\n'
TEMPLATE = "spec:\n  nodeSelector:\n    pool: ci\n"


def load(tmp_path, table=TABLE, template=TEMPLATE):
    (tmp_path / "pod.yaml").write_bytes(template.encode() if isinstance(template, str) else template)
    (tmp_path / "sluiced.toml").write_text(table)
    return load_config(tmp_path / "sluiced.toml", {"repo": ["/srv/app.git"]}).kubernetes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_reads_the_same_however_it_was_saved(tmp_path, encoding):
    saved = TEMPLATE.replace("\n", "  \r\n").encode(encoding)
    assert load(tmp_path, template=saved).template == {"spec": {"nodeSelector": {"pool": "ci"}}}


@pytest.mark.parametrize(
    ("table", "template", "words"),
    [
        ("[kubernetes]\n", "", "network_policy"),
        (TABLE.replace("enforced", "on"), "", '"none"'),
        (TABLE + 'namespace = "a/b"', "", "namespace"),
        (TABLE.replace("pod.yaml", "gone.yaml"), "", "cannot read"),
        (TABLE, "spec: [", "PodTemplateSpec"),
        (TABLE, "kind: Pod\nspec: {}", "kind"),
        (TABLE, "spec: {containers: [x]}", "containers"),
        (TABLE, "a: &a [*a]", "PodTemplateSpec"),
        (TABLE, "spec: {hostNetwork: true}", "hostNetwork"),
        (TABLE, "spec: {hostPID: true}", "hostPID"),
        (TABLE, "spec: {volumes: [{name: t, projected: {sources: [{serviceAccountToken: {}}]}}]}", "token"),
    ],
)
def test_what_is_wrong_or_unsafe_is_refused_with_its_cause(tmp_path, table, template, words):
    with pytest.raises(BadInput, match=words):
        load(tmp_path, table, template)


def test_the_nodes_network_is_allowed_where_none_is_taken_away(tmp_path):
    assert load(tmp_path, TABLE.replace("enforced", "none"), "spec: {hostNetwork: true}").network_policy == "none"


def test_a_template_cannot_move_a_pod_out_of_the_policy_and_a_services_text_stays_text():
    template = {"metadata": {"labels": {job.NETWORK_LABEL: "mine", "team": "a"}}}
    check = Check(name="tests", run="make", image="i", services=(Service(name="db", image="d", env=(("A", "$(B)"),)),))
    pod = job.manifest("sluice-1", check, template, {}, {}, None)["spec"]["template"]
    assert pod["metadata"]["labels"] == {job.NETWORK_LABEL: "open", "team": "a", job.RUN_LABEL: "sluice-1"}
    assert pod["spec"]["containers"][1]["env"] == [{"name": "A", "value": "$$(B)"}]


def test_a_daemon_with_no_credentials_says_so(world):
    (config := world.root / "sluiced.toml").write_text('[kubernetes]\nnetwork_policy = "none"\n')
    env = {"KUBECONFIG": str(world.root / "absent")}
    for flags in ((), ("--check-config",)):
        assert "KUBECONFIG" in world.run("sluiced", "--config", config, "--repo", "x", *flags, env=env, code=2).stderr
