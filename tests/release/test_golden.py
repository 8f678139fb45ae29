"""Values that peers of different releases must work out alike, and settings that must go on meaning the same."""

from sluice_core.base.names import records_name
from sluice_core.checks import keys, trust
from sluice_core.model.envelope import Envelope, read_arrival, write_envelope
from sluice_core.model.pushed import Pushed
from sluice_core.policy.parse import read_policy
from sluiced.config.load import load_config
from sluiced.config.signing import SigningKey
from sluiced.git.fact_cache import FactCache
from sluiced.git.remote import GitRemote
from sluiced.system.urls import fingerprint
from tests.release.fixture import write_key
from tests.release.settings_1 import CONFIG, POLICY, SIGNER

BASE, HEAD = "1" * 40, "2" * 40


def test_the_keys_of_checks(world):
    remote = world.remote(POLICY, {"src/a.py": "a\n", "src/deep/b.py": "b\n", "tests/c.py": "c\n"})
    git, tree = GitRemote(str(remote.path), world.root / "private"), remote.git("rev-parse", "main^{tree}")
    git.fetch()
    checks = read_policy(POLICY.encode(), "main").checks
    found = {c.name: keys.key(FactCache(git.answer), c, tree, BASE, [HEAD]) for c in checks}
    assert found == {
        "plain": "3418ba65930e3454bbc99bee9fff6573b61f5f81",
        "some": "820622f5a981026c5eb53ec96ed402097e579273",
        "full": "134b6b20f2a2659813bc0d8e77f706fabf7b2736",
    }


def test_a_bare_heads_id():
    found = read_arrival("refs/sluice/for/main/any-name", Pushed(oid=HEAD)).envelope.id
    assert found == "iudcjsqucgrmztcg6whw"  # Stored ids may be its first eight characters.


def test_the_names_of_records():
    found = [records_name(branch) for branch in ("main", "team/Tax", "v1.0", "é", "x" * 41)]
    assert found == [
        "main",
        "team-tax.1510ca7cacc95940",
        "v1-0.fa8b919c909d5eb9",
        "branch.4a99557e4033c353",
        "xxxxxxxxxxxxxxxxxxxxxxxx.3164596df4fdd018",
    ]


def test_the_folder_of_a_repository():
    found = fingerprint("git@git.example.com:team/app.git", "refs/sluice")
    assert found == "11d87893"


def test_an_envelope():
    named = {"after": ("aaaa",), "replaces": ("bbbb",), "source": "topic", "retry_of": "cccc"}
    envelope = Envelope(id="k3x9m2qa", submitter="agent-1", time=1.5, subject="Add tax", priority=2, **named)
    stored = (
        b'sluice envelope 1\n\n{"id":"k3x9m2qa","submitter":"agent-1","time":1.5,"subject":"Add tax","priority":2,'
        b'"after":["aaaa"],"replaces":["bbbb"],"source":"topic","retry_of":"cccc"}\n'
    )
    assert write_envelope(envelope) == stored
    pushed = Pushed(oid=BASE, message=stored, parents=(HEAD,))
    assert read_arrival("refs/sluice/for/main/k3x9m2qa", pushed).envelope == envelope


def test_what_is_signed(world):
    result = trust.statement("a-key", "passed", "host-1", "run1")
    assert result == b"sluice result\nkey a-key\nverdict passed\nhost host-1\nrun run1\n"
    assert trust.consent("main", "a-head", ["aaaa"]) == b"sluice approval\nbranch main\nhead a-head\nundoes aaaa\n"
    key = SigningKey(write_key(world))
    found = key.sign(result)[-88:]
    assert (
        key.public == SIGNER
        and found == "QCTHEZDRX+I4DzJCrU7lN3xpbBYho3OFKTECdymmrMRt8mjy3nykLNCVWiZNtKVStIt1oY5wQzcd8rXjONj1cQA="
    )


def test_the_policys_keys_mean_the_same():
    """Those of a check are held by its key, above."""
    main, team = (read_policy(POLICY.encode(), branch) for branch in ("main", "team/tax"))
    assert (main.merge, main.batch, main.submit_from, main.require_approval) == ("squash", False, (), ("deploy/**",))
    assert main.signers == main.approvers == (SIGNER,)
    assert {check.name: check.retries for check in main.checks} == {"plain": 2, "some": 2, "full": 3}
    assert (team.merge, team.batch, team.submit_from) == ("rebase", True, ("ready/*",))
    assert {check.name: check.retries for check in team.checks} == {"plain": 0}
    least = read_policy(b'[checks.a]\nrun = "true"', "main")
    [check] = least.checks
    assert (least.merge, least.batch, check.retries, check.timeout_s) == ("merge", True, 1, 1800)
    assert (check.image, check.network, check.required, check.history) == (None, False, True, False)


def test_the_configs_keys_mean_the_same(tmp_path, monkeypatch):
    monkeypatch.delenv("SLUICE_TOKEN", raising=False)
    monkeypatch.setenv("SECRET", "from the environment")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "secret").write_text("from a file")
    (tmp_path / "sluiced.toml").write_text(CONFIG)
    config = load_config(tmp_path / "sluiced.toml", {})
    assert (config.host, config.slots, config.poll_s, config.lease_s) == ("host-1", 4, 0.25, 60)
    assert (config.records, config.listen, config.labels) == ("files", "127.0.0.1:8443", ("gpu",))
    assert config.allow_host_checks and config.until_idle
    paths = config.state_dir, config.signing_key, config.tls_cert, config.tls_key
    assert paths == tuple(tmp_path / name for name in ("state", "signing.key", "cert.pem", "key.pem"))
    [token], [repo] = config.tokens, config.repos
    assert (token.caller.role, token.caller.name) == ("submitter", "agent-1")
    assert (repo.name, repo.pace, repo.ref_prefix, repo.max_slots) == ("shop", "hosted", "refs/heads/sluice", 2)
    assert (repo.url, repo.admit, repo.notify) == ("git@git.example.com:team/app.git", "true", "cat")
    assert repo.secrets == {"A": "text", "B": "from a file", "C": "from the environment", "D": "from a file"}
