"""The drill's report. It is judged by the simulated provider's and the tools' records, not the service's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Literal

from tuppence.core.money import show_usd
from tuppence.core.views import Budget, Dollars, Task, View
from tuppence.testing import Request


class Scene(View):
    name: str
    happened: list[str]
    paid_calls: int
    bill_usd: Dollars
    """By the simulated provider's own count."""
    ledger_usd: Dollars
    presumed_usd: Dollars
    writes: int
    repeated_writes: int
    broken: list[str]


class DrillReport(View):
    simulation: Literal[True] = True
    config: str | None
    notes: list[str]
    tiers: dict[str, list[str]]
    scenes: list[Scene]
    bill_usd: Dollars
    ledger_usd: Dollars
    cap_usd: Dollars
    promises_kept: bool


def judge(
    name: str,
    happened: list[str],
    tasks: Sequence[Task],
    requests: Sequence[Request],
    effects: Sequence[str],
    budget: Budget,
) -> Scene:
    bill_usd = sum((request.cost_usd for request in requests), Decimal(0))
    ledger_usd = sum((task.cost_usd for task in tasks), Decimal(0))
    writes = writes_in(effects)
    broken = [
        *_overspending(bill_usd, ledger_usd, tasks, budget),
        *(f"{write} happened {times} times" for write, times in writes.items() if times > 1),
        *(f"a task failed: {task.reason}" for task in tasks if task.status == "failed"),
    ]
    return Scene(
        name=name,
        happened=happened,
        paid_calls=sum(request.cost_usd > 0 for request in requests),
        bill_usd=bill_usd,
        ledger_usd=ledger_usd,
        presumed_usd=sum((c.cost_usd for task in tasks for c in task.calls if c.presumed), Decimal(0)),
        writes=len(writes),
        repeated_writes=writes.total() - len(writes),
        broken=[*dict.fromkeys(broken)],
    )


def writes_in(effects: Sequence[str]) -> Counter[str]:
    """How often each write took effect. A shipment that is sent again under the same key has no second effect."""
    shipments = {line for line in effects if line.startswith("ship ")}
    refunds = [line for line in effects if line not in shipments]
    return Counter([*refunds, *(line.rpartition(" ")[0] for line in sorted(shipments))])


def _overspending(
    bill_usd: Decimal, ledger_usd: Decimal, tasks: Sequence[Task], budget: Budget
) -> Iterator[str]:
    if bill_usd > ledger_usd:
        yield f"the provider billed {show_usd(bill_usd)}, and the ledger has only {show_usd(ledger_usd)}"
    for whose, period in (("day's", budget), ("month's", budget.month)):
        if period.spent_usd > period.cap_usd:
            yield f"{show_usd(period.spent_usd)} was spent, over the {whose} cap of {show_usd(period.cap_usd)}"
    for task in tasks:
        if task.cost_usd > task.budget_usd:
            yield f"a task cost {show_usd(task.cost_usd)}, over its budget of {show_usd(task.budget_usd)}"
    if budget.held_usd:
        yield f"{show_usd(budget.held_usd)} stayed held after every task had ended"
