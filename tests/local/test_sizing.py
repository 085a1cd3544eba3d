import json

import pytest
import yaml

from tuppence.config.gpu.config import VllmConfig
from tuppence.config.gpu.dimensions import dimensions_of
from tuppence.config.gpu.memory_plan import DoesNotFit, size
from tuppence.config.home import Home
from tuppence.config.loader import default_config
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError

QWEN_4B, QWEN_7B, QWEN_14B = (
    "Qwen/Qwen3-4B-AWQ",
    "Qwen/Qwen2.5-7B-Instruct-AWQ",
    "Qwen/Qwen2.5-14B-Instruct-AWQ",
)
SMALL = {
    "num_hidden_layers": 30,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
    "max_position_embeddings": 8192,
}
"""SmolLM2-135M."""


def vllm(**changes):
    return VllmConfig(**default_config()["vllm"] | changes)


def model_folder(tmp_path, config):
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def settings_for(tmp_path, config):
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    return load_settings(Home.default(), path, {})


@pytest.mark.parametrize(
    ("card_gib", "model", "context_tokens", "sequences"),
    [(8, QWEN_4B, 11264, 22), (15, QWEN_14B, 7168, 14), (16, QWEN_14B, 9216, 19), (24, QWEN_14B, 28672, 57)],
)
def test_each_card_gets_its_preset_and_the_limits_in_the_docs(card_gib, model, context_tokens, sequences):
    sizing = size(vllm(), card_gib)
    assert (sizing.model, sizing.context_tokens, sizing.max_sequences) == (model, context_tokens, sequences)
    arguments = sizing.engine_args()
    assert arguments["enable_prefix_caching"] and arguments["max_model_len"] == context_tokens


@pytest.mark.parametrize("card_gib", range(6, 97, 2))
def test_a_full_context_always_fits_beside_the_weights(card_gib):
    sizing = size(vllm(), card_gib)
    memory = sizing.memory
    needed = memory.weights_bytes + memory.reserve_bytes + sizing.context_tokens * memory.token_bytes
    assert needed <= 0.9 * card_gib * 2**30 and sizing.max_sequences >= 3


def test_the_weights_come_to_the_size_of_the_real_file(tmp_path):
    dimensions = dimensions_of(model_folder(tmp_path, SMALL))
    assert dimensions.weights_bytes == pytest.approx(269_060_552, rel=0.001)
    assert dimensions.token_bytes() == 2 * 30 * 3 * 64 * 2


@pytest.mark.parametrize(
    ("scheme", "bits"),
    [
        ({"quant_method": "gptq", "bits": 8, "group_size": -1}, 8),
        ({"quant_method": "fp8"}, 8),
        ({"config_groups": {"all": {"weights": {"num_bits": 4, "group_size": 32}}}}, 4.625),
    ],
)
def test_quantisation_is_read_from_the_models_config(tmp_path, scheme, bits):
    assert (
        dimensions_of(model_folder(tmp_path, {"text_config": SMALL, "quantization_config": scheme})).bits
        == bits
    )


def test_a_cache_in_eight_bits_holds_twice_as_much():
    assert size(vllm(engine_args={"kv_cache_dtype": "fp8"}), 16).memory.cache_tokens // 2 == 19698


@pytest.mark.parametrize(
    ("changes", "card_gib", "suggestion"),
    [
        ({"model": QWEN_14B}, 12, f"vllm.model to {QWEN_7B}"),
        ({"context_tokens": 32768}, 16, "vllm.context_tokens to 19456"),
        ({}, 4, "Ollama"),
    ],
)
def test_what_cannot_fit_is_refused_with_what_can(changes, card_gib, suggestion):
    with pytest.raises(DoesNotFit, match=suggestion):
        size(vllm(**changes), card_gib)


def test_a_model_of_unknown_shape_needs_its_limits_stated(tmp_path):
    model = model_folder(tmp_path, {"model_type": "mamba"})
    with pytest.raises(ValueError, match=r"set vllm\.context_tokens and vllm\.max_sequences"):
        size(vllm(model=model), 16)
    assert size(vllm(model=model, context_tokens=4000, max_sequences=6), 16).tasks_per_replica == 2


def test_the_engine_is_a_free_model_above_the_floor(tmp_path):
    model_folder(tmp_path, SMALL)
    settings = settings_for(tmp_path, {"vllm": {"server_class": "a:B", "card_gb": 8, "model": "./model"}})
    model = settings.models["vllm"]
    assert settings.tiers["local"] == ("vllm", "embedded")
    assert model.price.is_free and model.tools and not model.is_floor and model.endpoint is None
    assert (model.id, model.context_tokens) == (str(tmp_path / "model"), 8192)


def test_without_the_extra_it_is_skipped_and_only_those_who_asked_are_told(tmp_path, monkeypatch):
    monkeypatch.setattr("tuppence.config.resolver.has_vllm", lambda: False)
    settings = settings_for(tmp_path, {})
    assert (settings.tiers["local"], settings.warnings, settings.vllm) == (("embedded",), (), None)
    [warning] = settings_for(tmp_path, {"tiers": {"local": ["vllm", "embedded"]}}).warnings
    assert "scripts/install --vllm" in warning
    with pytest.raises(ConfigError, match="no model can be used: vllm: it is not installed"):
        settings_for(tmp_path, {"tiers": {"local": ["vllm"]}})


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"card_gb": 8, "model": QWEN_14B}, "does not fit"),
        ({"context_tokens": 100_000}, "reads at most 32,768"),
        ({"model": "./missing"}, "cannot read"),
        ({"model": "not a name"}, "neither a folder nor"),
        ({"engine_args": {"max_model_len": 4096}}, "set vllm.context_tokens"),
        ({"min_replicas": 3, "max_replicas": 2}, "min_replicas"),
        ({"device": "cpu"}, "name a small model"),
    ],
)
def test_a_wrong_section_is_refused_when_the_config_loads(tmp_path, section, cause):
    with pytest.raises(ConfigError, match=cause):
        settings_for(tmp_path, {"vllm": {"server_class": "a:B", "card_gb": 16} | section})
