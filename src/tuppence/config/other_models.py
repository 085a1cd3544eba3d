"""The models in configs/other_models.yaml, which a config has only if it names them or has no key for any other."""

from collections.abc import Mapping

from tuppence.config.schema import Config
from tuppence.core.messages import Json
from tuppence.providers.config import ModelConfig


def named_models(others: Json, written: Json) -> Json:
    """Those that the user's own config speaks of. It is not yet validated, so its shape is not relied on."""
    own = [*written["models"]] if isinstance(written.get("models"), dict) else []
    choices = repr([own, *(written.get(section) for section in ("tiers", "roles", "router"))])
    return {name: model for name, model in others["models"].items() if repr(name) in choices}


def with_keyed(config: Config, others: Json, env: Mapping[str, str]) -> Config:
    """With those whose key is set added to the default tiers, unless a model there has its key."""

    def has_key(model: ModelConfig) -> bool:
        return bool(env.get(config.providers[model.provider].api_key_env or "", "").strip())

    first = (
        config.models[name] for names in config.tiers.values() for name in names if name in config.models
    )
    if any(has_key(model) or config.providers[model.provider].api_key_env is None for model in first):
        return config
    models = {
        name: config.models.get(name) or ModelConfig(**model) for name, model in others["models"].items()
    }
    keyed = {name: model for name, model in models.items() if has_key(model)}
    tiers = {
        tier: (*names, *(name for name in others["tiers"].get(tier, ()) if name in keyed))
        for tier, names in config.tiers.items()
    }
    return config.model_copy(update={"models": config.models | keyed, "tiers": tiers})
