"""The drill's copy of a config, and its verdicts, without a service."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
import yaml
from typer.testing import CliRunner

from tuppence.cli.main import app
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError
from tuppence.drill import commands
from tuppence.drill.config_copy import KEPT, drill_config, scratch_config
from tuppence.drill.report import DrillReport, judge

LOOPBACK = "http://127.0.0.1:9"
KEYS = {"ACME_KEY": "acme-secret", "OPENAI_API_KEY": "openai-secret"}
CONFIG = {
    "budget": {"daily_usd": 0.5, "timezone": "Asia/Tokyo"},
    "server": {"host": "0.0.0.0", "loops": 1},
    "providers": {
        "acme": {"api": "openai-chat", "base_url": "https://api.deepseek.com", "api_key_env": "ACME_KEY"}
    },
    "models": {"small": {"provider": "acme", "usd_per_mtok": {"input": 0.000007, "output": 15}}},
    "tiers": {"local": ["embedded"], "budget": ["small", "claude-haiku-5-5"], "frontier": ["gpt-6.2-sol"]},
    "tools": {"python": ["mine.py"], "timeout_s": 5},
    "refine": {"python": ["mine.py"]},
    "mcp_servers": {"notes": {"command": "mine.py"}},
    "guards": {"repeats": {"nudge_at": 2, "stop_at": 3}},
    "policies": {"guards": False, "breakers": "shadow"},
    "profiles": {"shop": {"tools": ["stock"], "max_steps": 40}, "chat": {"tools": []}},
}


def write(path, config):
    path.write_text(yaml.safe_dump(config))
    return path


def copied(tmp_path, config, env):
    setup = drill_config(config and write(tmp_path / "config.yaml", config), env, tmp_path)
    copy = scratch_config(setup, {each.model.name: LOOPBACK for each in setup.models})
    return setup, load_settings(Home(tmp_path / "home"), write(tmp_path / "copy.yaml", copy), {})


def test_the_copy_has_the_users_limits_prices_and_protocols(tmp_path):
    _, copy = copied(tmp_path, CONFIG, KEYS)
    real = load_settings(Home(tmp_path / "home"), tmp_path / "config.yaml", KEYS)
    assert copy.config.model_dump(include=KEPT) == real.config.model_dump(include=KEPT)
    assert copy.tiers == real.tiers | {"local": ()} and set(copy.models) == {"small", "gpt-6.2-sol"}
    assert (copy.config.server.loops, copy.config.profiles["shop"].max_steps) == (1, 40)
    now = datetime.now(UTC)
    for name, model in copy.models.items():
        original = real.models[name]
        assert model.price.rates(0, now) == original.price.rates(0, now)
        assert model.endpoint.api == original.endpoint.api
        assert replace(model, price=original.price, endpoint=original.endpoint) == original


def test_the_copy_has_none_of_the_users_addresses_keys_or_code(tmp_path):
    _, copy = copied(tmp_path, CONFIG, KEYS)
    endpoints = {(model.endpoint.base_url, model.endpoint.api_key_env) for model in copy.models.values()}
    assert endpoints == {(LOOPBACK, None)}
    text = (tmp_path / "copy.yaml").read_text()
    assert [word for word in ("mine.py", "secret", "deepseek.com") if word in text] == []


@pytest.mark.parametrize(
    ("config", "note", "first"),
    [
        (None, "the default cloud tiers", "claude-haiku-5-5"),
        ({"tiers": {"local": ["vllm", "embedded"]}}, "default cloud tiers", "claude-haiku-5-5"),
        (CONFIG, "those of your tiers", "small"),
    ],
)
def test_without_a_key_it_says_whose_prices_it_uses(tmp_path, config, note, first):
    setup, copy = copied(tmp_path, config, {})
    assert note in " ".join(setup.notes) and copy.tiers["budget"][0] == first
    assert all(model.endpoint and not model.price.is_free for model in copy.models.values())


@pytest.mark.parametrize(
    ("model", "cause"),
    [({}, "models.odd: no price is known"), ({"usd_per_mtok": 0, "tools": False}, "tiers: .* call tools")],
)
def test_a_config_that_cannot_be_drilled_is_named_with_its_fault(tmp_path, model, cause):
    config = {"models": {"odd": {"provider": "ollama"} | model}, "tiers": {"budget": ["odd"]}}
    with pytest.raises(ConfigError, match=f"config.yaml: {cause}"):
        copied(tmp_path, config, {})


def verdict(bill="0.1", cost="0.1", spent="0.1", month="0.1", held="0", status="done", effects=()):
    task = SimpleNamespace(
        cost_usd=Decimal(cost), budget_usd=Decimal(1), status=status, reason="why", calls=[]
    )
    budget = SimpleNamespace(
        spent_usd=Decimal(spent),
        cap_usd=Decimal(2),
        held_usd=Decimal(held),
        month=SimpleNamespace(spent_usd=Decimal(month), cap_usd=Decimal(3)),
    )
    return judge("crash", [], [task], [SimpleNamespace(cost_usd=Decimal(bill))], effects, budget)


@pytest.mark.parametrize(
    ("facts", "broken"),
    [
        ({"cost": "1", "spent": "2", "effects": ["refund A", "refund B", "ship A k1", "ship A k1"]}, []),
        ({"bill": "0.2"}, ["the provider billed $0.20, and the ledger has only $0.10"]),
        ({"spent": "2.01"}, ["$2.01 was spent, over the day's cap of $2.00"]),
        ({"month": "3.01"}, ["$3.01 was spent, over the month's cap of $3.00"]),
        ({"cost": "1.5"}, ["a task cost $1.50, over its budget of $1.00"]),
        ({"held": "0.1"}, ["$0.10 stayed held after every task had ended"]),
        ({"status": "failed"}, ["a task failed: why"]),
        ({"effects": ["refund A", "refund A"]}, ["refund A happened 2 times"]),
        ({"effects": ["ship A k1", "ship A k2"]}, ["ship A happened 2 times"]),
    ],
)
def test_each_broken_promise_is_named(facts, broken):
    assert verdict(**facts).broken == broken


def test_a_broken_promise_is_shown_and_exits_1(monkeypatch):
    scenes = [verdict(effects=["refund A", "refund A"])]
    amounts = dict.fromkeys(("bill_usd", "ledger_usd", "cap_usd"), 1)
    report = DrillReport(config=None, notes=[], tiers={}, scenes=scenes, promises_kept=False, **amounts)
    monkeypatch.setattr(commands, "_play", lambda: report)
    result = CliRunner().invoke(app, ["drill"])
    assert result.exit_code == 1 and "PROMISE BROKEN: refund A happened 2 times" in result.stdout


def test_other_commands_do_not_load_the_drill():
    code = "import sys, tuppence.cli.main; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"tuppence.drill.stage", "tuppence.testing", "aiohttp", "ray"}.isdisjoint(modules.split())
