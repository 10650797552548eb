import pytest

from hermes_builtins.tools.mcp import offering


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine even a sound server can miss the first turn."""
    monkeypatch.setattr(offering, "WAIT_SECONDS", 60)
