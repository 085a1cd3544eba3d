"""The drill's copy of a config: the same limits and prices, and none of its addresses, keys or code."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import yaml

from tuppence.config.home import Home
from tuppence.config.loader import BASE_URL_VARIABLES, load_config, own_profiles, packaged, read_config
from tuppence.config.resolver import load_settings
from tuppence.config.schema import Config
from tuppence.config.settings import Endpoint, Model
from tuppence.core.errors import ConfigError
from tuppence.core.messages import Json

KEPT = {
    "budget",
    "loop",
    "retries",
    "deferral",
    "breakers",
    "degradation",
    "approvals",
    "guards",
    "kinds",
    "policies",
}
"""The config sections that are copied. It is an allow-list, so a new section that runs code is left out."""
TOOLS_FILE = "stand_in_tools.py"
TOOL_NAMES = ("find_order", "refund", "ship")


@dataclass(frozen=True, slots=True)
class SimulatedModel:
    """A configured model, with the prices at which the simulated provider bills it."""

    model: Model
    endpoint: Endpoint
    usd_per_mtok: dict[str, Decimal]


@dataclass(frozen=True, slots=True)
class DrillConfig:
    config: Config
    tiers: dict[str, list[str]]
    models: list[SimulatedModel]
    notes: list[str]


def drill_config(path: Path | None, env: Mapping[str, str], scratch: Path) -> DrillConfig:
    """The config, and the models that its tasks would use. A key is read only to see whether it is set."""
    config = load_config(path, env)
    notes = [] if path else ["There is no config, so the defaults apply."]

    def has_key(name: str) -> bool:
        variable = config.providers[config.models[name].provider].api_key_env
        return variable is None or bool(env.get(variable, "").strip())

    tiers = {str(tier): [n for n in names if n in config.models] for tier, names in config.tiers.items()}
    keyed = {tier: [*filter(has_key, names)] for tier, names in tiers.items()}
    if any(keyed.values()):
        tiers = keyed
    elif any(tiers.values()):
        whose = "your" if read_config(path).get("tiers") else "the default cloud"
        notes.append(f"No key is set, so the prices are those of {whose} tiers, as if you had every key.")
    else:
        defaults = packaged("models")["tiers"]
        tiers = {tier: [n for n in names if n in config.models] for tier, names in defaults.items()}
        notes.append(
            "Your tiers hold only Tuppence's own engines, so the prices are the default cloud tiers'."
        )
    if any(name not in config.models for names in config.tiers.values() for name in names):
        notes.append("Tuppence's own engines cost nothing, and are left out.")

    models = _resolve(path, config, tiers, env, scratch)
    simulated_models = [
        SimulatedModel(model, model.endpoint, _rates_now(model)) for model in models if model.endpoint
    ]
    if not any(simulated.model.tools for simulated in simulated_models):
        raise ConfigError(
            f"{path}: tiers: the drill's tasks call tools, and no model here can; add one that can"
        )
    return DrillConfig(config, tiers, simulated_models, notes)


def scratch_config(setup: DrillConfig, base_urls: Mapping[str, str]) -> Json:
    """The scratch service's config. Each model gets a keyless provider of its own, at its entry in `base_urls`."""
    config = setup.config
    providers, models = {}, {}
    for number, simulated in enumerate(setup.models, 1):
        model, endpoint, provider = simulated.model, simulated.endpoint, f"simulated-{number}"
        providers[provider] = {
            "api": endpoint.api,
            "base_url": base_urls[model.name],
            "timeout_s": endpoint.timeout_s,
        }
        models[model.name] = {
            "provider": provider,
            "id": model.id,
            "context_tokens": model.context_tokens,
            "max_output_tokens": model.max_output_tokens,
            "usd_per_mtok": {part: f"{usd:f}" for part, usd in simulated.usd_per_mtok.items()},
            "tools": model.tools,
            # They follow from the provider's address, which the copy has lost. The simulator needs `stream_options`.
            "traits": model.traits.model_dump(mode="json") | {"refused_fields": []},
        }
    return config.model_dump(mode="json", include=KEPT) | {
        "server": config.server.model_dump(mode="json"),
        "tools": config.tools.model_dump(mode="json") | {"python": [TOOLS_FILE]},
        "providers": providers,
        "models": models,
        "tiers": setup.tiers,
        "profiles": {
            name: profile.model_dump(mode="json") | {"tools": [*TOOL_NAMES]}
            for name, profile in own_profiles(config).items()
            if profile.tools != ()
        },
    }


def _resolve(
    path: Path | None, config: Config, tiers: dict[str, list[str]], env: Mapping[str, str], scratch: Path
) -> list[Model]:
    """Resolve the models from a config that holds only them, since the whole one would size the GPU engine."""
    written = read_config(path)
    extract = scratch / "models.yaml"
    extract.write_text(
        yaml.safe_dump({key: written.get(key) for key in ("providers", "models")} | {"tiers": tiers})
    )
    addresses = {name: env[name] for name in BASE_URL_VARIABLES.values() if name in env}
    keys = {provider.api_key_env: "none" for provider in config.providers.values() if provider.api_key_env}
    try:
        return [*load_settings(Home(scratch / "home"), extract, addresses | keys).models.values()]
    except ConfigError as error:
        raise ConfigError(str(error).replace(str(extract), str(path or "the default config"))) from None


def _rates_now(model: Model) -> dict[str, Decimal]:
    rates = model.price.rates(0, datetime.now(UTC))
    parts = ("input", "output", "cache_read", "cache_write")
    return {part: Decimal(getattr(rates, part)) / 10**6 for part in parts}
