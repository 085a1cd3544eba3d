import traceback
from dataclasses import astuple
from decimal import Decimal

import pytest

from tuppence.config.loader import packaged
from tuppence.core.errors import ConfigError
from tuppence.core.prices import Rates
from tuppence.service.differences import differences, fingerprint

KEY = "sk-secret-4f9a8b7c6d5e4f3a2b1c0d9e8f"
FULL = """
budget: {daily_usd: 2.00, monthly_usd: 60, timezone: Asia/Tokyo}
server: {port: 8420}
providers:
  acme:
    api: openai-chat
    base_url: http://127.0.0.1:9000/v1
    api_key_env: ACME_KEY
    timeout_s: 120
models:
  small:
    provider: acme
    id: acme-small-1
    context_tokens: 200000
    max_output_tokens: 4096
    usd_per_mtok: {input: 3, output: 15, cache_read: 0.30, cache_write: 3.75}
tiers: {budget: [small]}
tools: {python: [shop_tools.py]}
mcp_servers:
  notes: {command: notes-mcp, args: []}
profiles:
  shop: {tools: [stock, refund], tier: budget, max_steps: 40, budget_usd: 0.50, instructions: "Answer in English."}
policies: {evaluator: on, calibration: shadow, compaction: "off"}
"""


@pytest.mark.parametrize(
    "data", [FULL.encode(), FULL.replace("\n", "\r\n").encode("utf-8-sig"), FULL.encode("utf-16")]
)
def test_a_full_config_loads(load, tmp_path, data):
    settings = load(data, ACME_KEY=f" {KEY}\n")
    config, small = settings.config, settings.models["small"]
    assert astuple(config.budget.caps)[:3] == (2 * 10**9, 60 * 10**9, "Asia/Tokyo")
    assert settings.tiers == {"local": (), "budget": ("small",), "standard": (), "frontier": ()}
    assert (small.id, small.context_tokens, small.endpoint.api_key) == ("acme-small-1", 200_000, KEY)
    assert small.price.tariffs[0].bands == (Rates(3_000_000, 3_750_000, 300_000, 15_000_000),)
    assert config.tools.python == (tmp_path / "shop_tools.py",)
    assert config.profiles["shop"].budget_usd == Decimal("0.50")
    assert config.policies == {"evaluator": "on", "calibration": "shadow", "compaction": "off"}
    assert KEY not in repr(settings) and settings.home.token() not in repr(settings)


@pytest.mark.parametrize(
    ("typed", "cents"),
    [(None, 200), ("0", 0), ("0.1", 10), ("$3", 300), ("'2.50'", 250), ("010", 1000), ("1e1", 1000)],
)
def test_amounts_are_read_as_typed_and_the_month_follows_the_day(load, typed, cents):
    caps = load(f"budget:\n  daily_usd: {typed}" if typed else "budget:").config.budget.caps
    assert astuple(caps)[:3] == (cents * 10**7, 31 * cents * 10**7, None)


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ("budgte: {}", "budgte", "did you mean 'budget'"),
        ("budget: {daly_usd: 1}", "budget.daly_usd", "did you mean 'daily_usd'"),
        ("budget: 2", "budget", "keys and values"),
        ("budget: {daily_usd: -1}", "budget.daily_usd", "greater than or equal to 0"),
        ("budget: {daily_usd: .inf}", "budget.daily_usd", "such as 2.50"),
        ("budget: {daily_usd: 2,50}", "budget.50", "decimal point"),
        ("budget:\n  daily_usd: 2,50", "budget.daily_usd", "decimal point"),
        ("budget:\n  daily_usd: 2:50", "budget.daily_usd", "decimal point"),
        ("budget: {daily_usd:2}", "budget.daily_usd", "space after the colon"),
        ("budget: {timezone: Tokyo}", "budget.timezone", "Asia/Tokyo"),
        ("budget: {daily_usd: 1}\nbudget: {}", "line 2", "budget is given twice"),
        ("budget:\n\tdaily_usd: 1", "line 2", "spaces"),
        ("server: {port: 70000}", "server.port", "65535"),
        ("server: {port: yes}", "server.port", "a number"),
        ("tiers: {cheap: [embedded]}", "tiers.cheap", "'budget'"),
        ("tiers: {budget: [gpt-6-lunar]}", "tiers.budget", "did you mean 'gpt-6-luna'"),
        (
            "tiers: {budget: [gpt-6-luna]}",
            "providers.openai.api_key_env",
            "OPENAI_API_KEY is not set; export it",
        ),
        ("tiers: {}", "tiers", "put a model"),
        ("models: {m: {id: x}}", "models.m.provider", "add it"),
        ("models: {m: {provider: opnai}}", "models.m.provider", "did you mean 'openai'"),
        ("models: {m: {provider: ollama}}", "models.m", "usd_per_mtok: 0"),
        (
            "models: {m: {provider: vllm, usd_per_mtok: {input: 1, ouput: 2}}}",
            "usd_per_mtok.ouput",
            "'output'",
        ),
        ("profiles: {p: {goals: [{text: a, tol: b}]}}", "profiles.p.goals.0.tol", "did you mean 'tool'"),
        ("providers: {p: {api: openai}}", "providers.p.api", "'openai-chat'"),
        ("providers: {ollama: {base_url: 'localhost:11434'}}", "providers.ollama.base_url", "http://"),
        (
            "providers: {p: {api: openai-chat, api_key_env: ACME_KEY}}\nmodels: {m: {provider: p, usd_per_mtok: 0}}",
            "providers.p.base_url",
            "add it",
        ),
        ("policies: {evaluater: on}", "policies.evaluater", "did you mean 'evaluator'"),
        ("- budget", "", "keys and values"),
        (b"# caf\0\nbudget:", "", "save it as UTF-8"),
        pytest.param("#" * 1_000_001, "", "over the limit", id="huge"),
    ],
)
def test_a_wrong_config_names_the_file_the_key_and_the_fix(load, tmp_path, text, key, fix):
    with pytest.raises(ConfigError) as caught:
        load(text)
    message = str(caught.value)
    assert message.startswith(f"{tmp_path / 'config.yaml'}: ") and "\n" not in message
    assert key in message and fix in message


