from dataclasses import replace

import pytest
import yaml

from tuppence.config.home import Home
from tuppence.config.loader import merge
from tuppence.config.resolver import load_settings
from tuppence.core.controls import Overrides
from tuppence.core.errors import ConfigError
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.history.values import Evidence, RecentOutcomes
from tuppence.features.routing.learned import is_drawn
from tuppence.features.routing.pacing import later_demand
from tuppence.features.routing.plan import plan_task
from tuppence.features.routing.request import RouteRequest
from tuppence.features.routing.route import route
from tuppence.features.routing.suggestions import suggest_rule
from tuppence.task.roles import extract_model, helper_model, judge_models

PRICES = {"own": 0, "b1": 1, "b2": 2, "s": 3, "f": 15, "spare": 20}
BASE = {
    "models": {
        name: {
            "provider": "ollama",
            "context_tokens": 99_000,
            "usd_per_mtok": {"input": usd, "output": 5 * usd},
        }
        for name, usd in PRICES.items()
    },
    "tiers": {"local": ["own"], "budget": ["b1", "b2"], "standard": ["s"], "frontier": ["f"]},
    "router": {
        "strong": {
            "code": {"keywords": ["debug"], "patterns": [r"\bwrite( \w+){0,3} function\b"]},
            "calculation": {"keywords": ["calculate"], "patterns": [r"\d ?% of"]},
            "comparison": {"keywords": ["compare"]},
            "filters": {"min_matches": 3, "keywords": ["excluding"], "patterns": [r"\b(over|after) \$?\d"]},
            "high_value": {"keywords": ["lawsuit", "review this contract"]},
        }
    },
}
ALWAYS = {"router": {"exploration": {"share": 1}}}
CENT = 10**7


@pytest.fixture
def load(tmp_path):
    def load(config=None):
        (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(merge(BASE, config or {})))
        return load_settings(Home(tmp_path), path, {})

    return load


def record(cents=1, quality=4.5, tasks=10, accepted=None, outcomes=None):
    accepted = tasks if accepted is None else accepted
    return RecentOutcomes(
        tasks, tasks if outcomes is None else outcomes, accepted, accepted, quality, cents * CENT * tasks
    )


def routed(settings, prompt="Do it", kind=None, records=None, later=0, guess=None, **more):
    plan = plan_task(TaskRequest(prompt=prompt, kind=kind), settings.config)
    if guess:
        plan = replace(plan, signs=replace(plan.signs, guessed_tier=guess[0], confidence=guess[1]))
    needs = RouteRequest(
        plan, **{"tier": None, "profile": None, "prompt_tokens": 100, "day_used": 0.0} | more
    )
    return route(needs, settings, Evidence(records or {}, later))


@pytest.mark.parametrize(
    ("prompt", "rules"),
    [
        ("Write a Python function that parses dates", ("code",)),
        ("What is 17.5% of £2,340?", ("calculation",)),
        ("COMPARE the two suppliers", ("comparison",)),
        ("List orders over $50 placed after 1 May, excluding refunds", ("filters",)),
        ("Review this contract and calculate the penalty", ("calculation", "high_value")),
        ("List orders over $50", ()),
        ("What is the dress code? The function starts at 7", ()),
        ("Is TENT-2 in stock on 2026-03-04?", ()),
        ("Summarise: " + "words " * 200 + "compare " + "words " * 200, ()),
    ],
)
def test_an_operators_strong_rules(load, prompt, rules):
    assert sorted(plan_task(TaskRequest(prompt=prompt), load().config).signs.rules) == [*rules]


CHEAP_WINS = {"b1": record(1), "s": record(3)}
RULE = {"kinds": {"medium": {"tier": "standard"}}}


