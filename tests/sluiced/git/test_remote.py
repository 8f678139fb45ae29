import os
import shutil

import msgspec
import pytest

from sluice_core.model.envelope import Envelope, write_envelope
from sluice_core.model.facts import Contains, Form, Part, PolicyText, TreeOf
from sluiced.git.access import Access
from sluiced.git.protocol import Lost, Refused, Unknown, Won
from sluiced.git.remote import GitRemote
from sluiced.system.errors import Damaged, Unreachable
from tests.support.origin import git

pytestmark = pytest.mark.usefixtures("each_git")


@pytest.fixture
def base(origin):
    return origin.main(None, {".sluice.toml": "policy", "a": "a"})


@pytest.fixture
def head(origin, base):
    return origin.commit(base, {"b": "b"})


def child(remote, parent):
    return remote.objects.write_commit(remote.answer(TreeOf(parent)), [parent], "local\n", 1_800_000_000)


@pytest.mark.parametrize("prefix", ["refs/sluice", "refs/heads/sluice"])
def test_a_fetch_shows_branches_and_arrivals_and_leaves_logs(origin, base, head, prefix):
    message = write_envelope(Envelope(id="abcd", submitter="agent-2", time=1)).decode()
    origin.commit(head, {}, message, ref=f"{prefix}/for/main/abcd")
    origin.git("update-ref", f"{prefix}/for/mian/x", head)
    log = origin.commit(None, {"log": "x"}, ref=f"{prefix}/logs/host")
    remote = origin.peer(prefix=prefix)
    fetched = remote.fetch()
    assert set(fetched.branches.values()) == {base, head}
    assert len(fetched.branches) == 2
    assert [(each.envelope.id, each.head) for each in fetched.arrivals["main"]] == [("abcd", head)]
    assert fetched.arrivals["mian"][0].head == head
    assert not remote.has(log)
    assert remote.fetch_ref(f"{prefix}/logs/host") == log
    assert remote.fetch() == fetched
    assert remote.refs[f"{prefix}/logs/host"] == log
    assert remote.default_branch() == "main"


def test_rubbish_under_for_is_read_and_can_be_deleted(origin, base):
    origin.git("tag", "-a", "-m", "tag", "v1", base)
    for name, oid in {"blob": f"{base}:a", "tag": "v1", os.fsdecode(b"caf\xe9"): base}.items():
        origin.git("update-ref", f"refs/sluice/for/main/{name}", oid)
    origin.commit(base, {}, "x" * 1_000_000, ref="refs/sluice/for/main/huge")
    remote = origin.peer()
    arrivals = remote.fetch().arrivals["main"]
    assert [bool(arrival.defect) for arrival in arrivals] == [True, False, False, True]
    assert len(msgspec.json.encode(arrivals)) < 4000
    assert isinstance(remote.delete({arrival.ref: arrival.pin for arrival in arrivals}), Won)
    assert remote.fetch().arrivals == {}


def test_a_branch_may_become_a_folder(origin, base):
    origin.git("branch", "foo", base)
    remote = origin.peer()
    origin.git("branch", "-m", "foo", "foo/bar#1")
    assert set(remote.fetch().branches) == {"main", "foo/bar#1"}


def test_an_unreachable_remote_is_named(tmp_path):
    with pytest.raises(Unreachable, match="nowhere"):
        GitRemote(str(tmp_path / "nowhere"), tmp_path / "peer").fetch()


def test_a_move_is_leased_and_only_goes_forward(origin, base, head):
    remote = origin.peer()
    assert remote.move("main", base, head) == Won(head)
    assert remote.move("main", base, child(remote, base)) == Lost()
    with pytest.raises(AssertionError):
        remote.move("main", head, base)
    assert origin.at("main") == head


def test_creating_and_deleting_are_leased(origin, base, head):
    remote, ref = origin.peer(), "refs/sluice/for/main/x"
    assert isinstance(remote.create({ref: base}), Won)
    assert remote.create({ref: head}) == remote.delete({ref: head}) == Lost()
    assert remote.delete({ref: base}) == remote.delete({ref: base}) == Won("")


def test_a_refusal_carries_the_remotes_words(origin, base, head):
    origin.hook("pre-receive", "echo frozen until Monday; exit 1")
    written = origin.peer().move("main", base, head)
    assert isinstance(written, Refused)
    assert "frozen until Monday" in written.words


def test_a_user_who_may_only_read_is_refused(origin, base, head):
    remote = origin.peer(access=Access([("remote.sluice-remote.receivepack", "echo read only >&2; false")]))
    written = remote.move("main", base, head)
    assert isinstance(written, Refused)
    assert "read only" in written.words


def test_a_lasting_lock_is_named(origin, base, head):
    (origin.path / "refs/heads/main.lock").touch()
    written = origin.peer().move("main", base, head)
    assert isinstance(written, Refused)
    assert "refs/heads/main.lock" in written.words


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_push_that_landed_before_the_line_was_cut_has_won(origin, base, head, overtaken):
    now = origin.commit(head, {"c": "c"}) if overtaken else head
    origin.hook("update", f"git update-ref refs/heads/main {now}; kill $PPID")
    assert origin.peer().move("main", base, head) == Won(head)


