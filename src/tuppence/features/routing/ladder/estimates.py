"""How often each rung passes and what it costs, learned from tasks that did not all reach it.

A later rung sees only what the earlier ones failed, so its bare pass rate understates it. Here each task has an
unknown difficulty, and a rung passes by how far its strength exceeds that (the Rasch model). The strengths are
fitted by expectation-maximisation.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import exp
from operator import mul
from typing import TypeAlias

from tuppence.core.requests import Effort, Tier
from tuppence.features.routing.history.values import PastRung

Key: TypeAlias = tuple[str, Effort | None]
_Try: TypeAlias = tuple[Key, bool, bool]
"""A rung, whether its model had already failed the task, and whether it passed."""

DIFFICULTIES = (-6.0, -4.0, -2.0, 0.0, 2.0, 4.0, 6.0)
"""In log-odds, as strengths are."""
SPREAD = 2.5
"""Their standard deviation. It is wide, since models mostly fail the same tasks."""
COST_GROWTH = 0.12
"""A task costs this much more for each unit of difficulty."""
DOUBT = 2.0
"""The standard deviation of a strength before any outcome, which makes the prior worth about three tasks."""
MORE_EFFORT = 0.7
"""What more effort is taken to add to a model's strength."""
SECOND_GO = 1.2
"""What a model loses on a task that it has already failed."""
PRIOR_TASKS = 3
"""How many tasks the cost that prices suggest is worth."""
ROUNDS = 15

_BELL = [exp(-((each / SPREAD) ** 2) / 2) for each in DIFFICULTIES]
SHARES = tuple(each / sum(_BELL) for each in _BELL)
"""Of all tasks, at each difficulty."""
_GROWTH = [exp(COST_GROWTH * each) for each in DIFFICULTIES]
COST_FACTORS = tuple(each / sum(map(mul, SHARES, _GROWTH)) for each in _GROWTH)


@dataclass(frozen=True, slots=True)
class Estimate:
    model: str
    effort: Effort | None
    tier: Tier
    strength: float
    cost_nanousd: float
    """For a task of any difficulty, on average."""
    raises: Key | None = None
    """The same model with less effort."""
    outcomes: int = 0

    @property
    def key(self) -> Key:
        return self.model, self.effort


@lru_cache(maxsize=256)
def chances(strength: float, is_second_go: bool) -> tuple[float, ...]:
    """Of a pass, at each difficulty."""
    return tuple(1 / (1 + exp(each - strength + SECOND_GO * is_second_go)) for each in DIFFICULTIES)


def learn(priors: Sequence[Estimate], climbs: Sequence[Sequence[PastRung]], half_life: int) -> list[Estimate]:
    """`climbs` has the latest task first. A task weighs half as much as one that came `half_life` tasks later."""
    by_key = {each.key: each for each in priors}
    tasks = [(0.5 ** (age / half_life), _tries(climb, by_key)) for age, climb in enumerate(climbs)]
    patterns: defaultdict[tuple[_Try, ...], float] = defaultdict(float)
    for weight, tries in tasks:
        patterns[tuple(tries)] += weight
    strengths = {key: each.strength for key, each in by_key.items()}
    for _ in range(ROUNDS if any(patterns) else 0):
        strengths = _refit(strengths, patterns, by_key)

    factors = {pattern: dot(_difficulty(pattern, strengths), COST_FACTORS) for pattern in patterns}
    spent: defaultdict[Key, float] = defaultdict(float)
    work: defaultdict[Key, float] = defaultdict(float)
    for weight, tries in tasks:
        for (key, _, _), cost in tries.items():
            spent[key] += weight * cost
            work[key] += weight * factors[tuple(tries)]
    # What other rungs have cost shows how large this kind's tasks are.
    paid = [key for key in work if by_key[key].cost_nanousd]
    sizes = sum(spent[key] / by_key[key].cost_nanousd for key in paid)
    scale = sizes / sum(work[key] for key in paid) if sizes else 1
    outcomes = Counter(key for _, tries in tasks for key, _, _ in tries)

    def cost_of(key: Key) -> float:
        guess = by_key[key].cost_nanousd * scale
        return guess and (spent[key] + PRIOR_TASKS * guess) / (work[key] + PRIOR_TASKS)

    return [
        replace(each, strength=strengths[key], cost_nanousd=cost_of(key), outcomes=outcomes[key])
        for key, each in by_key.items()
    ]


def dot(one: Sequence[float], other: Sequence[float]) -> float:
    return float(sum(map(mul, one, other)))


def _tries(climb: Sequence[PastRung], known: Mapping[Key, Estimate]) -> dict[_Try, int]:
    """Those that have evidence, each with its cost."""
    return {
        (key, any(each.model == rung.model for each in climb[:place]), rung.passed): rung.cost_nanousd
        for place, rung in enumerate(climb)
        if rung.passed is not None and (key := (rung.model, rung.effort)) in known
    }


def _difficulty(pattern: Sequence[_Try], strengths: Mapping[Key, float]) -> list[float]:
    """How likely each is, for a task that went this way."""
    odds = [*SHARES]
    for key, is_second_go, passed in pattern:
        fits = (chance if passed else 1 - chance for chance in chances(strengths[key], is_second_go))
        odds = [each * fit for each, fit in zip(odds, fits, strict=True)]
    total = sum(odds)
    return [each / total for each in odds]


def _refit(
    strengths: Mapping[Key, float], patterns: Mapping[tuple[_Try, ...], float], priors: Mapping[Key, Estimate]
) -> dict[Key, float]:
    """One step of Newton's method for each strength, of at most 1."""
    slopes: defaultdict[Key, float] = defaultdict(float)
    curves: defaultdict[Key, float] = defaultdict(float)
    for pattern, weight in patterns.items():
        difficulty = _difficulty(pattern, strengths)
        for key, is_second_go, passed in pattern:
            passes = chances(strengths[key], is_second_go)
            slopes[key] += weight * (passed - dot(difficulty, passes))
            curves[key] += weight * dot(difficulty, [each * (1 - each) for each in passes])
    fitted = {}
    for key, strength in strengths.items():
        prior = priors[key]
        mean = strengths[prior.raises] + MORE_EFFORT if prior.raises else prior.strength
        step = (slopes[key] + (mean - strength) / DOUBT**2) / (curves[key] + 1 / DOUBT**2)
        fitted[key] = strength + max(-1, min(1, step))
    return fitted