@pytest.mark.parametrize(
    ("config", "task", "model", "says"),
    [
        (
            {},
            {"prompt": "A lawsuit", "tier": "budget", "overrides": Overrides(tier="standard")},
            "s",
            "operator",
        ),
        ({}, {"prompt": "A lawsuit", "tier": "budget"}, "b1", "the caller"),
        ({}, {"prompt": "A lawsuit", "overrides": Overrides(surge=True)}, "b1", "unusual rate"),
        ({}, {"prompt": "A lawsuit", "day_used": 0.9, "later": 10**9}, "f", "high_value rule"),
        ({}, {"prompt": "Debug it", "kind": "hard", "day_used": 0.6}, "s", "day's cap"),
        ({}, {"prompt": "Debug it", "records": CHEAP_WINS}, "s", "code rule"),
        ({"tiers": {"standard": []}}, {"prompt": "Calculate it"}, "f", "nearest tier"),
        ({"router": {"strong": {"vip": {"keywords": "Acme"}}}}, {"prompt": "Ask acme"}, "s", "vip rule"),
        ({"policies": {"strong_rules": "off"}}, {"prompt": "A lawsuit"}, "b1", "general tasks"),
        (RULE, {"kind": "medium", "day_used": 0.6}, "b1", "day's cap"),
        (RULE, {"kind": "medium", "records": CHEAP_WINS}, "s", "a rule sends"),
        ({}, {"kind": "medium", "records": CHEAP_WINS}, "b1", "$0.01 per accepted task"),
        ({}, {"kind": "medium", "records": CHEAP_WINS, "tier": "standard"}, "s", "the caller"),
        ({}, {"guess": ("frontier", 0.99), "records": CHEAP_WINS}, "b1", "per accepted"),
        ({}, {"guess": ("budget", 0.86)}, "b1", "86% sure"),
        ({}, {"guess": ("budget", 0.85)}, "s", "not sure enough"),
        ({}, {"guess": ("budget", 0.6)}, "s", "not sure enough"),
        ({}, {"guess": ("frontier", 0.7)}, "f", "70% sure"),
        ({}, {"guess": ("budget", 0.59)}, "f", "not sure enough"),
        ({}, {"guess": ("budget", 0.59), "day_used": 0.6}, "b1", "day's cap"),
        ({}, {"kind": "medium", "records": {"b1": record(tasks=4)}}, "s", "medium tasks go"),
        ({}, {"kind": "medium", "records": {"b1": record(tasks=40, outcomes=4)}}, "s", "medium tasks go"),
        ({}, {"kind": "medium", "records": {"b1": record(quality=2.9)}}, "s", "medium tasks go"),
        ({}, {"kind": "medium", "records": {"b1": record(2, 3, accepted=5), "s": record(3)}}, "s", "medium"),
        ({}, {"kind": "tool", "records": {"f": record()}}, "b1", "tool tasks go"),
        ({}, {"kind": "tool", "records": {"own": record(0)}}, "b1", "tool tasks go"),
        ({}, {"kind": "tool", "records": {"b1": record(1, 2, accepted=2)}}, "b2", "next model up"),
        ({}, {"kind": "tool", "records": {"b1": record(1, 2), "s": record(3)}}, "s", "per accepted"),
        (
            {},
            {"kind": "tool", "records": {"b1": record(1, 2), "s": record(3)}, "day_used": 0.6},
            "b2",
            "next",
        ),
        ({}, {"kind": "medium", "later": 150 * CENT, "day_used": 0.1}, "s", "medium tasks go"),
        ({}, {"kind": "medium", "later": 150 * CENT, "day_used": 0.25}, "b1", "usually needs $1.50"),
        ({}, {"kind": "medium", "later": 200 * CENT, "tier": "standard"}, "s", "the caller"),
        ({}, {"kind": "summarise", "later": 200 * CENT}, "own", "summarise tasks go"),
        ({"roles": {"main": "spare"}}, {"records": CHEAP_WINS}, "spare", "roles.main"),
        ({"roles": {"main": "b2"}}, {"prompt": "A lawsuit"}, "f", "high_value rule"),
        ({"roles": {"main": "spare"}}, {"day_used": 0.6}, "b1", "day's cap"),
        ({}, {"kind": "tool", "reached": "standard", "day_used": 0.6}, "s", "escalated"),
    ],
)
def test_precedence(load, config, task, model, says):
    result = routed(load(config), **task)
    assert result.models[0] == model and says in result.reason


