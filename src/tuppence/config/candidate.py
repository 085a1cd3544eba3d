"""The config that `router.candidate` describes, whose decisions are journalled and never applied."""

from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from tuppence.config.loader import folder_of, merge
from tuppence.config.schema import Config
from tuppence.config.settings import Settings
from tuppence.core.errors import describe_invalid
from tuppence.core.requests import TIERS


def candidate_config(config: Config, path: Path | None) -> Config | None:
    """Raises `ValueError`, naming the key, for a candidate that would not load as the real config."""
    if config.router.candidate is None:
        return None
    changes = {name: section for name, section in config.router.candidate if section is not None}
    merged = merge(config.model_dump(include=set(changes) - {"tiers"}), changes)
    try:
        return Config.model_validate(dict(config) | merged, context={"folder": folder_of(path)})
    except ValidationError as error:
        raise ValueError(f"router.candidate.{describe_invalid(error.errors()[0])}") from None


def candidate_models(config: Config, path: Path | None) -> list[str]:
    """The providers' models that the candidate may choose. No local engine is started for it."""
    if (candidate := candidate_config(config, path)) is None:
        return []
    groups = (*candidate.tiers.values(), candidate.roles.named())
    return [name for names in groups for name in names if name in config.models]


def candidate_settings(settings: Settings) -> Settings | None:
    if (config := candidate_config(settings.config, settings.path)) is None:
        return None
    tiers = {
        tier: tuple(name for name in config.tiers.get(tier, ()) if name in settings.models) for tier in TIERS
    }
    return replace(settings, config=config, tiers=tiers)


CANDIDATE = "candidate"
"""The policy name under which the decisions of `router.candidate` are journalled."""
