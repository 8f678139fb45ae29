import pytest

from tests.support.scaffold import FleetCommand


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    """The command, with directories of its own, which calls made in this process use too."""
    command = FleetCommand(tmp_path / "fleet-home")
    for key, value in command.env.items():
        if key.startswith(("XDG_", "SLUICE_")):
            monkeypatch.setenv(key, value)
    return command
