import os

import pytest

from rig import Rig
from tuppence.testing import SimulatedProvider

AMBIENT = ("_API_KEY", "_BASE_URL", "_AUTH_TOKEN")


def pytest_configure():
    """No test may reach a live provider, a running cluster or the developer's own home."""
    for name in list(os.environ):
        if name.endswith(AMBIENT) or name.startswith(("TUPPENCE_", "RAY_")):
            del os.environ[name]


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TUPPENCE_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def sim():
    with SimulatedProvider() as provider:
        yield provider


@pytest.fixture
async def rig(tmp_path, sim):
    rig = Rig(tmp_path, sim)
    yield rig
    await rig.stop()
    rig.worker.close()
    assert [request.rejected for request in sim.requests if request.rejected] == []
