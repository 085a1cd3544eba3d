"""Breakers, degradation, retries, deferral and the retry semaphore, as tables."""

import asyncio
from types import SimpleNamespace

import pytest

from tuppence.config.loader import default_config
from tuppence.core.calls import Failure
from tuppence.core.controls import Breaker, Health, Level, ToolCallRecord
from tuppence.features.degradation.config import DegradationConfig
from tuppence.features.degradation.policy import pause
from tuppence.gateway import breaker_state, retry, tool_health
from tuppence.gateway.config import BreakersConfig, DeferralConfig, RetriesConfig
from tuppence.gateway.retry_semaphore import LeaseRequest, RetrySemaphoreService
from tuppence.task.limits import defer
from tuppence.tools.base import ToolOutcome

SHIPPED = default_config()
BREAKERS = BreakersConfig(**SHIPPED["breakers"])
DEFERRAL = DeferralConfig(**SHIPPED["deferral"])
DEGRADATION = DegradationConfig(**SHIPPED["degradation"])
RETRIES = RetriesConfig(**SHIPPED["retries"])


def failed(*spans, breaker=Breaker()):  # noqa: B008
    for started_at, ended_at in spans:
        breaker = breaker_state.after_failure(breaker, "opener", started_at, "500", ended_at, BREAKERS)
    return breaker


OPEN = failed((0, 1), (2, 3), (4, 5))


@pytest.mark.parametrize(
    ("spans", "failures", "open_until"),
    [
        ([(0, 1), (2, 3)], 2, None),
        ([(0, 1), (2, 3), (4, 5)], 3, 305),
        ([(0, 1), (0, 2), (0.5, 3)], 1, None),
        ([(0, 1), (2, 3), (4, 5), (6, 7)], 4, 305),
        ([(0, 1), (2, 3), (4, 5), (305, 306)], 4, 606),
    ],
)
def test_failures_in_a_row_open_a_breaker_and_concurrent_ones_count_once(spans, failures, open_until):
    breaker = failed(*spans)
    assert (breaker.failures, breaker.open_until) == (failures, open_until)


@pytest.mark.parametrize(
    ("before", "started_at", "after"),
    [(failed((0, 1)), 0, Breaker()), (OPEN, 4, OPEN), (OPEN, 305, Breaker())],
)
def test_a_success_closes_a_breaker_unless_it_is_older_than_the_opening(before, started_at, after):
    assert breaker_state.after_success(before, started_at) == after


@pytest.mark.parametrize(
    ("claims", "passes"),
    [({"a": 304}, ""), ({"a": 305}, "a"), ({"a": 305, "b": 314}, "a"), ({"a": 305, "b": 315}, "b")],
)
def test_one_probe_passes_until_its_lease_ends(claims, passes):
    breaker = OPEN
    for holder, now in claims.items():
        breaker = breaker_state.with_probe(breaker, holder, 10, now)
    assert "".join(holder for holder in "ab" if breaker_state.lets_through(breaker, holder, now)) == passes


def test_only_its_holder_can_give_a_probe_back():
    probed = breaker_state.with_probe(OPEN, "a", 10, 305)
    assert breaker_state.after_nothing(probed, "b") == probed
    assert breaker_state.with_probe(breaker_state.after_nothing(probed, "a"), "b", 10, 306).holder == "b"


def window(outcomes):
    calls = ()
    for number, has_failed in enumerate(outcomes):
        calls = tool_health.with_call(calls, ToolCallRecord(str(number), "look", 0, has_failed), DEGRADATION)
    return calls


@pytest.mark.parametrize(
    ("errors", "good", "level"),
    [
        *((9, 0, "full"), (10, 0, "paused"), (5, 15, "full"), (6, 14, "cautious"), (3, 7, "cautious")),
        *((10, 10, "cautious"), (11, 9, "supervised"), (15, 5, "supervised"), (16, 4, "paused")),
        (30, 15, "full"),
    ],
)
def test_the_level_follows_the_last_twenty_calls(errors, good, level):
    assert tool_health.level_of(window([True] * errors + [False] * good), DEGRADATION).name == level


def test_a_quiet_hour_forgets_the_errors_and_a_repeated_report_counts_once():
    calls = window([True] * 10)
    health = Health(levels={"p": tool_health.level_of(calls, DEGRADATION)})
    assert [health.level("p", now).name for now in (3599, 3600)] == ["paused", "full"]
    late = ToolCallRecord("late", "look", 3600, True)
    assert tool_health.with_call(calls, late, DEGRADATION) == (late,)
    assert tool_health.with_call(calls, calls[3], DEGRADATION) == calls


