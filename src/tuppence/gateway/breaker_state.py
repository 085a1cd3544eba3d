"""A circuit breaker's transitions, as pure functions of its state and the time."""

from dataclasses import replace

from tuppence.core.controls import Breaker
from tuppence.gateway.config import BreakersConfig


def after_failure(
    breaker: Breaker, holder: str, started_at: float, cause: str, now: float, config: BreakersConfig
) -> Breaker:
    """A call that was under way before the last failure met the same fault, and does not count again."""
    if started_at < breaker.last_failure_at:
        return breaker
    failed = Breaker(breaker.failures + 1, now, cause, for_all=breaker.for_all)
    if breaker.open_until is None:
        if failed.failures < config.failures:
            return failed
        # The call that opens it may still use up its own retries.
        return replace(failed, open_until=now + config.open_s, holder=holder, held_until=now + config.open_s)
    if now < breaker.open_until:
        return replace(breaker, failures=failed.failures, last_failure_at=now, cause=cause)
    return replace(failed, open_until=now + config.open_s)


def after_success(breaker: Breaker, started_at: float) -> Breaker:
    """Close it, unless the call began before the last failure of an open breaker."""
    return breaker if breaker.open_until is not None and started_at < breaker.last_failure_at else Breaker()


def after_nothing(breaker: Breaker, holder: str) -> Breaker:
    """The probe was not sent, or showed nothing, so another may be."""
    return replace(breaker, holder=None, held_until=0) if breaker.holder == holder else breaker


def with_probe(breaker: Breaker, holder: str, lease_s: float, now: float) -> Breaker:
    if breaker.open_until is not None and now >= breaker.open_until and now >= breaker.held_until:
        return replace(breaker, holder=holder, held_until=now + lease_s)
    return breaker


def lets_through(breaker: Breaker, holder: str, now: float) -> bool:
    return breaker.open_until is None or (breaker.holder == holder and now < breaker.held_until)
