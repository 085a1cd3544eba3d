"""The Router actor."""

from dataclasses import replace

from tuppence.actors.engines import EngineMonitor, EngineState
from tuppence.config.gpu.config import VLLM
from tuppence.config.settings import Settings
from tuppence.core.journal.events import Routed
from tuppence.features.routing import router
from tuppence.features.routing.request import RouteRequest


class Router(router.RouterService):
    """Decides kinds and models. It only reads, so a crash loses nothing and any call may be repeated."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._monitor = EngineMonitor(settings.config.vllm)

    async def route(self, needs: RouteRequest) -> Routed:
        direct = await super().route(needs)
        if VLLM not in direct.models:
            return direct
        detour = await super().route(replace(needs, unavailable=needs.unavailable | {VLLM}))
        return around_engine(await self._monitor.state(), direct, detour, self._settings)


def around_engine(state: EngineState, direct: Routed, detour: Routed, settings: Settings) -> Routed:
    """Choose between the route with the GPU engine and the route without it."""
    if state.is_down:
        if not detour.models:
            return replace(detour, reason=f"{VLLM} cannot serve: {state.detail}")
        # Most people who have no GPU know it, and need not be told on every task.
        worth_saying = state.phase == "failed" and direct.models[0] == VLLM
        return replace(detour, reason=f"{detour.reason}; {state.detail}") if worth_saying else detour
    if not (state.is_loading and direct.models[0] == VLLM and detour.models):
        return direct
    if settings.models[detour.models[0]].is_floor:
        # A few minutes' wait is a better bargain than the floor's answer.
        return direct
    # It stays ahead of the floor, for when the others turn out to be down or unaffordable.
    models = sorted((*detour.models, VLLM), key=lambda name: settings.models[name].is_floor)
    return replace(detour, models=tuple(models), reason=f"{direct.reason}, but {VLLM} is still loading")
