"""The text of the hooks, which anyone on the machine can read."""

from sluiced.hooks import scripts
from sluiced.hooks.settings import Setup


def test_no_hook_has_the_password_of_its_remote():
    setup = Setup(False, ["ready/*"], "main", [], "refs/sluice", remote="https://me:hunter2@git.invalid/shop")
    for text in (scripts.script(setup, name) for name in scripts.names(setup)):
        assert "https://me@git.invalid/shop" in text and "hunter2" not in text
