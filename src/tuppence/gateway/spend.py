"""Spending money: a hold, one attempt, then its settlement. Nothing else asks the ledger for money."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol, TypeVar

from tuppence.config.schema import Config
from tuppence.core.holds import Doubted, Granted, HoldRequest, Refused, Settlement
from tuppence.core.prices import PICO_PER_NANO
from tuppence.tools.base import Tool, ToolOutcome

T = TypeVar("T")


class Overridden(Exception):
    """The overrides or the record of writes changed after the next call was planned, so it must be planned again."""


class Payer(Protocol):
    """A running task, or a request at a compatible endpoint."""

    config: Config

    def new_attempt_id(self) -> str: ...

    async def hold(self, request: HoldRequest) -> Granted | Refused | Doubted: ...

    def settle(self, settlement: Settlement) -> None:
        """Queue a settlement, which goes to the ledger with the next commit."""

    async def wait_for(self, request: Coroutine[Any, Any, T], is_paid: bool) -> T:
        """If the payer is cancelled, a paid request is left to end, since only its end says what it cost."""


async def spend(
    payer: Payer,
    worst: HoldRequest,
    attempt: Callable[[Granted], Awaitable[T]],
    charge: Callable[[T | None, Granted], Settlement],
) -> T | Refused | Doubted:
    """`charge` is given None for an attempt that was cut short."""
    hold = await payer.hold(worst)
    if not isinstance(hold, Granted):
        return hold

    async def settled() -> T:
        outcome = None
        try:
            return (outcome := await attempt(hold))
        finally:
            payer.settle(charge(outcome, hold))

    # A tool's call deals with cancellation itself, since a write that has begun must end.
    return await (settled() if worst.role == "tool" else payer.wait_for(settled(), hold.nanousd > 0))


async def call_priced_tool(
    payer: Payer, tool: Tool, call: Callable[[], Awaitable[ToolOutcome]]
) -> ToolOutcome | Refused:
    attempt_id, name, cost = payer.new_attempt_id(), tool.spec.name, tool.cost_nanousd

    def charge(outcome: ToolOutcome | None, _: Granted) -> Settlement:
        if outcome and outcome.status in ("ok", "error"):
            return Settlement(attempt_id, "settled", cost)
        did_nothing = outcome and outcome.status in ("not_run", "needs_approval")
        return Settlement(attempt_id, "released" if did_nothing else "presumed")

    worst = HoldRequest(attempt_id, "tool", name, cost * PICO_PER_NANO, basis=name)
    outcome = await spend(payer, worst, lambda _: call(), charge)
    assert not isinstance(outcome, Doubted)
    return outcome