@pytest.mark.parametrize(
    ("level", "status"), [("cautious", None), ("supervised", None), ("paused", "deferred")]
)
def test_only_a_pause_holds_a_task_up(level, status):
    halt = pause(SimpleNamespace(level=Level(level)))
    assert (halt and halt.status) == status


@pytest.mark.parametrize(
    ("retries", "asked_s", "jitter", "wait_s"),
    [(0, None, 0, 0), (0, None, 0.5, 0.5), (3, None, 0.5, 4), (9999, None, 0.5, 15), (0, 45, 0.5, 45.5)],
)
def test_back_off_doubles_to_its_limit_and_honours_retry_after(retries, asked_s, jitter, wait_s):
    assert retry.back_off_s(retries, asked_s, RETRIES, jitter) == wait_s


@pytest.mark.parametrize(
    ("cause", "asked_s", "has_backup", "is_free", "retries"),
    [
        *((cause, None, True, False, 3) for cause in ("busy", "unreachable", "malformed")),
        *((cause, None, False, False, 0) for cause in (*retry.HOPELESS, "barred", "repetition")),
        *(("timeout", None, True, False, 0), ("timeout", None, False, False, 3)),
        *(("busy", None, True, True, 0), ("busy", None, False, True, 3)),
        *(("busy", 11, True, False, 0), ("busy", 60, False, False, 3), ("busy", 61, False, False, 0)),
    ],
)
def test_a_model_is_retried_by_cause(cause, asked_s, has_backup, is_free, retries):
    failure = Failure(cause, "", retry_after_s=asked_s)
    assert sum(retry.may_retry_model(failure, n, has_backup, is_free, RETRIES) for n in range(9)) == retries


@pytest.mark.parametrize(
    ("effect", "idempotent", "retries"),
    [("read", False, [0, 0, 3, 3, 3]), ("write", True, [0, 0, 1, 1, 1]), ("write", False, [0, 0, 0, 0, 1])],
)
def test_a_write_is_retried_only_when_that_is_safe(effect, idempotent, retries):
    tool = SimpleNamespace(effect=effect, idempotent=idempotent, cost_nanousd=0)
    assert [
        sum(retry.may_retry_tool(tool, ToolOutcome("", status), n, RETRIES, 1) for n in range(9))
        for status in ("ok", "error", "broken", "unknown", "not_run")
    ] == retries


@pytest.mark.parametrize(
    ("outage", "soonest_s", "expected"),
    [
        (None, 0, ("deferred", 107.5, 21700)),
        ((20, 9000), 0, ("deferred", 250, 9000)),
        ((1, 9000), 600, ("deferred", 700, 9000)),
        ((1, 105), 600, ("deferred", 105, 105)),
        ((1, 100), 0, ("failed", None, None)),
    ],
)
def test_deferral_lengthens_until_its_deadline(outage, soonest_s, expected):
    halt = defer("down", outage, soonest_s, 100, DEFERRAL, 0)
    assert (halt.status, halt.wake_at, halt.deadline) == expected


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000, time=lambda: clock.now, monotonic_ns=lambda: clock.now)
    monkeypatch.setattr("tuppence.gateway.retry_semaphore.time", clock)
    return clock


@pytest.mark.parametrize("gate", [None, "model"])
@pytest.mark.parametrize(("renewed", "granted"), [(False, True), (True, False)])
async def test_a_lease_or_a_probe_lasts_only_while_its_loop_is_heard_from(clock, gate, renewed, granted):
    semaphore = RetrySemaphoreService(RETRIES.model_copy(update={"max_in_flight": 1}), jitter=lambda: 0)
    await semaphore.refused("earlier", "model", clock.now, None)
    assert (await semaphore.acquire(LeaseRequest("first", "one", gate, gate is None, 0))).granted
    clock.now += RETRIES.lease_s - 1
    if renewed:
        await semaphore.watch("one", -1)
    clock.now += 2
    waiting = asyncio.create_task(semaphore.acquire(LeaseRequest("second", "two", gate, gate is None, 60)))
    await asyncio.sleep(0)
    assert waiting.done() == granted
    await semaphore.release("first", accepted=False)
    assert (await waiting).granted


@pytest.mark.parametrize(("asked_s", "granted"), [(None, True), (30, False)])
async def test_a_call_that_will_not_wait_may_still_be_the_probe(asked_s, granted):
    semaphore = RetrySemaphoreService(RETRIES, jitter=lambda: 0)
    await semaphore.refused("earlier", "model", 0, asked_s)
    assert (await semaphore.acquire(LeaseRequest("helper", "one", "model", False, 0))).granted == granted
    assert (await semaphore.release("helper", accepted=True)).closed == (set() if granted else {"model"})
