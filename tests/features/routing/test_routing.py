from decimal import Decimal

import pytest
import yaml

from tuppence.config.home import Home
from tuppence.config.loader import load_config
from tuppence.config.resolver import load_settings
from tuppence.core.money import to_usd
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.plan import plan_task
from tuppence.features.routing.request import RouteRequest
from tuppence.features.routing.route import route

CONFIG = load_config(None, {})
ALL = {"local": ["own", "embedded"], "budget": ["b1", "b2"], "standard": ["s"], "frontier": ["f"]}


def plan(prompt="Do it", config=CONFIG, **fields):
    return plan_task(TaskRequest(prompt=prompt, **fields), config)


@pytest.mark.parametrize(
    ("kinds", "steps", "usd"),
    [
        ("simple internal classify note summarise self-knowledge", 3, "0.10"),
        ("email format", 5, "0.20"),
        ("tool search", 5, "0.30"),
        ("medium", 15, "0.50"),
        ("hard", 20, "1.00"),
        ("general", 15, "0.30"),
    ],
)
def test_limits_by_kind(kinds, steps, usd):
    plans = [plan(kind=kind) for kind in kinds.split()]
    assert {(each.max_steps, to_usd(each.budget_nanousd)) for each in plans} == {(steps, Decimal(usd))}


@pytest.mark.parametrize(
    ("prompt", "kind", "text_only"),
    [
        ("Summarise this in two sentences", "summarise", True),
        ("SUMMARIZE   this email", "summarise", True),
        ("Write an email to thank the team", "email", True),
        ("Email the supplier about the late tents", "tool", False),
        ("Summarise report.md", "summarise", False),
        ("Summarise this and send it to the team", "summarise", False),
        ("Which functions here lack tests?", "general", False),
        ("Can we improve the research?", "general", False),
        ("Compare these and find the root cause", "hard", False),
        ("请总结这段话", "summarise", True),
        ("Translate: " + "words " * 200 + "prove the root cause " + "words " * 200, "simple", True),
    ],
)
def test_a_kind_is_guessed_and_keeps_tools_that_may_be_needed(prompt, kind, text_only):
    guess = plan(prompt)
    assert (guess.kind, guess.text_only) == (kind, text_only)


def test_a_workspace_or_configured_tools_keep_a_guessed_text_task_its_tools():
    with_tools = CONFIG.model_copy(update={"tools": CONFIG.tools.model_copy(update={"python": ("shop.py",)})})
    assert not plan("Summarise this", workspace="/srv").text_only
    assert not plan("Summarise this", with_tools).text_only
    assert plan("Summarise this", with_tools, kind="summarise").text_only


@pytest.mark.parametrize(
    ("tiers", "kind", "more", "expected"),
    [
        (ALL, "summarise", {}, "own b1 b2 embedded"),
        (ALL | {"local": ["embedded"]}, "summarise", {}, "b1 b2 embedded"),
        (ALL | {"local": ["embedded"]}, "summarise", {"tier": "local"}, "embedded b1 b2"),
        ({"local": ["embedded"]}, "summarise", {}, "embedded"),
        ({"local": ["embedded"]}, "tool", {}, "embedded"),
        ({"local": ["embedded"], "frontier": ["f"]}, "tool", {}, "f"),
        (ALL, "tool", {}, "b1 b2"),
        (ALL, "search", {}, "b1 b2"),
        (ALL, "general", {}, "b1 b2"),
        (ALL, "medium", {}, "s b1 b2"),
        (ALL, "hard", {}, "f s b1 b2"),
        (ALL, "hard", {"day_used": 0.5}, "f s b1 b2"),
        (ALL, "hard", {"day_used": 0.51}, "b1 b2"),
        (ALL, "hard", {"day_used": 0.9, "tier": "frontier"}, "f s b1 b2"),
        (ALL, "summarise", {"day_used": 0.9}, "own b1 b2 embedded"),
        (ALL | {"standard": []}, "medium", {}, "b1 b2"),
        (ALL, "summarise", {"prompt_tokens": 10_000}, "b1 b2"),
        (ALL, "tool", {"prompt_tokens": 300_000}, "f"),
        (ALL, "tool", {"prompt_tokens": 3_000_000}, ""),
    ],
)
def test_routes(tmp_path, tiers, kind, more, expected):
    contexts = {"own": 4096, "b1": 200_000, "b2": 200_000, "s": 200_000, "f": 10**6}
    models = {
        name: {"provider": "ollama", "usd_per_mtok": 0, "context_tokens": size}
        for name, size in contexts.items()
    }
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump({"models": models, "tiers": tiers}))
    needs = {"tier": None, "profile": None, "prompt_tokens": 100, "day_used": 0.0} | more
    routed = route(RouteRequest(plan(kind=kind), **needs), load_settings(Home(tmp_path), path, {}))
    assert routed.models == tuple(expected.split()) and routed.reason


@pytest.mark.parametrize(
    ("tools", "prompt_tokens", "cause"),
    [(False, 17, "no configured model can call them"), (True, 9000, "can read about 9,000 tokens")],
)
def test_a_task_that_no_model_can_take_is_told_the_cause(tmp_path, tools, prompt_tokens, cause):
    own = {"provider": "ollama", "usd_per_mtok": 0, "context_tokens": 4096, "tools": tools}
    (path := tmp_path / "config.yaml").write_text(
        yaml.safe_dump({"models": {"own": own}, "tiers": {"local": ["own"]}})
    )
    needs = RouteRequest(
        plan(kind="tool"), tier=None, profile=None, prompt_tokens=prompt_tokens, day_used=0.0
    )
    routed = route(needs, load_settings(Home(tmp_path), path, {}))
    assert not routed.models and cause in routed.reason
