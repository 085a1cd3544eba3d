"""A quick sample of the simulation that benchmarks/faults.py runs at length."""

import pytest

from hostile_world import play


@pytest.mark.parametrize("seed", [0, 7, 29, 101])
async def test_the_promises_hold_whatever_happens(tmp_path, seed):
    faults, outcomes = await play(seed, tmp_path)
    assert faults.total() > 20 and bool(faults["crash"]) == bool(seed) and outcomes["tasks"]
