"""A task's likely cost, from what this user's similar tasks cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Usage
from tuppence.core.journal.events import Planned, Routed
from tuppence.core.journal.ladder import Rung
from tuppence.core.money import to_nanousd, to_usd
from tuppence.core.text import count
from tuppence.core.views import Budget
from tuppence.features.routing.ladder.limits import room_for_ladder
from tuppence.features.routing.ladder.plan import expected_nanousd
from tuppence.features.routing.ladder.priors import guessed_nanousd
from tuppence.gateway.bounds import BYTES_PER_TOKEN, typical_cost
from tuppence.quotes.views import PastTask, Quote, QuotedRung

COVERAGE = Fraction(9, 10)


@dataclass(frozen=True, slots=True)
class QuotedTask:
    """The task that is quoted for."""

    plan: Planned
    route: Routed
    profile: str | None
    request_bytes: int
    waits_for_budget: bool
    image_tokens: int = 0


@dataclass(frozen=True, slots=True, order=True)
class Cost:
    nanousd: int
    cut_off: bool = False
    """A limit ended it, so the whole would have cost more."""


def quote(
    task: QuotedTask, history: Sequence[PastTask], budget: Budget, settings: Settings, utc: datetime
) -> Quote:
    model = settings.models[task.route.models[0]]
    most, limit_note = _ceiling(task, budget)
    similar, history_note = _similar(task, history, model, settings)
    costs = [_as_if_now(past, task, model, settings, utc) for past in similar]
    tokens = task.request_bytes // BYTES_PER_TOKEN + task.image_tokens
    guess = guessed_nanousd(model, tokens, task.plan, settings, utc)
    expected = mean_cost(costs, most) if costs else min(guess, most)
    if (
        task.route.ladder[1:]
        and sum(past.model == model.name for past in similar) < settings.config.quotes.min_tasks
    ):
        expected = min(round(expected_nanousd(task.route.ladder)), most)
    high = high_cost(costs, most) if len(costs) >= settings.config.quotes.min_tasks else most
    runs_out = expected == most and not model.price.is_free
    short = "It is likely to run out of money before it is done." if runs_out else ""
    return Quote(
        tier=task.route.tier,
        model=model.name,
        expected_usd=to_usd(expected),
        # Where a few tasks cost far more than the rest, the mean is above the ninth decile.
        high_usd=to_usd(max(high, expected)),
        max_usd=to_usd(most),
        kind=task.plan.kind,
        reason=f"{task.plan.reason}; {task.route.reason}",
        similar_tasks=len(similar),
        note=" ".join(filter(None, (history_note, limit_note, short))) or None,
        ladder=[*map(_quoted, task.route.ladder)],
    )


def _quoted(rung: Rung) -> QuotedRung:
    same = {name: getattr(rung, name) for name in ("model", "effort", "tier", "chance", "outcomes")}
    return QuotedRung(**same, expected_usd=to_usd(rung.cost_nanousd))


def mean_cost(costs: Sequence[Cost], most_nanousd: int) -> int:
    return round(sum(share * nanousd for nanousd, share in _distribution(costs, most_nanousd)))


def high_cost(costs: Sequence[Cost], most_nanousd: int) -> int:
    """Conformal: the new task is ranked among the others as if it cost the most, so a short history errs high."""
    covered = Fraction()
    for nanousd, share in _distribution([*costs, Cost(most_nanousd)], most_nanousd):
        if (covered := covered + share) >= COVERAGE:
            return nanousd
    return most_nanousd


def _distribution(costs: Sequence[Cost], most_nanousd: int) -> list[tuple[int, Fraction]]:
    """Kaplan and Meier's estimate: a task that was cut off hands its share to those that cost more."""
    shares, left = [], Fraction(1)
    for rank, cost in enumerate(sorted(costs)):
        if not cost.cut_off:
            shares.append((min(cost.nanousd, most_nanousd), share := left / (len(costs) - rank)))
            left -= share
    return [*shares, (most_nanousd, left)]


def _ceiling(task: QuotedTask, budget: Budget) -> tuple[int, str]:
    own = room_for_ladder(task.plan, task.route) or task.plan
    limits = [(own.ceiling_nanousd or own.budget_nanousd, "")]
    if not task.waits_for_budget:
        # Holds are not taken off, since they may be released.
        for name, period in (("today's", budget), ("the month's", budget.month)):
            left = max(to_nanousd(period.cap_usd - period.spent_usd), 0)
            limits.append((left, f"The maximum is what is left of {name} cap."))
    return min(limits, key=lambda limit: limit[0])


def _similar(
    task: QuotedTask, history: Sequence[PastTask], model: Model, settings: Settings
) -> tuple[list[PastTask], str]:
    """The narrowest group that is large enough, and what a person should know of it."""
    needed = settings.config.quotes.min_tasks
    same_model = [past for past in history if past.model == model.name]
    same_profile = [past for past in same_model if past.profile == task.profile]
    if len(same_profile) >= needed:
        return same_profile, ""
    if len(same_model) >= needed:
        return same_model, "Too few tasks had this profile, so those of others are counted too."
    paid = {name for name, other in settings.models.items() if not other.price.is_free}
    repriced = [past for past in history if past.model in paid] if model.name in paid else same_model
    if len(repriced) >= needed:
        note = "Too few tasks began on this model, so those of others are counted too, at its prices."
        return repriced, note
    basis = "rests on few" if repriced else "is a guess from the model's prices"
    return repriced, (
        f"There is too little history ({count(len(repriced), 'similar task')}, where {needed} are needed):"
        f" the expected cost {basis}, and the high figure is the maximum."
    )


def _as_if_now(past: PastTask, task: QuotedTask, model: Model, settings: Settings, utc: datetime) -> Cost:
    """What a past task would have cost on this model, had its request been as long as this one."""
    nanousd = past.cost_nanousd
    if past.model != model.name:
        nanousd = nanousd * typical_cost(model, utc) // max(typical_cost(settings.models[past.model], utc), 1)
    before, now = (
        _reading_nanousd(size // BYTES_PER_TOKEN, past.steps, model, utc)
        for size in (past.request_bytes, task.request_bytes)
    )
    # The size of a request is an estimate, so taking it off must not leave less than the new one's reading.
    adjusted = max(nanousd - before + now, min(now, nanousd))
    out_of_steps = past.status == "stopped" and past.max_steps <= past.steps < task.plan.max_steps
    return Cost(adjusted, past.status == "out_of_budget" or out_of_steps)


def _reading_nanousd(tokens: int, steps: int, model: Model, utc: datetime) -> int:
    """The cost of reading a request: in full at the first step, and then from the cache."""
    rates = model.price.rates(tokens, utc)
    return rates.cost_nanousd(Usage(input=tokens, cache_read=tokens * (steps - 1)))
