"""The request for a route, and the router's interface."""

from dataclasses import dataclass, field
from typing import Protocol

from tuppence.config.settings import Model, Settings
from tuppence.core.controls import Overrides
from tuppence.core.journal.events import Planned, Routed
from tuppence.core.journal.ladder import Rung
from tuppence.core.keys import allows
from tuppence.core.requests import TaskRequest, Tier
from tuppence.task.overrides import stays_local


@dataclass(frozen=True, slots=True)
class RouteRequest:
    """What routing knows of a task. It never sees, and so never rewrites, the user's words."""

    plan: Planned
    tier: Tier | None
    profile: str | None
    prompt_tokens: int
    day_used: float
    unavailable: frozenset[str] = frozenset()
    """Tuppence's own engines that cannot serve now."""
    overrides: Overrides = field(default_factory=Overrides)
    seed: str | None = None
    """The id of a task that is starting. Without one, as in a quote, nothing is proposed."""
    reached: Tier = "local"
    """The tier to which it has been escalated."""
    allowed: tuple[str, ...] | None = None
    """Patterns for the only models that its key may use."""
    staying: tuple[Tier, str] | None = None
    """What answered its conversation last, and has it in the cache."""
    images: int = 0
    """How many are attached."""
    blind: frozenset[str] = frozenset()
    """The models that have refused them."""
    rungs: tuple[Rung, ...] = ()
    """Of a task that is on a ladder: its rung, and those above."""
    failed: tuple[str | None, ...] = ()
    """The models of the rungs below."""


def can_serve(model: Model, request: RouteRequest, settings: Settings) -> bool:
    fits = request.prompt_tokens + settings.config.loop.min_output_tokens <= model.context_tokens
    is_open = model.name not in request.unavailable and allows(request.allowed, model.name)
    if stays_local(request.plan, request.tier, request.overrides) and not settings.is_local(model):
        return False
    if request.images and (request.images > model.max_images or model.name in request.blind):
        return False
    return fits and is_open and (model.tools or not request.plan.needs_tools)


class RouterPort(Protocol):
    async def plan(self, request: TaskRequest) -> Planned: ...

    async def route(self, request: RouteRequest) -> Routed: ...
