"""Keeping enough of the day's money for the work that usually comes later."""

from collections.abc import Mapping, Sequence
from statistics import median_low

from tuppence.config.schema import Config
from tuppence.core.money import show_nanousd


def later_demand(days: Sequence[Mapping[int, int]], second_of_day: float, config: Config) -> int:
    """The median, so that one busy evening holds nothing back."""
    if len(days) < config.router.pacing.min_days:
        return 0
    return median_low(sum(need for at, need in day.items() if at > second_of_day) for day in days)


def hold_back(expected_nanousd: int, later_nanousd: int, day_used: float, config: Config) -> str | None:
    """Why a task that is expected to cost this much should make do with the budget tier."""
    left = left_today(day_used, config)
    if not later_nanousd or left - expected_nanousd >= later_nanousd:
        return None
    return (
        f"the rest of your day usually needs {show_nanousd(later_nanousd)} and {show_nanousd(left)} is left,"
        " so it is paced on a cheaper tier"
    )


def left_today(day_used: float, config: Config) -> int:
    return max(0, round(config.budget.caps.daily_nanousd * (1 - day_used)))
