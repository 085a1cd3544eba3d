"""How each coding agent, and any other program, is pointed at the compatible endpoints."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tuppence.config.loader import merge
from tuppence.config.settings import Model, Settings
from tuppence.config.values import Api
from tuppence.core.errors import ConfigError, InvalidRequest
from tuppence.core.messages import Json
from tuppence.core.requests import Tier
from tuppence.proxy.errors import Refusal
from tuppence.proxy.models import ROUTED, ModelCatalogue

LAUNCHERS = ("npx", "bunx", "pnpx", "pnpm", "yarn", "node", "env", "nice", "nohup", "time", "timeout")
_CLIENT = re.compile(r"(?:.*/)?(claude|codex|opencode)(?:-code|-ai)?(?:\.js|\.exe|@[^/]*)?")
_NEAREST: dict[Tier, tuple[Tier, ...]] = {
    "budget": ("budget", "standard", "frontier", "local"),
    "standard": ("standard", "budget", "frontier", "local"),
    "frontier": ("frontier", "standard", "budget", "local"),
}
_NEEDS: dict[str, Api | None] = {"claude": "anthropic", "codex": "openai-responses", "opencode": None}
_PROTOCOLS: dict[Api, tuple[str, str]] = {
    "anthropic": ("Anthropic's Messages", "ANTHROPIC_API_KEY"),
    "openai-responses": ("OpenAI's Responses", "OPENAI_API_KEY"),
}
_OPENCODE_PACKAGES: dict[Api, str] = {
    "anthropic": "@ai-sdk/anthropic",
    "openai-responses": "@ai-sdk/openai",
    "openai-chat": "@ai-sdk/openai-compatible",
}


@dataclass(frozen=True, slots=True)
class Target:
    """What a client is pointed at."""

    url: str
    settings: Settings
    model: str | None
    """The one that was asked for."""
    env: Mapping[str, str]
    """What the child inherits."""


@dataclass(frozen=True, slots=True)
class Setup:
    variables: dict[str, str]
    arguments: Sequence[str] = ()
    key_variables: Sequence[str] = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")


def prepare(command: Sequence[str], target: Target) -> tuple[list[str], Setup]:
    """The command to run, with the client's own arguments put in after its name."""
    looked_at = command if Path(command[0]).name in LAUNCHERS else command[:1]
    for at, word in enumerate(looked_at, 1):
        if match := _CLIENT.fullmatch(word):
            setup = CLIENTS[match[1]](target, command[at:])
            return [*command[:at], *setup.arguments, *command[at:]], setup
    if target.model:
        raise InvalidRequest(
            f"--model: it is for {', '.join(CLIENTS)}; give {command[0]} its model in its own way"
        )
    return [*command], Setup(_addresses(target))


def _addresses(target: Target) -> dict[str, str]:
    openai = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{target.url}/v1")
    return openai | dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"), target.url)


