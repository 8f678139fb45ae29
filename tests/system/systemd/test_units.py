"""The shipped files, as systemd's own tools and `sluiced` read them."""

import re
import shutil
import subprocess

import pytest

from tests.support.project import PROJECT

SHIPPED = PROJECT / "systemd"
SINCE_254 = ("RestartSteps", "RestartMaxDelaySec")


def run(program, *args, env=None):
    path = shutil.which(program) or pytest.skip(f"no {program}")
    done = subprocess.run([path, *args], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize(("manager", "unit"), [("--system", "sluiced.service"), ("--user", "user/sluiced.service")])
def test_systemd_has_no_complaint(manager, unit, tmp_path):
    env = {"XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path)}
    said = run("systemd-analyze", manager, "verify", SHIPPED / unit, env=env).splitlines()
    # It exits 0 for a misspelt key or value, so its words count too.
    assert [line for line in said if "sluiced" in line and not any(f"'{key}'" in line for key in SINCE_254)] == []


def test_the_unit_is_no_more_exposed_than_the_docs_say():
    said = run("systemd-analyze", "security", "--offline=true", SHIPPED / "sluiced.service")
    documented = re.search(r"exposure of (\d\.\d)", (PROJECT / "docs/deployment.md").read_text())[1]
    assert float(re.search(r"Overall exposure level.*: (\d+\.\d)", said)[1]) <= float(documented)


def test_sysusers_makes_a_user_who_may_use_docker(tmp_path):
    (tmp_path / "etc").mkdir()
    said = run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", SHIPPED / "sluice.sysusers")
    assert re.search("Creating user '?sluice", said) and re.search("Creating group '?docker", said)


@pytest.mark.parametrize("uncommented", [False, True])
def test_the_example_config_is_valid(world, uncommented):
    text = (SHIPPED / "sluiced.toml").read_text()
    (world.root / "sluiced.toml").write_text(re.sub(r"(?m)^#(?=\w)", "", text) if uncommented else text)
    (world.root / "sluice_pip-index").write_text("https://pypi.example.com\n")
    env = {"CREDENTIALS_DIRECTORY": str(world.root)}
    said = world.run("sluiced", "--config", "sluiced.toml", "--check-config", env=env).stdout
    assert "git.example.com" in said and ("build-1" in said) == uncommented
