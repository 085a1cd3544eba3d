import pytest

from timed_rig import TimedRig


@pytest.fixture
def timed(rig, monkeypatch):
    return TimedRig(rig, monkeypatch)
