"""The profile that a task works under, and its checks."""

import re
from functools import lru_cache

from tuppence.config.schema import Config
from tuppence.config.settings import Model
from tuppence.core.checks import Check
from tuppence.core.errors import ConfigError
from tuppence.core.requests import TaskRequest
from tuppence.local.config import preset_checks
from tuppence.task.config import ProfileConfig
from tuppence.task.context import Context
from tuppence.task.keywords import ends_of

MIN_WORDS = 2


def match_profile(request: TaskRequest, config: Config) -> tuple[str, str] | None:
    """For a request that names none: the profile that its words suggest, and why. A tie suggests none."""
    text = ends_of(request.prompt)
    found = {name: _found(profile.keywords, text) for name, profile in config.profiles.items()}
    words = {name: sum(len(keyword.split()) for keyword in keywords) for name, keywords in found.items()}
    most = max(words.values(), default=0)
    best = [name for name in words if words[name] == most]
    if most < MIN_WORDS or len(best) > 1:
        return None
    return best[0], f"the profile {best[0]} was matched from {', '.join(map(repr, found[best[0]]))}"


def effective_profile(config: Config, named: str | None, matched: str | None) -> ProfileConfig | None:
    """None if the profile that the caller named is not in the config.

    Anyone can put words in a prompt, so a match brings advice alone: no tool, tier, limit or goal.
    """
    if named is not None:
        return config.profiles.get(named)
    if matched is None or (profile := config.profiles.get(matched)) is None:
        return ProfileConfig()
    return ProfileConfig(instructions=profile.instructions, lessons=profile.lessons)


def _found(keywords: tuple[str, ...], text: str) -> list[str]:
    """Each stretch of the text counts once, for the longest keyword that fits it."""
    matches = _pattern(keywords).finditer(text) if keywords else ()
    return [*dict.fromkeys(match[1] for match in matches)]


@lru_cache(maxsize=256)
def _pattern(keywords: tuple[str, ...]) -> re.Pattern[str]:
    # Boundaries are ASCII only, because Chinese puts no space between words.
    choices = "|".join(map(re.escape, sorted(keywords, key=len, reverse=True)))
    return re.compile(rf"(?<![a-z0-9])({choices})(?:e?s)?(?![a-z0-9])")


def profile_of(task: Context) -> ProfileConfig:
    name = task.state.request.profile
    if (profile := effective_profile(task.config, name, task.state.plan.profile)) is None:
        raise ConfigError(f"its profile {name!r} is no longer in the config; put it back, then resume")
    return profile


def checks_of(task: Context) -> tuple[Check, ...]:
    return checks_for(task.config, task.state.request, task.state.plan.kind)


def checks_for(config: Config, request: TaskRequest, kind: str) -> tuple[Check, ...]:
    """The caller's, and those of the preset."""
    added = preset_checks(config.refine, request.preset, kind)
    return (*request.checks, *(check for check in added if check not in request.checks))


def is_local(task: Context, model: Model) -> bool:
    """Whether the model is local and free, so that several tries cost nothing."""
    return model.endpoint is None or (model.price.is_free and model.name in task.settings.tiers["local"])
