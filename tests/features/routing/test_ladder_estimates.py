import random
from math import exp

import pytest

from tuppence.features.routing.history.values import PastRung
from tuppence.features.routing.ladder.estimates import SHARES, Estimate, chances, dot, learn
from tuppence.features.routing.ladder.plan import plan_ladder

PRIORS = [
    Estimate("cheap", None, "budget", 1.1, 10),
    Estimate("mid", None, "standard", 2.5, 100),
    Estimate("top", None, "frontier", 3.6, 400),
]


def climbs_of(strengths, costs, tasks):
    luck = random.Random(1)
    for _ in range(tasks):
        difficulty, climb = luck.gauss(0, 2.5), []
        for model, strength in strengths.items():
            climb.append(
                PastRung(model, None, luck.random() < 1 / (1 + exp(difficulty - strength)), costs[model])
            )
            if climb[-1].passed:
                break
        yield climb


def planned(climbs, budget=10**9, **options):
    return [rung.model for rung in plan_ladder(learn(PRIORS, climbs, 50), budget, **options).rungs]


def test_a_later_rung_is_not_blamed_for_seeing_only_hard_tasks():
    climbs = [*climbs_of({"cheap": 1.5, "mid": 2}, {"cheap": 10, "mid": 100}, 1000)]
    seen = [climb[1].passed for climb in climbs if climb[1:]]
    mid = learn(PRIORS, climbs, 10_000)[1]
    assert sum(seen) / len(seen) < 0.55
    assert dot(SHARES, chances(mid.strength, False)) == pytest.approx(
        dot(SHARES, chances(2, False)), abs=0.04
    )


@pytest.mark.parametrize(
    ("strengths", "costs", "ladder"),
    [
        ((1, 3, 4), (10, 100, 400), ["cheap", "mid", "top"]),
        ((-9, 3, 4), (10, 100, 400), ["mid", "top"]),
        ((1, 3, -9), (10, 100, 400), ["cheap", "mid"]),
        ((1, -9, 4), (10, 100, 400), ["cheap", "top"]),
        ((-1, 3, 4), (90, 100, 400), ["mid", "top"]),
        ((9, 9, 9), (10, 100, 400), ["cheap", "top"]),
    ],
)
def test_the_ladder_follows_what_rungs_pass_and_cost(strengths, costs, ladder):
    names = [each.model for each in PRIORS]
    climbs = [*climbs_of(dict(zip(names, strengths, strict=True)), dict(zip(names, costs, strict=True)), 150)]
    assert planned(climbs) == ladder


def test_a_last_rung_that_never_helps_comes_back_as_its_failures_age():
    hopeless = [[PastRung(each.model, None, False, each.cost_nanousd) for each in PRIORS]]
    usual = [*climbs_of({"cheap": 1, "mid": 3}, {"cheap": 10, "mid": 100}, 200)]
    assert planned(hopeless * 4 + usual[:40])[-1] == "top"
    assert planned(hopeless * 8 + usual[:40])[-1] == "mid"
    assert planned(usual + hopeless * 8)[-1] == "top"


def test_a_rung_that_is_known_to_cost_more_than_the_budget_is_left_out():
    climbs = [*climbs_of({"cheap": 1, "mid": 2, "top": 5}, {"cheap": 10, "mid": 100, "top": 900}, 100)]
    assert planned(climbs, budget=300) == ["cheap", "mid"]


def test_late_in_the_days_money_it_starts_in_the_budget_tier_all_the_same():
    climbs = [*climbs_of({"cheap": -9, "mid": 3}, {"cheap": 10, "mid": 100}, 50)]
    assert planned(climbs, first_at_most="budget") == ["cheap", "mid", "top"]
