import shutil

import pytest

from tests.sluiced.places.bench import Project

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
LISTING = "find . -path ./.git -prune -o -print | sort; cat src/a; test -x src/a || echo plain"


@pytest.mark.parametrize(
    "mess",
    [
        "echo b > src/a; touch junk.o new; mkfifo src/pipe",
        "git init -q src; git init -q other",
        "mv src moved; ln -s moved src",
        "rm src/a; mkdir -p src/a/b; chmod 0 src/a/b src/a src",
        "cp -p src/a old; echo b > src/a; touch -r old src/a",
        "chmod +x src/a; rm -rf .git; ln -s src .git",
        'rm -rf "$PWD"',
    ],
)
def test_the_next_run_sees_none_of_the_last_ones_mess(host, mess):
    host.project.commit({"src/a": "a\n", ".gitignore": "*.o\n"})
    clean = host.passes(LISTING)
    host.passes(mess)
    assert host.passes(LISTING) == clean


def test_a_link_in_place_of_the_checkout_is_not_followed(host, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "kept").touch()
    host.passes(f'tree=$PWD; cd /; rm -rf "$tree"; ln -s {elsewhere} "$tree"')
    assert host.passes("cat README") == "app\n"
    assert [path.name for path in elsewhere.iterdir()] == ["kept"]


def test_a_check_can_install_a_hook_and_exclude_a_file(host):
    assert host.passes("touch .git/hooks/pre-commit a; echo a >> .git/info/exclude; git status --short") == ""


def test_only_what_changed_is_written(host):
    host.project.commit({"gone/a": "a", "changed": "1"})
    host.passes("true")
    written = (host.tree / "README").stat().st_ctime_ns
    host.project.commit({"gone/a": None, "changed": "2"})
    assert host.passes("cat changed; test ! -e gone") == "2"
    assert (host.tree / "README").stat().st_ctime_ns == written


def test_new_attributes_apply_to_old_files(host):
    host.passes("true")
    host.project.commit({".gitattributes": "README eol=crlf\n"})
    assert host.passes("cat README") == "app\r\n"


def test_attributes_cannot_call_the_hosts_filters(host, monkeypatch, tmp_path):
    (tmp_path / ".gitconfig").write_text("[filter.x]\nsmudge = echo filtered\n[core]\nautocrlf = true\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    host.project.commit({".gitattributes": "* filter=x\n"})
    assert host.passes("cat README") == "app\n"


def test_tags_are_seen_whether_loose_or_packed(host):
    assert host.passes("git tag") == ""
    host.project.git("tag", "releases/v1")
    host.project.commit({})
    assert host.passes("git tag") == "releases/v1\n"
    host.project.git("--git-dir", str(host.private), "pack-refs", "--all")
    assert not list((host.private / "refs/tags").iterdir())
    assert host.passes("git tag") == "releases/v1\n"


def test_a_missing_commit_blames_nobody(host):
    assert host.run("true", commit="1" * 40).verdict == "unjudged"


def test_a_damaged_index_is_mended(host):
    host.passes("true")
    [index] = host.tree.parent.glob("git/*/index")
    index.write_text("damaged")
    index.with_suffix(".lock").touch()
    assert host.passes("cat README") == "app\n"


def test_submodules_are_nested_cached_and_follow_the_commit(place, tmp_path):
    lib, inner = Project(tmp_path, "lib"), Project(tmp_path, "inner")
    lib.link("inner", "../inner.git", inner.head)
    old = place.project.link("vendor/lib", "../lib.git", lib.head)
    place.project.link("vendor/lib", "../lib.git", lib.commit({"README": "newer\n"}))
    script = "git status --short; cat vendor/lib/README vendor/lib/inner/README; touch vendor/lib/inner/junk"
    script += "; git ls-files --recurse-submodules | grep -q inner/README"
    assert place.passes(script) == "newer\ninner\n"
    shutil.rmtree(lib.remote)
    assert place.passes(script, commit=old, slot=1) == "lib\ninner\n"
    assert place.passes(script, commit=old) == "lib\ninner\n"
    assert place.passes("ls", commit=place.project.first) == "README\n"


def test_a_submodule_commit_that_was_never_pushed_blames_nobody(host, tmp_path):
    Project(tmp_path, "lib")
    host.project.link("lib", "../lib.git", "1" * 40)
    ended = host.run("true")
    assert ended.verdict == "unjudged" and "submodule lib" in ended.reason


@pytest.mark.parametrize(
    "url",
    ["{clone}", "file://{clone}", "../../clones/lib", "ext::touch {sprung}", "--upload-pack=touch {sprung}"],
)
def test_a_submodule_cannot_read_the_hosts_files_or_run_a_command(host, tmp_path, url):
    lib, sprung = Project(tmp_path, "lib"), tmp_path / "sprung"
    host.project.link("lib", url.format(clone=lib.clone, sprung=sprung), lib.head)
    ended = host.run("true")
    assert ended.verdict == "unjudged" and "neither a network URL" in ended.reason
    assert not sprung.exists()


def with_lfs(bench):
    bench.project.git("lfs", "install", "--local")
    bench.project.commit({".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "the content\n"})


@needs_lfs
def test_a_check_sees_what_lfs_holds(place):
    with_lfs(place)
    assert place.passes("git status --short; cat a.bin; echo spoilt >> a.bin") == "the content\n"
    shutil.rmtree(place.project.remote / "lfs")
    assert place.passes("cat a.bin") == "the content\n"


@needs_lfs
def test_missing_lfs_content_gives_no_result(host):
    with_lfs(host)
    shutil.rmtree(host.project.remote / "lfs")
    ended = host.run("true")
    assert ended.verdict == "unjudged" and "LFS" in ended.reason


@needs_lfs
def test_a_host_without_git_lfs_gives_no_result_until_it_has_it(host, monkeypatch):
    with_lfs(host)
    with monkeypatch.context() as patch:
        patch.setattr("sluiced.places.checkout.lfs.is_installed", lambda: False)
        ended = host.run("true")
    assert ended.verdict == "unjudged" and "git-lfs is not installed" in ended.reason
    assert host.passes("cat a.bin") == "the content\n"
