"""Where the forge's token is kept, and reading it again."""

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sluice_core.policy.table import Table
from sluiced.config.forge import read_forge, with_new_token


def forge(base, **settings):
    return read_forge(Table({"forge": settings}), "https://github.com/team/shop.git", base)


@pytest.mark.parametrize(
    ("given", "name", "step"),
    [
        ("hush", "the config's forge.token", "SIGHUP"),
        ({"env": "FORGE_TOKEN"}, "$FORGE_TOKEN", "restart sluiced"),
        ({"credential": "forge"}, "the credential forge", "LoadCredential"),
        ({"file": "forge"}, "/forge", "no restart"),
    ],
)
def test_it_is_named_by_its_place(tmp_path, monkeypatch, given, name, step):
    monkeypatch.setenv("FORGE_TOKEN", "hush")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "forge").write_text("hush")
    config = forge(tmp_path, token=given)
    assert config.source.name.endswith(name) and step in config.source.hint and "hush" not in config.source.name
    assert with_new_token(config) is None


def test_only_a_token_takes_the_place_of_a_token(tmp_path):
    (file := tmp_path / "token").write_text("old")
    config = forge(tmp_path, token={"file": "token"})
    for text in (b"old\n", b"", b"two words", b"\xff"):
        file.write_bytes(text)
        assert with_new_token(config) is None
    file.unlink()
    assert with_new_token(config) is None
    file.write_text("new\n")
    assert with_new_token(config).token == "new"


def test_an_apps_key_is_taken_once_it_is_whole(tmp_path):
    keys = (rsa.generate_private_key(65537, 1024) for _ in range(2))
    old, new = (key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode() for key in keys)
    (file := tmp_path / "app.pem").write_text(old)
    config = forge(tmp_path, app_id=1, private_key={"file": "app.pem"})
    file.write_text(new[:100])
    assert with_new_token(config) is None
    file.write_text(new)
    assert with_new_token(config).private_key == new.strip()
