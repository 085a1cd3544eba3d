"""Loads and runs the model with mistralrs, inside the worker process."""

import hashlib
import json
import multiprocessing
import os
import re
import shutil
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tuppence.core.calls import Loading, OnProgress, TextDelta
from tuppence.local.embedded.wire import EngineError, Generate, Generated, Load, first_line

# The chat template is applied inside mistralrs, so its share of the context is allowed for, not counted.
_TEMPLATE_TOKENS = 40
_TEMPLATE_TOKENS_PER_MESSAGE = 6
_MIN_OUTPUT_TOKENS = 64


class LoadedModel:
    def __init__(self, folder: Path, load: Load, on_progress: OnProgress) -> None:
        # mistralrs looks on the hub for any file that it misses, unless told not to.
        os.environ["HF_HUB_OFFLINE"] = "1"
        try:
            self._control_tokens = _control_tokens(folder)
            if load.quantize:
                saved = _quantized(folder, load, on_progress)
                on_progress(Loading(f"Loading {load.model}"))
                self._runner = _runner(saved, from_uqff=sorted(map(str, saved.glob("*.uqff"))))
            else:
                self._runner = _runner(folder)
        except EngineError:
            raise
        except Exception as error:
            raise EngineError(
                "bad_request",
                f"Cannot load {load.model}: {first_line(error)}. "
                "Set embedded.model to a chat model that mistral.rs supports, and check embedded.quantize.",
            ) from error
        self._context_tokens = min(
            load.context_tokens, self._runner.max_sequence_length() or load.context_tokens
        )

    def generate(self, request: Generate, on_progress: OnProgress) -> Generated:
        import mistralrs

        chat = [m | {"content": as_plain_text(m["content"], self._control_tokens)} for m in request.chat]
        try:
            tokens = sum(len(self._runner.tokenize_text(m["content"], False, None)) for m in chat)
            tokens += _TEMPLATE_TOKENS + _TEMPLATE_TOKENS_PER_MESSAGE * len(chat)
            chunks = self._runner.send_chat_completion_request(
                mistralrs.ChatCompletionRequest(
                    messages=chat,
                    model="default",
                    stream=True,
                    max_tokens=output_room(tokens, request.max_tokens, self._context_tokens),
                    temperature=request.temperature,
                    top_p=request.top_p,
                    repetition_penalty=request.repetition_penalty,
                    grammar=request.grammar,
                    grammar_type="lark" if request.grammar else None,
                    enable_thinking=False,
                )
            )
            text = []
            for chunk in chunks:
                if delta := chunk.choices[0].delta.content:
                    text.append(delta)
                    on_progress(TextDelta(delta))
                if usage := chunk.usage:
                    cut_short = chunk.choices[0].finish_reason != "stop"
                    return Generated("".join(text), cut_short, usage.prompt_tokens, usage.completion_tokens)
        except ValueError as error:
            raise EngineError("bad_request", f"The embedded model failed: {first_line(error)}.") from error
        raise EngineError("malformed", "The embedded model's reply ended early.")


def output_room(prompt_tokens: int, max_tokens: int, context_tokens: int) -> int:
    """The output limit that the context leaves, or a refusal when that is too little for an answer."""
    room = context_tokens - prompt_tokens
    if room < min(max_tokens, _MIN_OUTPUT_TOKENS):
        raise EngineError(
            "too_long",
            f"The prompt has about {prompt_tokens:,} tokens and the embedded model reads {context_tokens:,}, "
            "its answer included. Shorten it, raise embedded.context_tokens, or use a larger model.",
        )
    return min(max_tokens, room)


def as_plain_text(text: str, control_tokens: list[str]) -> str:
    """Break up tokens such as `<|im_end|>`, with which a file could otherwise open a system message."""
    text = text.encode(errors="replace").decode()  # Rust strings cannot hold lone surrogates.
    if not control_tokens:
        return text
    return re.sub("|".join(map(re.escape, control_tokens)), lambda m: f"{m[0][0]} {m[0][1:]}", text)


def _control_tokens(folder: Path) -> list[str]:
    added = json.loads((folder / "tokenizer.json").read_bytes()).get("added_tokens", [])
    return [token["content"] for token in added if token["special"]]


def _runner(folder: Path, quantize: str | None = None, **options: Any) -> Any:
    import mistralrs

    which: Any = mistralrs.Which.Plain(model_id=str(folder), **options)
    return mistralrs.Runner(
        which,
        in_situ_quant=quantize,
        max_seqs=1,  # Batches fail on quantised weights.
        prefix_cache_n=2,  # One for choosing a tool and one for answering; each holds a whole KV cache.
        token_source="none",
    )


def _quantized(folder: Path, load: Load, on_progress: OnProgress) -> Path:
    """Quantise once and keep the result, which then loads in a fraction of the time and memory."""
    from filelock import FileLock

    files = sorted((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in folder.iterdir() if f.is_file())
    source = json.dumps([str(folder), files, load.quantize, version("mistralrs")])
    saved = Path(load.cache_dir).resolve() / "quantized" / hashlib.sha256(source.encode()).hexdigest()[:16]
    saved.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(saved.with_suffix(".lock")):
        if not saved.exists():
            on_progress(Loading(f"Quantising {load.model} (first use only)"))
            partial = saved.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            # In a process of its own, which hands the memory of the full weights back when it ends.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(_write_quantized, folder, load.quantize, partial).result()
            partial.rename(saved)
    return saved


def _write_quantized(folder: Path, quantize: str | None, target: Path) -> None:
    import mistralrs

    # The default on a CPU would first widen every weight to 32 bits, which doubles the memory needed.
    _runner(folder, quantize, write_uqff=str(target / "weights.uqff"), dtype=mistralrs.ModelDType.BF16)
