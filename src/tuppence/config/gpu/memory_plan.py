"""Chooses the GPU engine's model, context and concurrency to fit the card's memory."""

from dataclasses import dataclass
from pathlib import Path

from tuppence.config.gpu.cards import local_cards
from tuppence.config.gpu.config import VllmConfig
from tuppence.config.gpu.dimensions import HALF_BITS, Dimensions, dimensions_of
from tuppence.config.loader import packaged
from tuppence.config.values import model_source
from tuppence.core.messages import Json

GIB = 2**30
DEFAULT_CARD_GB = 16
CONTEXT_STEP_TOKENS = 1024
CANDIDATES = 3
"""The sequences that one task generates at once."""
_CPU_SEQUENCES = 4 * CANDIDATES


class DoesNotFit(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Memory:
    """How a card is divided."""

    card_gib: float
    usable_bytes: int
    weights_bytes: int
    reserve_bytes: int
    token_bytes: int

    @property
    def cache_tokens(self) -> int:
        return max(0, self.usable_bytes - self.weights_bytes - self.reserve_bytes) // self.token_bytes

    def __str__(self) -> str:
        return (
            f"{self.usable_bytes / GIB:.1f} GiB usable of {self.card_gib:.3g}, "
            f"less {self.weights_bytes / GIB:.1f} of weights and {self.reserve_bytes / GIB:.1f} in reserve, "
            f"holds {self.cache_tokens:,} tokens at {self.token_bytes // 1024} KiB each"
        )


@dataclass(frozen=True, slots=True)
class Sizing:
    config: VllmConfig
    model: str
    context_tokens: int
    max_sequences: int
    memory: Memory | None = None
    """None on the CPU, and for a model whose limits the operator had to state."""

    @property
    def tasks_per_replica(self) -> int:
        return max(1, self.max_sequences // CANDIDATES)

    def engine_args(self) -> Json:
        config = self.config
        arguments: Json = {
            "max_model_len": self.context_tokens,
            "max_num_seqs": self.max_sequences,
            "enable_prefix_caching": True,
            "enable_prompt_tokens_details": True,
            # Or the model's own file would fill in whatever sampling a request leaves out.
            "generation_config": "vllm",
        }
        if config.device == "gpu":
            arguments["gpu_memory_utilization"] = config.memory_share
            arguments["max_num_batched_tokens"] = max(packaged("gpus")["step_tokens"], self.max_sequences)
        if config.tool_parser:
            arguments |= {"enable_auto_tool_choice": True, "tool_call_parser": config.tool_parser}
        return arguments | config.engine_args


def size_for_this_machine(config: VllmConfig, folder: Path) -> Sizing:
    """`folder` is where a relative `vllm.model` starts."""
    if config.model:
        config = config.model_copy(update={"model": model_source(config.model, folder)})
    card_gib = config.card_gb or min((card.memory_gib for card in local_cards()), default=DEFAULT_CARD_GB)
    return size(config, card_gib)


def size(config: VllmConfig, card_gib: float) -> Sizing:
    figures = packaged("gpus")
    model = config.model or preset_for(card_gib)
    dimensions = dimensions_of(model, config.engine_args.get("quantization"))
    if dimensions is None:
        if config.context_tokens is None or config.max_sequences is None:
            fix = "set vllm.context_tokens and vllm.max_sequences yourself"
            raise ValueError(f"vllm.model: the config.json of {model} does not give its dimensions; {fix}")
        return Sizing(config, model, config.context_tokens, config.max_sequences)
    if (config.context_tokens or 0) > dimensions.context_tokens:
        raise ValueError(
            f"vllm.context_tokens: {model} reads at most {dimensions.context_tokens:,}; lower it"
        )

    least = config.context_tokens or min(figures["min_context_tokens"], dimensions.context_tokens)
    if config.device == "cpu":
        return Sizing(config, model, least, config.max_sequences or _CPU_SEQUENCES)
    memory = _memory(config, dimensions, card_gib)
    if memory.cache_tokens < least:
        raise DoesNotFit(
            f"vllm: {model} does not fit with a context of {least:,} tokens: {memory}. "
            f"{_suggestion(config, memory)}"
        )
    # Half of the cache, so that one long task leaves room for the others.
    half = max(least, _rounded(memory.cache_tokens // 2))
    context = min(half, dimensions.context_tokens, figures["max_context_tokens"])
    sequences = min(memory.cache_tokens // figures["typical_sequence_tokens"], figures["max_sequences"])
    return Sizing(
        config,
        model,
        config.context_tokens or context,
        config.max_sequences or max(CANDIDATES, sequences),
        memory,
    )


def preset_for(card_gib: float) -> str:
    figures = packaged("gpus")
    presets: dict[int, str] = figures["presets"]
    reached = [gb for gb in presets if gb * figures["reported_share"] <= card_gib]
    return presets[max(reached, default=min(presets))]


def _memory(config: VllmConfig, dimensions: Dimensions, card_gib: float) -> Memory:
    cache_bits = 8 if str(config.engine_args.get("kv_cache_dtype")).startswith("fp8") else HALF_BITS
    return Memory(
        card_gib,
        int(card_gib * GIB * config.memory_share),
        dimensions.weights_bytes,
        int(packaged("gpus")["reserve_gib"] * GIB),
        dimensions.token_bytes(cache_bits),
    )


def _suggestion(config: VllmConfig, memory: Memory) -> str:
    least = packaged("gpus")["min_context_tokens"]
    if memory.cache_tokens >= least:
        return f"Set vllm.context_tokens to {_rounded(memory.cache_tokens)} or less."
    fitting = {
        name: dimensions.weights_bytes
        for name in packaged("gpus")["dimensions"]
        if (dimensions := dimensions_of(name))
        and _memory(config, dimensions, memory.card_gib).cache_tokens >= 2 * least
    }
    if fitting:
        return f"Set vllm.model to {max(fitting, key=fitting.__getitem__)}, which fits."
    return (
        "Set vllm.model to a smaller model, or use a server such as Ollama, which can spill into main memory."
    )


def _rounded(tokens: int) -> int:
    return tokens // CONTEXT_STEP_TOKENS * CONTEXT_STEP_TOKENS
