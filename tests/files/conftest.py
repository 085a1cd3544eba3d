import pytest

from files_world import World
from tuppence.tools.builtin.shell.sandbox import sandbox_problem


@pytest.fixture
async def world(rig, sim):
    if problem := sandbox_problem():
        pytest.skip(problem)
    return World(rig, sim)
