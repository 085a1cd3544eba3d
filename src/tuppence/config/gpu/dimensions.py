"""A model's dimensions, and the memory that they imply."""

import json
from dataclasses import dataclass
from pathlib import Path

from tuppence.config.loader import packaged
from tuppence.core.messages import Json

HALF_BITS = 16
"""vLLM holds whatever is not quantised in 16 bits."""
_BITS_OF_METHOD = {"fp8": 8, "bitsandbytes": 4, "mxfp4": 4}
_FIX = "give the Hugging Face name or the folder of a chat model"


class HubUnreachable(ValueError):
    """Hugging Face could not be reached, so the same config may work later."""


@dataclass(frozen=True, slots=True)
class Dimensions:
    layers: int
    kv_heads: int
    head_size: int
    context_tokens: int
    layer_weights: int
    """The number of weights in all layers together. These are what quantisation shrinks."""
    embedding_weights: int
    bits: float
    """Bits for each layer weight, with its share of the scales."""

    @property
    def weights_bytes(self) -> int:
        return round((self.layer_weights * self.bits + self.embedding_weights * HALF_BITS) / 8)

    def token_bytes(self, cache_bits: int = HALF_BITS) -> int:
        """A key and a value for each head of each layer."""
        return 2 * self.layers * self.kv_heads * self.head_size * cache_bits // 8


def dimensions_of(model: str, quantization: str | None = None) -> Dimensions | None:
    """None where the model's config does not describe an ordinary transformer."""
    config = packaged("gpus")["dimensions"].get(model) or _read_config(model)
    try:
        return _parse(config, quantization)
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError):
        return None


def _parse(config: Json, quantization: str | None) -> Dimensions:
    text = config | (config.get("text_config") or {})
    layers, width, heads = (int(text[k]) for k in ("num_hidden_layers", "hidden_size", "num_attention_heads"))
    kv_heads = int(text.get("num_key_value_heads") or heads)
    head_size = int(text.get("head_dim") or width // heads)
    experts = int(
        text.get("num_experts") or text.get("num_local_experts") or text.get("n_routed_experts") or 1
    )
    inner = int(text.get("moe_intermediate_size") or text["intermediate_size"])
    if min(layers, width, kv_heads, head_size, inner) < 1:
        raise ValueError("a dimension is not positive")
    attention = 2 * width * head_size * (heads + kv_heads)
    return Dimensions(
        layers,
        kv_heads,
        head_size,
        int(text["max_position_embeddings"]),
        layers * (attention + 3 * width * inner * experts),
        int(text["vocab_size"]) * width * (1 if text.get("tie_word_embeddings") else 2),
        _bits(config.get("quantization_config") or {"quant_method": quantization}),
    )


def _bits(scheme: Json) -> float:
    if groups := scheme.get("config_groups"):
        weights = next(iter(groups.values()))["weights"]
        scheme = {"bits": weights["num_bits"], "group_size": weights.get("group_size")}
    if scheme.get("load_in_8bit"):
        return 8
    bits = scheme.get("bits") or _BITS_OF_METHOD.get(scheme.get("quant_method") or "", HALF_BITS)
    group = scheme.get("group_size") or 0
    # Each group has a scale in 16 bits and a zero point in the weights' own.
    return float(bits + (HALF_BITS + bits) / group if group > 0 else bits)


def _read_config(model: str) -> Json:
    path = Path(model, "config.json") if Path(model).is_absolute() else _from_hub(model)
    try:
        return dict(json.loads(path.read_bytes()))
    except OSError as error:
        raise ValueError(f"vllm.model: cannot read {path}: {error.strerror}; {_FIX}") from None
    except (ValueError, TypeError):
        raise ValueError(f"vllm.model: {path} is not a JSON object; {_FIX}") from None


def _from_hub(model: str) -> Path:
    """The hub is asked once. After that the file is in its cache."""
    import httpx2
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, "config.json")
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, "config.json"))
    except errors.HFValidationError:
        raise ValueError(f"vllm.model: {model!r} is neither a folder nor a model's name; {_FIX}") from None
    except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError):
        fix = "check the name; for a gated model, accept its terms and set HF_TOKEN"
        raise ValueError(f"vllm.model: Hugging Face has no {model}, or refuses it; {fix}") from None
    except (httpx2.HTTPError, OSError):
        fix = "check the name and the network, or give a folder that holds the model"
        raise HubUnreachable(f"vllm.model: cannot fetch the dimensions of {model}; {fix}") from None
