"""Deploying the GPU engine once the cluster has a GPU."""

import logging
import time

from tuppence.actors.engines import VLLM_APP, EngineState, read_engine_state
from tuppence.config.gpu.memory_plan import Sizing
from tuppence.core.text import count

log = logging.getLogger("tuppence")

RETRY_S = 600
"""After a failed start, such as a broken download. A change in the cluster's GPUs brings the next try forward."""


class VllmDeployer:
    """An engine that the operator deployed is used as it is, and left alone."""

    def __init__(self, sizing: Sizing) -> None:
        self._sizing = sizing
        self._last_logged = ""
        self._nodes: frozenset[str] = frozenset()
        self._retry_at = 0.0
        self._deployed = False

    def due(self) -> bool:
        """Whether to deploy now. It also logs each change of state."""
        state = read_engine_state(self._sizing.config)
        if (description := _describe(state)) != self._last_logged:
            log.info("%s: %s.", self._sizing.model, description)
            self._last_logged = description
        nodes, self._nodes = self._nodes, state.nodes
        if state.phase != "failed":
            self._retry_at = time.monotonic() + RETRY_S
            return state.phase == "absent"
        return self._deployed and (bool(state.nodes - nodes) or time.monotonic() >= self._retry_at)

    def deploy(self) -> None:
        """Return without waiting for the model, which takes minutes to load."""
        # Imported here, since a machine without a GPU never needs them.
        from ray import serve

        from tuppence.serve.vllm_app import vllm_app

        self._deployed, self._retry_at = True, time.monotonic() + RETRY_S
        target = serve.RunTarget(vllm_app(self._sizing), VLLM_APP, None)
        serve.run_many([target], wait_for_applications_running=False)


def _describe(state: EngineState) -> str:
    if state.phase == "ready":
        return f"ready, with {count(state.replicas, 'replica')}"
    return state.detail.rstrip(".") or ("unloaded while idle" if state.phase == "asleep" else "loading")
