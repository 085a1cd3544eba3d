import time

import pytest

from tuppence.features.deadline import courier, wave_run
from tuppence.supervisor import dispatcher


class Clock:
    """Moves the time of Tuppence and of the simulated provider together."""

    def __init__(self):
        self._true, self.offset_s = time.time, 0.0

    def __call__(self):
        return self._true() + self.offset_s

    def set(self, at):
        self.offset_s += at - self()


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "time", clock := Clock())
    return clock


@pytest.fixture
def sim(clock):
    from tuppence.testing import SimulatedProvider

    with SimulatedProvider(lambda request: f"Re: {request.user_texts[0][:6]}", clock=clock) as provider:
        yield provider


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(dispatcher, "WAKE_EVERY_S", 0.01)
    for name, seconds in {"TICK_S": 0.01, "QUIET_S": 0, "FIRST_PAUSE_S": 0.01}.items():
        monkeypatch.setattr(courier, name, seconds)
    for name, seconds in {
        "FIRST_POLL_S": 0.01,
        "MAX_POLL_S": 0.02,
        "SEEK_S": 0.1,
        "SEEK_AFTER_ERROR_S": 0.05,
    }.items():
        monkeypatch.setattr(wave_run, name, seconds)
