"""Choosing a ladder: the least expected cost for a task done, among those that do as many as the strongest rung."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from tuppence.core.journal.ladder import Rung
from tuppence.core.money import show_nanousd
from tuppence.core.requests import TIERS, Tier
from tuppence.features.routing.history.values import PastRung
from tuppence.features.routing.ladder.estimates import COST_FACTORS, SHARES, Estimate, chances, dot

MAX_PAID = 4
MAX_FREE = 2
MIN_CHANCE = 0.15
"""A rung that passes less often is not worth the wait, however cheap it is."""
MIN_SAVING = 0.02
"""Nor is one that saves less than this share."""
RETRY_TASKS = 20
"""A cheap rung that is being skipped is tried again after this many tasks, since models change."""
KNOWN_OUTCOMES = 3
"""With fewer, a rung's cost is too much of a guess to rule it out."""
KNOWN_LAST_OUTCOMES = 5
"""The last rung needs more, since nothing follows it."""
MAX_LOSS = 0.01
"""A ladder may do so much fewer of all tasks than the strongest rung alone."""


@dataclass(frozen=True, slots=True)
class Ladder:
    rungs: tuple[Rung, ...]
    reason: str


def plan_ladder(
    options: Sequence[Estimate],
    budget_nanousd: int,
    first_at_most: Tier = "frontier",
    climbs: Sequence[Sequence[PastRung]] = (),
) -> Ladder:
    """With `climbs`, the latest first, a skipped rung may be given another try."""
    affordable = [
        each for each in options if each.outcomes < KNOWN_OUTCOMES or each.cost_nanousd <= budget_nanousd
    ] or [min(options, key=lambda each: each.cost_nanousd)]
    chosen = _cheapest(affordable)
    remarks = []
    if found := _without_last(chosen[-1], affordable):
        chosen, last = found
        remarks.append(
            f"{last.name} is skipped, since it passes about {last.chance:.0%} of what the others fail"
        )
    if TIERS.index(chosen[0].tier) > TIERS.index(first_at_most) and (
        allowed := [each for each in affordable if TIERS.index(each.tier) <= TIERS.index(first_at_most)]
    ):
        chosen = _led_by(min(allowed, key=lambda each: _cost_per_done(_rungs([each, *chosen]))), chosen)
        remarks.append(f"it may start no higher than the {first_at_most} tier")
    skipped = [
        each
        for each in options
        if each.outcomes and each not in chosen and each.cost_nanousd < chosen[0].cost_nanousd
    ]
    recent = {(rung.model, rung.effort) for climb in climbs[:RETRY_TASKS] for rung in climb}
    if climbs and (due := next((each for each in skipped if each.key not in recent), None)):
        chosen = _led_by(due, chosen)
        remarks.append(f"{due.model} has been skipped for {RETRY_TASKS} tasks, and gets another try")
    remarks += (
        f"{rung.name} is skipped, since it passes about {rung.chance:.0%} of such tasks"
        for each in skipped
        if each not in chosen
        for rung in _rungs([each])
    )
    rungs, (alone,) = _rungs(chosen), _rungs(chosen[-1:])
    reason = f"it has evidence to go by, so it tries {', then '.join(rung.name for rung in rungs)}"
    if len(rungs) > 1:
        reason += (
            f": about {show_nanousd(round(_cost_per_done(rungs)))} for a task done,"
            f" against {show_nanousd(round(_cost_per_done([alone])))} on the last alone"
        )
    return Ladder(rungs, "; ".join((reason, *remarks)))


def expected_nanousd(rungs: Sequence[Rung]) -> float:
    """Counting the chance of having to go on."""
    return _walk(rungs)[0]


def _cheapest(options: Sequence[Estimate]) -> list[Estimate]:
    """Free rungs come first. Then the paid rung that saves most is put in its best place, until none saves."""
    top = max(options, key=lambda each: (TIERS.index(each.tier), each.strength))
    free = [each for each in options if not each.cost_nanousd and _rungs([each])[0].chance >= MIN_CHANCE]
    chosen = free[:MAX_FREE]
    first = len(chosen)
    if top not in chosen:
        chosen.append(top)
    # More effort is for work that has been seen to need it.
    mostly_fail = {each.key for each in options if each.outcomes and _rungs([each])[0].chance < 0.5}
    while first < len(chosen) < first + MAX_PAID:
        longer = (
            [*chosen[:place], each, *chosen[place:]]
            for each in options
            if each.cost_nanousd and each not in chosen
            for place in range(first, len(chosen))
            if each.raises in (None, *mostly_fail, *(below.key for below in chosen[:place]))
        )
        best = min(longer, key=_worth, default=chosen)
        if _worth(best) >= _cost_per_done(_rungs(chosen)) * (1 - MIN_SAVING):
            break
        chosen = best
    return chosen


def _without_last(last: Estimate, options: Sequence[Estimate]) -> tuple[list[Estimate], Rung] | None:
    """A ladder without a frontier rung that rarely adds anything, and that rung. It comes back as outcomes age."""
    others = [each for each in options if each.tier != "frontier"]
    is_known = last.tier == "frontier" and last.outcomes >= KNOWN_LAST_OUTCOMES
    if not (is_known and any(each.tier == "standard" for each in others)):
        return None
    *rungs, after = _rungs([*(shorter := _cheapest(others)), last])
    does_as_many = _walk(rungs)[1] >= _rungs([last])[0].chance - MAX_LOSS
    return (shorter, after) if after.chance < MIN_CHANCE and does_as_many else None


def _worth(ladder: Sequence[Estimate]) -> float:
    """Its cost for a task done, unless it has a rung that is not worth trying where it stands."""
    rungs = _rungs(ladder)
    is_backward = any(each.raises == later.key for at, each in enumerate(ladder) for later in ladder[at:])
    is_hopeless = any(rung.cost_nanousd and rung.chance < MIN_CHANCE for rung in rungs[:-1])
    return inf if is_backward or is_hopeless else _cost_per_done(rungs)


def _led_by(first: Estimate, ladder: Sequence[Estimate]) -> list[Estimate]:
    return [first, *(each for each in ladder if each != first)]


def _rungs(ladder: Sequence[Estimate]) -> tuple[Rung, ...]:
    """Each with its chance and its cost on the tasks that reach it."""
    rungs, left = list[Rung](), [*SHARES]
    for each in ladder:
        passes = chances(each.strength, any(rung.model == each.model for rung in rungs))
        chance, factor = dot(left, passes) / sum(left), dot(left, COST_FACTORS) / sum(left)
        cost = round(each.cost_nanousd * factor)
        rungs.append(Rung(each.model, each.effort, each.tier, round(chance, 3), cost, each.outcomes))
        left = [share * (1 - chance) for share, chance in zip(left, passes, strict=True)]
    return tuple(rungs)


def _walk(rungs: Sequence[Rung]) -> tuple[float, float]:
    """The expected cost, and the share of tasks done."""
    cost, reached = 0.0, 1.0
    for rung in rungs:
        cost, reached = cost + reached * rung.cost_nanousd, reached * (1 - rung.chance)
    return cost, 1 - reached


def _cost_per_done(rungs: Sequence[Rung]) -> float:
    cost, done = _walk(rungs)
    return cost / max(done, 0.001)
