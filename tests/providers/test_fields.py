"""The output limit and thinking controls that each provider and family of models is sent."""

import json

import pytest

from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.calls import Prompt
from tuppence.providers.base import Attempt
from tuppence.providers.fields import trait_fields

LIMIT = {"max_tokens": 8192}
NEW_LIMIT = {"max_completion_tokens": 8192}
LOW = {"output_config": {"effort": "low"}}
ADAPTIVE = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "medium"}}
BUDGETED = {"thinking": {"type": "enabled", "budget_tokens": 4096}}
DISABLED = {"thinking": {"type": "disabled"}}
RESPONSES = {"max_output_tokens": 8192, "store": False, "service_tier": "default"}
CHAT = {"max_completion_tokens": 8192, "service_tier": "default"}
NO_WRITES = {"prompt_cache_options": {"mode": "explicit"}}
ENCRYPTED = {"include": ["reasoning.encrypted_content"]}
ROUTED = LIMIT | {"provider": {"max_price": {"prompt": 3, "completion": 15}}}


def effort(level):
    return {"reasoning": {"effort": level}}


def level(name):
    return {"reasoning_effort": name}


def template(thinks):
    return {"chat_template_kwargs": {"enable_thinking": thinks}}


# Provider, protocol, models; the fields always sent, those with thinking on, and those with it off.
FAMILIES = [
    ("anthropic", None, "claude-haiku-4-5 claude-sonnet-4-6", LIMIT, BUDGETED, {}),
    ("anthropic", None, "claude-opus-4-7 claude-opus-4-8", LIMIT, ADAPTIVE, {}),
    ("anthropic", None, "claude-haiku-5-5 claude-sonnet-5 claude-opus-5", LIMIT, ADAPTIVE, DISABLED),
    ("anthropic", None, "claude-sonnet-5-5", LIMIT, ADAPTIVE, LOW | {"thinking": {"type": "between_tools"}}),
    (
        "anthropic",
        None,
        "claude-sonnet-5-6 claude-opus-5-5 claude-opus-5-6 claude-fable-5-2",
        LIMIT,
        ADAPTIVE,
        LOW,
    ),
    (
        "openai",
        None,
        "gpt-6-luna gpt-6.1-terra",
        RESPONSES | NO_WRITES,
        effort("medium") | ENCRYPTED,
        effort("none"),
    ),
    (
        "openai",
        None,
        "gpt-6.2-sol gpt-6.3-astra",
        RESPONSES | NO_WRITES | ENCRYPTED,
        effort("medium"),
        effort("low"),
    ),
    ("openai", None, "gpt-4.1", RESPONSES, {}, {}),
    ("openai", "openai-chat", "gpt-4.1", CHAT, {}, {}),
    (
        "openai",
        "openai-chat",
        "gpt-6-luna",
        CHAT | NO_WRITES,
        {"reasoning_effort": "medium"},
        {"reasoning_effort": "none"},
    ),
    (
        "openai",
        "openai-chat",
        "gpt-6.2-sol",
        CHAT | NO_WRITES,
        {"reasoning_effort": "medium"},
        {"reasoning_effort": "low"},
    ),
    (
        "openrouter",
        None,
        "anthropic/claude-haiku-5.5 openai/gpt-6-luna",
        ROUTED,
        effort("medium"),
        effort("none"),
    ),
    (
        "openrouter",
        None,
        "anthropic/claude-opus-5.5 openai/gpt-6.2-sol",
        ROUTED,
        effort("medium"),
        effort("low"),
    ),
    ("openrouter", None, "qwen/qwen3.7-max", ROUTED, {}, {}),
    ("deepseek", None, "deepseek-flash deepseek-v4-pro", LIMIT, {"thinking": {"type": "enabled"}}, DISABLED),
    (
        *("dashscope", None, "qwen3.7-max qwen-plus", {}),
        {"enable_thinking": True, "thinking_budget": 4096, "max_tokens": 4096},
        LIMIT | {"enable_thinking": False},
    ),
    ("openai", None, "gpt-5.3-codex", RESPONSES | ENCRYPTED, effort("medium"), effort("low")),
    ("openai", None, "gpt-5.2-pro gpt-5.5-pro", RESPONSES | ENCRYPTED, effort("medium"), effort("medium")),
    ("openai", None, "gpt-5-pro", RESPONSES | ENCRYPTED, effort("high"), effort("high")),
    ("openai", "openai-chat", "gpt-5.5-pro", CHAT, level("medium"), level("medium")),
    ("gemini", None, "gemini-3.8-flash gemini-3.1-pro-preview", LIMIT, level("medium"), level("low")),
    ("gemini", None, "gemini-3.5-flash-lite", LIMIT, level("medium"), {}),
    ("gemini", None, "gemma-4-31b-it", LIMIT, {}, {}),
    (
        *("mistral", None, "mistral-small-2603 mistral-medium-3-5 mistral-large-4-0", LIMIT),
        *(level("high"), level("none")),
    ),
    ("mistral", None, "mistral-large-2512 codestral-latest", LIMIT, {}, {}),
    ("groq", None, "openai/gpt-oss-20b", NEW_LIMIT, level("medium"), level("low")),
    ("groq", None, "llama-3.3-70b-versatile", NEW_LIMIT, {}, {}),
    ("xai", None, "grok-4.3", NEW_LIMIT | level("none"), {}, {}),
    ("xai", None, "grok-4.7", NEW_LIMIT | level("low"), {}, {}),
    ("xai", None, "grok-4.20-0309-non-reasoning", NEW_LIMIT, {}, {}),
    ("ollama", None, "qwen3:8b gpt-6-lookalike", LIMIT, {}, level("none")),
    ("ollama", None, "gpt-oss:20b", LIMIT, {}, level("low")),
    ("ollama", "openai-responses", "qwen3:8b", {"max_output_tokens": 8192, "store": False}, {}, {}),
    ("vllm", None, "Qwen/Qwen3-8B", LIMIT, template(True), template(False)),
]


def resolve(folder, provider, api, model):
    config = {
        "providers": {provider: {"api_key_env": None, **({"api": api} if api else {})}},
        "models": {"m": {"provider": provider, "id": model, "usd_per_mtok": {"input": 3, "output": 15}}},
        "tiers": {"budget": ["m"]},
    }
    path = folder / "config.yaml"
    path.write_text(json.dumps(config))
    return load_settings(Home(folder), path, {}).models["m"]


@pytest.mark.parametrize(("provider", "api", "models", "always", "on", "off"), FAMILIES)
def test_the_fields_sent(tmp_path, provider, api, models, always, on, off):
    for name in models.split():
        model = resolve(tmp_path, provider, api, name)
        for thinking, fields in ((4096, on), (0, off)):
            assert trait_fields(Attempt(model, Prompt("", ()), 100, 8192, thinking)) == always | fields, name


@pytest.mark.parametrize(
    ("api", "model", "tools"),
    [("openai-chat", "gpt-6.2-sol", False), ("openai-chat", "gpt-6-luna", True), (None, "gpt-6.2-sol", True)],
)
def test_a_model_that_must_think_needs_responses_for_tools(tmp_path, api, model, tools):
    assert resolve(tmp_path, "openai", api, model).tools is tools
