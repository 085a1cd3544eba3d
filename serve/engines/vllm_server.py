"""vLLM, by way of `ray.serve.llm`. Only a replica loads this, since vLLM's import costs a gigabyte."""

import json
from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

from pydantic import ValidationError

from tuppence.config.gpu.memory_plan import Sizing
from tuppence.config.gpu.requirements import unmet_requirements
from tuppence.core.messages import Json


def llm_config(sizing: Sizing) -> Any:
    from ray.serve.llm import LLMConfig

    return LLMConfig.model_validate(
        {
            "model_loading_config": {"model_id": sizing.model, "model_source": sizing.model},
            # All that this chooses is where vLLM's worker runs: as a child of the replica, on the replica's card.
            # With `gpu` it is an actor of its own, which opens an unguarded port on every interface.
            "accelerator_config": {"kind": "cpu"},
            "engine_kwargs": sizing.engine_args(),
        }
    )


class VllmServer:
    def __init__(self, sizing: Sizing) -> None:
        if sizing.config.device == "gpu" and (unmet := unmet_requirements()):
            raise RuntimeError(". ".join(map(str, unmet)))
        from ray.serve.llm import LLMServer
        from ray.serve.llm.openai_api_models import ChatCompletionRequest

        self._model = sizing.model
        self._request: Any = ChatCompletionRequest
        self._server: Any = LLMServer.sync_init(llm_config(sizing))

    async def start(self) -> None:
        await self._server.start()

    async def check_health(self) -> None:
        await self._server.check_health()

    async def chat(self, body: Json) -> AsyncIterator[Json]:
        try:
            # Left to Serve, all the requests of one batch would have the same id.
            request = self._request(**body | {"model": self._model, "request_id": uuid4().hex})
        except ValidationError as error:
            yield {"error": {"code": 400, "message": error.errors()[0]["msg"]}}
            return
        async for items in await self._server.chat(request):
            for item in items:
                if not isinstance(item, str):
                    yield item.model_dump()
                elif (data := item.removeprefix("data:").strip()) != "[DONE]":
                    yield json.loads(data)
