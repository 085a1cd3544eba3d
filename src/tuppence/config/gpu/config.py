"""The config of the GPU engine."""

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
    card_gb: Annotated[float, Field(gt=0, le=1024)] | None = None
    """The memory of the cluster's smallest card; null is this machine's, or 16 where it has none."""
    model: Annotated[str, Field(min_length=1)] | None = None
    """The model, as a Hugging Face name or a folder; null takes the card's preset from gpus.yaml."""
    context_tokens: Positive | None = None
    """The context window; null is worked out from the model's dimensions and the card's memory."""
    max_sequences: Positive | None = None
    """How many sequences one replica generates at once; null is worked out from the card's memory."""
    max_output_tokens: Positive = 2048
    """The output limit of one reply."""
    memory_share: Annotated[float, Field(gt=0, le=1)] = 0.9
    """The share of the card's memory that vLLM uses; lower it where the card also drives a display."""
    tool_parser: str | None = "hermes"
    """vLLM's name for the model's tool-call format; null for a model without tools."""
    min_replicas: Count = 1
    """The replicas that stay loaded; 0 frees the card when idle, at the price of a reload."""
    max_replicas: Positive = 64
    """The most replicas that run, and never more than the cluster has GPUs."""
    upscale_s: Seconds = 10
    """How long the replicas must be full before another starts."""
    downscale_s: Seconds = 600
    """How long a replica must be spare before it stops."""
    max_queued: Count = 32
    """Tasks that may wait for a full engine; the rest hand over at once."""
    load_wait_s: Seconds = 1800
    """How long a task with nowhere else to go waits for the download and the load."""
    device: Literal["gpu", "cpu"] = "gpu"
    """cpu needs vLLM's CPU build, and is for checking a set-up."""
    engine_args: Json = Field(default_factory=dict)
    """Extra arguments for vLLM, applied last, such as {kv_cache_dtype: fp8}."""
    server_class: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
    """module:Class to run in each replica instead of vLLM; see docs/local.md."""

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