@pytest.mark.parametrize(
    ("config", "task", "trial"),
    [
        ({}, {}, "b2"),
        ({}, {"records": {"s": record(), "b1": record(tasks=2)}}, "b1"),
        ({}, {"records": {"s": record(), "b1": record(quality=1), "b2": record(outcomes=0)}}, None),
        ({}, {"seed": None}, None),
        ({}, {"records": {}}, None),
        ({}, {"tier": "standard"}, None),
        ({}, {"kind": "hard", "records": {"f": record()}}, None),
        ({"policies": {"strong_rules": "off"}}, {"prompt": "Debug it"}, None),
        ({"policies": {"exploration": "off"}}, {}, None),
        (RULE, {}, None),
    ],
)
def test_what_may_be_explored(load, config, task, trial):
    task = {"kind": "medium", "records": {"s": record()}, "seed": "t1"} | task
    result = routed(load(ALWAYS | config), **task)
    assert [each.model for each in result.proposals] == ([trial] if trial else [])
    assert result.models[0] != trial


def test_the_draw_depends_only_on_the_task():
    draws = [is_drawn(f"task-{number}", 0.1) for number in range(2000)]
    assert 160 < sum(draws) < 240 and draws == [is_drawn(f"task-{number}", 0.1) for number in range(2000)]


@pytest.mark.parametrize(
    ("policy", "task", "instead"),
    [
        ("strong_rules", {"prompt": "A lawsuit"}, "f"),
        ("classifier", {"guess": ("frontier", 0.9)}, "f"),
        ("learned_choice", {"kind": "medium", "records": CHEAP_WINS}, "b1"),
        ("pacing", {"kind": "medium", "later": 200 * CENT}, "b1"),
    ],
)
def test_a_shadowed_policy_is_heard_and_not_obeyed(load, policy, task, instead):
    off, shadow = (routed(load({"policies": {policy: mode}}), seed="t", **task) for mode in ("off", "shadow"))
    assert replace(shadow, proposals=()) == replace(off, proposals=())
    assert (policy, instead) in [(each.policy, each.model) for each in shadow.proposals]


def test_usual_demand_needs_a_few_days_and_ignores_one_busy_evening(load):
    config, quiet, busy = load().config, {30_000: 9, 70_000: 5}, {70_000: 500}
    assert later_demand([busy, busy], 0, config) == 0
    assert [later_demand([quiet, busy, quiet], at, config) for at in (0, 40_000, 80_000)] == [14, 5, 0]


@pytest.mark.parametrize(
    ("kind", "found", "tier"),
    [
        ("medium", record(tasks=11, accepted=10), "budget"),
        ("medium", record(tasks=10, accepted=9), None),
        ("medium", record(tasks=9), None),
        ("tool", record(), None),
    ],
)
def test_a_rule_is_suggested_above_nine_in_ten(load, kind, found, tier):
    rule = suggest_rule(kind, {"b1": found}, load())
    assert (rule and rule.tier) == tier


def roles(settings, judged="b1"):
    judges = " ".join(model.name for model in judge_models(settings, judged))
    return helper_model(settings).name, extract_model(settings).name, judges


def test_roles(load):
    assert roles(load()) == roles(load({"roles": {"main": "spare"}})) == ("own", "own", "b2 s f")
    assert roles(load(), "own")[2] == "b1 b2 s f"
    assert roles(load(), "f")[2] == "s"
    assert roles(load({"roles": {"helper": "b2", "judge": "spare"}})) == ("b2", "b2", "spare")
    assert roles(load({"roles": {"extract": "s", "judge": "b1"}})) == ("own", "s", "b2 s f")
    assert roles(load({"tiers": {"budget": ["b1"], "standard": [], "frontier": []}}))[2] == "own"


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ({"roles": {"judge": "spar"}}, "roles.judge: there is no model 'spar'; did you mean 'spare'"),
        ({"router": {"strong": {"code": {"patterns": "("}}}}, "router.strong.code.patterns.*not a regular"),
        (
            {"router": {"candidate": {"kinds": {"medium": {"tier": "top"}}}}},
            "router.candidate.kinds.medium.tier",
        ),
        ({"router": {"candidate": {"tiers": {"budget": "spar"}}}}, "router.candidate.tiers.budget.*'spare'"),
        ({"router": {"candidate": {"router": {"pacin": {}}}}}, "router.candidate.router.pacin"),
    ],
)
def test_a_mistake_is_named(load, config, says):
    with pytest.raises(ConfigError, match=says):
        load(config)