@pytest.mark.parametrize(
    "entry",
    [
        f"api_key_env: {KEY}",
        f"api_key_env: {KEY.replace('-', '_')}",
        f"api_key: {KEY}",
        f"api_key:{KEY}",
        f"base_url: 'https://user:{KEY}@example.com'",
        f"base_url: 'https://example.com/v1?key={KEY}'",
        "api_key_env: BROKEN_KEY",
    ],
)
def test_no_error_repeats_a_key(load, entry):
    with pytest.raises(ConfigError, match=r"providers\.openai") as caught:
        load("providers: {openai: {" + entry + "}}\ntiers: {budget: [gpt-6-luna]}", BROKEN_KEY=f"{KEY}\u200b")
    assert KEY[-20:] not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("variable", "models"),
    [
        ("UNRELATED", []),
        ("ANTHROPIC_API_KEY", ["claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5"]),
        ("OPENAI_API_KEY", ["gpt-6-luna", "gpt-6.1-terra", "gpt-6.2-sol"]),
        ("OPENROUTER_API_KEY", [f"anthropic/claude-{size}-5.5" for size in ("haiku", "sonnet", "opus")]),
    ],
)
def test_the_default_tiers_hold_the_models_that_have_a_key(load, variable, models):
    settings = load("", **{variable: KEY})
    assert [name for names in settings.tiers.values() for name in names] == ["embedded", *models]
    assert settings.warnings == ()


def test_every_default_model_is_priced_and_takes_tools(load):
    models = load("", ANTHROPIC_API_KEY=KEY, OPENAI_API_KEY=KEY, OPENROUTER_API_KEY=KEY).models
    paid = [name for name, model in models.items() if not model.price.is_free and model.tools]
    assert sorted(paid) == sorted(packaged("models")["models"])


def test_a_quoted_number_and_empty_instructions_are_taken(load):
    shop = load("profiles: {shop: {max_steps: '40', instructions: }}").config.profiles["shop"]
    assert (shop.max_steps, shop.instructions) == (40, "")


def test_the_service_is_not_taken_for_its_own_provider(load):
    with pytest.raises(ConfigError, match="Tuppence's own address; set OPENAI_BASE_URL for your agent alone"):
        load("", OPENAI_API_KEY="tpk_1", OPENAI_BASE_URL="http://localhost:8420/v1")
    with pytest.raises(ConfigError, match=r"providers\.anthropic\.base_url: .* give the provider's"):
        load("providers: {anthropic: {base_url: 'http://127.0.0.1:8420'}}", ANTHROPIC_API_KEY="tpk_1")
    assert load("", OPENAI_API_KEY="sk-1", OPENAI_BASE_URL="http://localhost:8421/v1").tiers["budget"]
    assert load("", OPENAI_BASE_URL="http://localhost:8420/v1").tiers["local"]


@pytest.mark.parametrize("section", ["tools", "refine"])
def test_an_edited_python_file_is_a_change_that_the_service_must_take_up(load, tmp_path, section):
    (file := tmp_path / "mine.py").write_text("LIMIT = 1")
    before = fingerprint(settings := load(f"{section}: {{python: [mine.py]}}"))
    file.write_text("LIMIT = 2")
    assert differences(fingerprint(settings), before) == [str(file)]
