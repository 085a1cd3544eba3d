"""A schedule's budget, and what it is likely to cost in a month."""

from dataclasses import dataclass

from tuppence.core.holds import Caps
from tuppence.core.money import show_nanousd, to_nanousd
from tuppence.core.text import count
from tuppence.schedules.config import ScheduleConfig
from tuppence.store.keys import DAYS_IN_MONTH

DAY_SHARE, MONTH_SHARE = 0.5, 0.25
"""Of the caps, for a schedule that names no budget, so that one which runs wild leaves money for other work."""


@dataclass(frozen=True, slots=True)
class MonthlyCost:
    nanousd: int
    is_estimate: bool
    note: str


def limits_nanousd(definition: ScheduleConfig, caps: Caps) -> tuple[int, int]:
    """A day's, and a month's."""
    one_run = to_nanousd((definition.task and definition.task.budget_usd) or 0)
    daily = max(int(caps.daily_nanousd * DAY_SHARE), one_run)
    if definition.daily_usd is not None:
        daily = to_nanousd(definition.daily_usd)
    monthly = max(int(caps.monthly_nanousd * MONTH_SHARE), one_run)
    return daily, monthly if definition.monthly_usd is None else to_nanousd(definition.monthly_usd)


def monthly_cost(
    definition: ScheduleConfig,
    caps: Caps,
    run_nanousd: int,
    check_nanousd: int,
    measured_runs: int = 0,
    changes_a_month: float = 0,
) -> MonthlyCost:
    """`run_nanousd` is the mean of `measured_runs`, or with none a quote."""
    if definition.task is None:
        return MonthlyCost(0, False, "A reminder uses no model.")
    times = definition.timing.times_a_month
    runs = min(times, changes_a_month) if definition.watch else times
    basis = f"the mean of its last {count(measured_runs, 'run')}" if measured_runs else "by a quote"
    each = f"about {show_nanousd(run_nanousd)} ({basis})"
    if definition.watch:
        note = f"{_times(times, 'check')} at {show_nanousd(check_nanousd)}, and {each} for each change"
        note += f", of which {round(runs):,} are expected." if runs else ", of which none is counted yet."
    else:
        note = f"{_times(times, 'run')} at {each}."
    nanousd, (daily, monthly) = (
        round(times * check_nanousd + runs * run_nanousd),
        limits_nanousd(definition, caps),
    )
    most = min(monthly, daily * DAYS_IN_MONTH)
    if nanousd > most:
        note += f" That is {show_nanousd(nanousd)}, so its budget would run out."
    return MonthlyCost(min(nanousd, most), True, note)


def _times(times: float, noun: str) -> str:
    return count(round(times), noun) if times >= 1 else f"{times:.2f} {noun}s"
