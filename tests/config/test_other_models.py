"""The providers that join the default tiers only where none of the first three has a key."""

import pytest

from tuppence.config.loader import packaged
from tuppence.config.price_lookup import look_up
from tuppence.core.redaction import redact_private
from tuppence.proxy.models import ModelCatalogue
from tuppence.service.differences import restart_variables
from tuppence.tools.builtin.guarded_files import LIVE_TOKEN

KEY = "key-0123456789"
OTHERS = {f"{name}_API_KEY": KEY for name in ("GEMINI", "DEEPSEEK", "MISTRAL", "GROQ", "XAI")}


@pytest.mark.parametrize("variable", OTHERS)
def test_one_key_fills_each_paid_tier_with_models_priced_at_that_host(load, variable):
    settings = load("", **{variable: KEY})
    assert all(len(names) == 1 for names in settings.tiers.values()) and settings.warnings == ()
    for model in (settings.models[settings.tiers[tier][0]] for tier in ("budget", "standard", "frontier")):
        assert (model.endpoint.api_key_env, model.tools, model.price.is_free) == (variable, True, False)
        assert model.context_tokens > 128_000
    assert restart_variables(settings, {variable: KEY}, ())[variable] == settings.secrets[variable] == KEY


def test_with_every_such_key_each_model_is_in_a_tier(load):
    assert load("", **OTHERS).models.keys() == {"embedded", *packaged("other_models")["models"]}


@pytest.mark.parametrize(
    ("config", "first"),
    [
        *(("", f"{name}_API_KEY") for name in ("ANTHROPIC", "OPENAI", "OPENROUTER")),
        ("providers: {openai: {api_key_env: WORK_KEY}}", "WORK_KEY"),
        ("tiers: {local: [embedded]}", "UNRELATED"),
        ("models: {oss: {provider: openrouter, id: openai/gpt-oss-120b}}", "OPENROUTER_API_KEY"),
    ],
)
def test_a_stray_key_reaches_no_tier_and_no_client_but_is_still_a_secret(load, config, first):
    settings, without = load(config, **OTHERS, **{first: KEY}), load(config, **{first: KEY})
    assert (settings.tiers, settings.config) == (without.tiers, without.config)
    assert ModelCatalogue(settings).names(None) == ModelCatalogue(without).names(None)
    assert settings.secrets.keys() >= OTHERS.keys()


def test_a_config_may_name_them_beside_the_first_three(load):
    config = "tiers: {budget: [deepseek-flash, claude-haiku-5-5]}\nroles: {judge: gemini-3.8-flash}"
    settings = load(config, ANTHROPIC_API_KEY=KEY, **OTHERS)
    assert settings.models.keys() == {"deepseek-flash", "claude-haiku-5-5", "gemini-3.8-flash"}


def test_an_address_meant_for_the_providers_own_sdk_keeps_the_packaged_path(load):
    settings = load("", GROQ_API_KEY=KEY, GROQ_BASE_URL="https://api.groq.com")
    assert settings.models["openai/gpt-oss-20b"].endpoint.base_url == "https://api.groq.com/openai/v1"


def test_a_retired_name_costs_what_the_model_that_answers_it_does():
    assert look_up("grok-4-1-fast-reasoning", ["x-ai"]) == look_up("grok-4.3", ["x-ai"]) is not None
    assert look_up("grok-4-1-fast-mistyped", ["x-ai"]) is None


@pytest.mark.parametrize(
    "key", ["gsk_" + "Ab" * 26, "xai-" + "Ab" * 40, "AIza" + "Ab-c_" * 7, "sk-" + "0f" * 16]
)
def test_their_keys_are_known_by_shape(key):
    assert redact_private(f"use {key} here") == "use [key] here"
    assert LIVE_TOKEN.findall(f"use {key} here".encode()) == [key.encode()]
