"""A task's profile and checks, and whether a model counts as local."""

from tuppence.config.schema import Config
from tuppence.config.settings import Model
from tuppence.core.checks import Check
from tuppence.core.errors import ConfigError
from tuppence.core.requests import TaskRequest
from tuppence.local.config import preset_checks
from tuppence.task.config import ProfileConfig
from tuppence.task.context import Context
from tuppence.task.profiles import effective_profile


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
