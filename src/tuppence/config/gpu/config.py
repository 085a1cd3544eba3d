"""The `vllm` section of a config. Defaults and their meanings are in configs/vllm.yaml."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from tuppence.config.values import Count, Positive, Seconds
from tuppence.core.messages import Json
from tuppence.core.requests import Strict

VLLM = "vllm"
"""The name by which tiers refer to Tuppence's own vLLM deployment."""

_SET_ELSEWHERE = {
    "model": "model",
    "max_model_len": "context_tokens",
    "max_num_seqs": "max_sequences",
    "gpu_memory_utilization": "memory_share",
    "tool_call_parser": "tool_parser",
}
"""Arguments of vLLM that routing and sizing must know, and the keys that set them."""


class VllmConfig(Strict):
    card_gb: Annotated[float, Field(gt=0, le=1024)] | None
    model: Annotated[str, Field(min_length=1)] | None
    context_tokens: Positive | None
    max_sequences: Positive | None
    max_output_tokens: Positive
    memory_share: Annotated[float, Field(gt=0, le=1)]
    tool_parser: str | None
    min_replicas: Count
    max_replicas: Positive
    upscale_s: Seconds
    downscale_s: Seconds
    max_queued: Count
    load_wait_s: Seconds
    device: Literal["gpu", "cpu"]
    engine_args: Json
    server_class: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None

    @model_validator(mode="after")
    def _is_consistent(self) -> "VllmConfig":
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas is above max_replicas; lower it")
        if self.device == "cpu" and self.model is None:
            raise ValueError("the presets are for GPUs; with `device: cpu`, name a small model")
        for argument, key in _SET_ELSEWHERE.items():
            if argument in self.engine_args:
                raise ValueError(f"engine_args.{argument} cannot be set there; set vllm.{key} instead")
        for argument in ("tensor_parallel_size", "pipeline_parallel_size"):
            if self.engine_args.get(argument, 1) != 1:
                raise ValueError(f"engine_args.{argument} is not supported: each replica has one card")
        return self
