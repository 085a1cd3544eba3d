"""How hard a model thinks, in the terms of its traits."""

from tuppence.config.settings import Model, Settings
from tuppence.core.requests import Effort


def can_think(model: Model, has_tools: bool, settings: Settings) -> bool:
    """A free local model has several tries instead."""
    traits = model.traits
    is_local = model.endpoint is None or (model.price.is_free and model.name in settings.tiers["local"])
    return traits.thinking_on is not None and (traits.thinks_with_tools or not has_tools) and not is_local


def takes_effort(model: Model, has_tools: bool, settings: Settings) -> bool:
    return can_think(model, has_tools, settings) and len(model.traits.efforts) > 1


def thinking_tokens(effort: Effort, model: Model) -> int:
    """A model that has only a switch, and no levels, does not think at low effort."""
    traits = model.traits
    has_levels = any(name in str(traits.thinking_on) for name in ("$effort", "$thinking_tokens"))
    if effort == "none" or (effort == "low" and not (has_levels or traits.must_think)):
        return 0
    # Some refuse the lower efforts.
    return traits.efforts.get(effort) or min(traits.efforts.values(), default=traits.min_thinking_tokens)