def test_a_push_cut_before_it_landed_is_unknown(origin, base, head):
    origin.hook("update", "kill $PPID")
    assert isinstance(origin.peer().move("main", base, head), Unknown)


def test_the_users_settings_do_not_reach_a_push(origin, base, head, tmp_path, monkeypatch):
    for name in ("pre-push", "reference-transaction"):
        hook = origin.hook(name, 'case "$GIT_DIR" in *peer*) exit 1; esac')
    with (tmp_path / "gitconfig").open("a") as config:
        config.write(f"[core]\nhooksPath = {hook.parent}\n[safe]\nbareRepository = explicit\n")
        config.write("[push]\ngpgSign = true\npushOption = x\nrecurseSubmodules = only\n")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    assert origin.peer().move("main", base, head) == Won(head)


def test_stale_locks_are_damage_that_a_repair_mends(origin, base):
    remote = origin.peer()
    (remote.directory / "refs/heads/main.lock").touch()
    tip = origin.main(base, {"c": "c"})
    with pytest.raises(Damaged):
        remote.fetch()
    remote.repair()
    assert remote.fetch().branches["main"] == tip


def test_a_pruned_candidate_is_formed_again(origin, base, head):
    remote, query = origin.peer(), Form(base, (Part(head),))
    formed, kept = remote.answer(query), child(remote, base)
    remote.keep("intent", frozenset({kept}))
    git(remote.directory, "gc", "-q", "--prune=now")
    assert (remote.has(formed.commit), remote.has(kept)) == (False, True)
    with pytest.raises(Damaged):
        remote.move("main", base, formed.commit)
    remote.repair()
    assert remote.answer(query) == formed
    assert remote.move("main", base, formed.commit) == Won(formed.commit)


@pytest.mark.parametrize("packed", [False, True])
def test_corruption_is_mended_and_kept_objects_survive(origin, base, packed):
    remote = origin.peer()
    if packed:
        git(remote.directory, "gc", "-q")
    kept, blob = child(remote, base), origin.at("main:.sluice.toml")
    remote.keep("intent", frozenset({kept}))
    (path,) = remote.directory.glob("objects/pack/*.pack" if packed else f"objects/{blob[:2]}/{blob[2:]}")
    path.chmod(0o644)
    with path.open("r+b") as file:
        file.seek(max(path.stat().st_size - 70, 0))
        file.write(bytes(50))
    with pytest.raises(Damaged):
        remote.answer(PolicyText(remote.answer(TreeOf(base))))
    remote.repair()
    remote.fetch()
    git(remote.directory, "gc", "-q", "--prune=now")
    assert remote.answer(PolicyText(remote.answer(TreeOf(kept)))) == b"policy"


def test_a_deleted_directory_is_made_again(origin, base):
    remote = origin.peer()
    shutil.rmtree(remote.directory)
    with pytest.raises(Damaged):
        remote.fetch()
    remote.repair()
    assert remote.fetch().branches == {"main": base}


def test_tidying_packs_what_is_loose_and_prunes_what_is_old(origin, base, monkeypatch):
    monkeypatch.setattr("sluiced.git.mirror.MAX_LOOSE_OBJECTS", 256)
    remote = origin.peer()
    assert not remote.tidy()
    blobs = [remote.objects.write_blob(b"%d" % number) for number in range(1000)]
    remote.keep("group", frozenset(blobs[:2]))
    remote.keep("group", frozenset(blobs[:1]))
    for path in remote.directory.glob("objects/??/*"):
        os.utime(path, (1, 1))
    assert remote.tidy()
    assert [blob for blob in blobs if remote.has(blob)] == blobs[:1]
    assert not remote.tidy()


def test_between_prunings_tidying_packs_only_what_is_new(origin, base, monkeypatch):
    monkeypatch.setattr("sluiced.git.mirror.MAX_LOOSE_OBJECTS", -1)
    remote = origin.peer()
    remote.keep("group", frozenset(remote.objects.write_blob(b"%d" % number) for number in range(50)))
    assert remote.tidy()
    packs, blob = set(remote.directory.glob("objects/pack/*.pack")), remote.objects.write_blob(b"unreferenced")
    assert not remote.tidy()
    assert packs < set(remote.directory.glob("objects/pack/*.pack"))
    assert remote.has(blob) and not list(remote.directory.glob("objects/??/*"))
    os.utime(remote.directory / "last-pruned", (1, 1))
    assert remote.tidy()


@pytest.mark.parametrize("options", [[], ["--depth=1"], ["--filter=blob:none"]])
def test_any_clone_can_lend_its_objects(origin, base, tmp_path, options):
    origin.main(base, {".sluice.toml": "newer"})
    origin.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", *options, f"file://{origin.path}", clone)
    git(clone, "commit", "--allow-empty", "-m", "mine")
    mine = git(clone, "rev-parse", "HEAD")
    remote = origin.peer(borrow=clone / ".git")
    assert remote.answer(Contains(mine, base))
    assert remote.answer(PolicyText(remote.answer(TreeOf(base)))) == b"policy"
    assert remote.create({"refs/sluice/for/main/x": mine}) == Won(mine)
