"""Sentence embeddings from a small ONNX model on this machine."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tuppence.core.errors import Unavailable
from tuppence.core.paths import typed_path
from tuppence.core.text import shorten, well_formed

Vectors: TypeAlias = NDArray[np.float32]

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
"""In order of preference. 8-bit weights search as well, in a quarter of the space and under half the time."""
_MAX_TOKENS = 256
"""The length that small sentence models are trained for. The rest of a text is ignored."""
_MAX_CHARS = _MAX_TOKENS * 16
_FIX = "Set search.model to the Hugging Face name or the folder of a sentence model in ONNX format."


class EmbedderUnavailable(Unavailable):
    pass


class Embedder:
    """`model` is a Hugging Face name or a folder. It is loaded on first use. Every method blocks."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._loading = threading.Lock()
        self._encoder: _Encoder | None = None

    def load(self) -> None:
        """Goes to the hub only when the model is not on this machine. May be tried again after a failure."""
        self._loaded()

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row of length 1 for each text: the mean of its tokens, as sentence-transformers pools them."""
        encoder = self._loaded()
        # One by one: an 8-bit model scales a batch as a whole, so a text's vector would depend on its neighbours.
        means = [encoder.tokens(text).mean(axis=0) for text in texts]
        return unit(np.array(means, np.float32).reshape(-1, encoder.width))

    def embed_tokens(self, text: str) -> Vectors:
        """One unscaled row for each token in its context. The first and last are the model's special tokens."""
        return self._loaded().tokens(text)

    def _loaded(self) -> "_Encoder":
        with self._loading:
            if self._encoder is None:
                tokenizer, weights = _locate(self.model)
                try:
                    self._encoder = _Encoder(tokenizer, weights)
                except Exception as error:  # Neither library has a base class for its errors.
                    cause = shorten(str(error), 200)
                    raise EmbedderUnavailable(f"Cannot load {self.model}: {cause}. {_FIX}") from error
            return self._encoder


class _Encoder:
    def __init__(self, tokenizer: Path, weights: Path) -> None:
        # The variable is read when the library starts, and the call covers Windows.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self.width: int = self.tokens("a").shape[1]

    def tokens(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(well_formed(text[:_MAX_CHARS])).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors: Vectors = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return vectors


def unit(vectors: Vectors) -> Vectors:
    """Each row scaled to length 1. A row of zeros stays so."""
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def _locate(model: str) -> tuple[Path, Path]:
    folder = typed_path(model)
    if folder.is_dir():
        found = _files(lambda name: folder / name if (folder / name).is_file() else None)
    elif model.startswith(("/", ".", "~")):
        raise EmbedderUnavailable(f"The model folder {model} does not exist. {_FIX}")
    else:
        found = _files(partial(_from_hub, model, True)) or _files(partial(_from_hub, model, False))
    if found is None:
        raise EmbedderUnavailable(f"Found no {_TOKENIZER} and {_WEIGHTS[1]} for {model}. {_FIX}")
    return found


def _files(find: Callable[[str], Path | None]) -> tuple[Path, Path] | None:
    tokenizer = find(_TOKENIZER)
    weights = tokenizer and next(filter(None, map(find, _WEIGHTS)), None)
    return (tokenizer, weights) if tokenizer and weights else None


def _from_hub(model: str, cached_only: bool, file: str) -> Path | None:
    import httpx2
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, file, local_files_only=cached_only))
    except errors.HFValidationError:
        raise EmbedderUnavailable(f"{model!r} is neither a folder nor a model name. {_FIX}") from None
    except (httpx2.HTTPError, OSError) as error:
        refusal = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        status = refusal.response.status_code if isinstance(refusal, errors.HfHubHTTPError) else None
        if cached_only or status in (401, 403, 404):
            return None
        raise EmbedderUnavailable(
            f"Cannot download {model}: {shorten(str(error.__cause__ or error), 200)}. "
            "Check the network and the disk, or set search.model to a folder that holds the model."
        ) from error
