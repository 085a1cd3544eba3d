"""The Router actor, which also routes around a GPU engine that is down or loading."""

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
        gpu = await super().route(needs)
        if VLLM not in gpu.models:
            return gpu
        no_gpu = await super().route(replace(needs, unavailable=needs.unavailable | {VLLM}))
        return _choose_route(await self._monitor.state(), gpu, no_gpu, self._settings)


def _choose_route(state: EngineState, gpu: Routed, no_gpu: Routed, settings: Settings) -> Routed:
    """Choose between the route with the GPU engine and the route without it."""
    if state.is_down:
        if not no_gpu.models:
            return replace(no_gpu, reason=f"{VLLM} cannot serve: {state.detail}")
        # Most people who have no GPU know it, and need not be told on every task.
        worth_saying = state.phase == "failed" and gpu.models[0] == VLLM
        return replace(no_gpu, reason=f"{no_gpu.reason}; {state.detail}") if worth_saying else no_gpu
    if not (state.is_loading and gpu.models[0] == VLLM and no_gpu.models):
        return gpu
    if settings.models[no_gpu.models[0]].is_floor:
        # A few minutes' wait is better than an answer from the small embedded model.
        return gpu
    # vLLM stays ahead of the embedded model, in case the others are down or unaffordable.
    models = sorted((*no_gpu.models, VLLM), key=lambda name: settings.models[name].is_floor)
    return replace(no_gpu, models=tuple(models), reason=f"{gpu.reason}, but {VLLM} is still loading")
