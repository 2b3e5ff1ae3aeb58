import pytest


@pytest.fixture
def empty_machine(monkeypatch, tmp_path):
    """Call it after the server has started."""

    def move(name):
        monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / name))
        monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)

    return move