def _claude(target: Target, arguments: Sequence[str]) -> Setup:
    model = _chosen(target, "anthropic", "Claude Code")
    defaults = {"ANTHROPIC_DEFAULT_MODEL": model}
    if not any(
        each.traits.price_tables == ("anthropic",) for each in _speaking(target, "anthropic", "standard")
    ):
        # Its own small and large models are then not for sale, and it does not know the window of ours.
        aliases: dict[str, Tier] = {"HAIKU": "budget", "SONNET": "standard", "OPUS": "frontier"}
        for alias, tier in aliases.items():
            nearest = next((each.name for each in _speaking(target, "anthropic", tier)), model)
            defaults[f"ANTHROPIC_DEFAULT_{alias}_MODEL"] = nearest
        if known := target.settings.models.get(model):
            defaults["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(known.context_tokens)
    variables = {name: target.env.get(name) or value for name, value in defaults.items()}
    variables |= {"ANTHROPIC_MODEL": model} if target.model else {}
    # Or an address or a key in its settings files would win over ours.
    variables["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"] = "1"
    # It asks before it uses an ANTHROPIC_API_KEY, and falls back on its own sign-in.
    return Setup(_addresses(target) | variables, key_variables=("ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"))


def _codex(target: Target, arguments: Sequence[str]) -> Setup:
    """No variable gives it an address."""
    model = _chosen(target, "openai-responses", "Codex")
    provider = {"name": "Tuppence", "base_url": f"{target.url}/v1", "env_key": "OPENAI_API_KEY"}
    values = {f"model_providers.tuppence.{name}": value for name, value in provider.items()}
    values["model_provider"] = "tuppence"
    values |= {"model": model} if target.model or not _codex_has_model(target.env, arguments) else {}
    options = [word for name, value in values.items() for word in ("-c", f"{name}={json.dumps(value)}")]
    return Setup(_addresses(target), options)


def _codex_has_model(env: Mapping[str, str], arguments: Sequence[str]) -> bool:
    """Whether the user's own config or profile chooses one. Its `--model` wins over ours anyway."""
    if any(word.partition("=")[0] in ("-p", "--profile") for word in arguments):
        return True
    with suppress(OSError, ValueError):
        folder = Path(env.get("CODEX_HOME") or Path.home() / ".codex")
        return "model" in tomllib.loads((folder / "config.toml").read_text("utf-8"))
    return False


def _opencode(target: Target, arguments: Sequence[str]) -> Setup:
    """Only providers that lead here are left on, since it keeps keys of its own for others."""
    model, catalogue = _chosen(target, None, "opencode"), ModelCatalogue(target.settings)
    models = {each.name: _opencode_model(each) for each in _speaking(target, None, "standard")}
    models[model] = (
        {} if model in ROUTED else _opencode_model(catalogue.find(model, "openai-responses", None))
    )
    small = next((each.name for each in _speaking(target, None, "budget")), model)
    here = {"options": {"baseURL": f"{target.url}/v1", "apiKey": "{env:OPENAI_API_KEY}"}}
    ours = {"name": "Tuppence", "npm": _OPENCODE_PACKAGES["openai-chat"], "models": models}
    providers = {"tuppence": here | ours, "anthropic": here, "openai": here}
    config = {"model": f"tuppence/{model}", "small_model": f"tuppence/{small}"}
    try:
        theirs = dict(json.loads(target.env.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    except (ValueError, TypeError):
        raise InvalidRequest(
            "OPENCODE_CONFIG_CONTENT: should be a JSON object, so that ours can join it"
        ) from None
    content = merge(theirs, config | {"provider": providers, "enabled_providers": [*providers]})
    return Setup(_addresses(target) | {"OPENCODE_CONFIG_CONTENT": json.dumps(content)})


def _opencode_model(model: Model) -> Json:
    """Each in its own protocol, so that nothing is lost in translation."""
    api = model.endpoint.api if model.endpoint else "openai-chat"
    rates = model.price.rates(0, datetime.now(UTC))
    inputs = ["text", *["image"] * bool(model.endpoint), *["pdf"] * model.traits.count_tokens]
    return {
        "provider": {"npm": _OPENCODE_PACKAGES[api]},
        "limit": {"context": model.context_tokens, "output": model.max_output_tokens},
        "cost": {
            name: getattr(rates, name) / 10**6 for name in ("input", "output", "cache_read", "cache_write")
        },
        "modalities": {"input": inputs, "output": ["text"]},
        "reasoning": model.traits.thinking_on is not None,
    }


def _speaking(target: Target, api: Api | None, tier: Tier) -> list[Model]:
    """The models that call tools in a protocol, or in any: a tier's first, then those of the nearest."""
    settings, catalogue = target.settings, ModelCatalogue(target.settings)
    names = dict.fromkeys(name for each in _NEAREST[tier] for name in settings.tiers[each])
    models = (catalogue.find(name, api, None) if api else settings.models[name] for name in names)
    return [model for model in models if model.tools and not model.is_floor and _speaks(model, api)]


def _speaks(model: Model, api: Api | None) -> bool:
    return api is None or (model.endpoint is not None and model.endpoint.api == api)


def _chosen(target: Target, api: Api | None, client: str) -> str:
    """The model that was asked for, or else the standard tier's. A client's own default is often the dearest."""
    if target.model and target.model not in ROUTED:
        try:
            model = ModelCatalogue(target.settings).find(target.model, api or "openai-responses", None)
        except Refusal as refusal:
            raise InvalidRequest(f"--model: {refusal}") from None
        if api and not _speaks(model, api):
            raise InvalidRequest(
                f"--model: {client} speaks only {_PROTOCOLS[api][0]}, and {model.name} does not"
            )
        return target.model
    if models := _speaking(target, api, "standard"):
        return target.model or models[0].name
    if api is None:
        raise ConfigError(f"{client} needs a model that can call tools; export a provider's key")
    protocol, variable = _PROTOCOLS[api]
    others = [name for name, needs in _NEEDS.items() if _speaking(target, needs, "standard")]
    instead = f"; with the models that you have, {' or '.join(others)} would work" if others else ""
    raise ConfigError(
        f"{client} speaks only {protocol}, and no model in your tiers does. "
        f"Export {variable}, or add a provider with `api: {api}`{instead}"
    )


CLIENTS: dict[str, Callable[[Target, Sequence[str]], Setup]] = {
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
}
