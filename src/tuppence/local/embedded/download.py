"""Finds the embedded model's files, downloading them from Hugging Face if need be."""

import io
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tuppence.core.calls import Loading, OnProgress
from tuppence.core.paths import typed_path
from tuppence.local.embedded.wire import EngineError, first_line

_REQUIRED = ("config.json", "tokenizer.json")
_OPTIONAL = ("tokenizer_config.json", "generation_config.json", "chat_template.jinja", "chat_template.json")
_WEIGHTS, _SHARDS = "model.safetensors", "model.safetensors.index.json"
_FIX = "Set embedded.model to the Hugging Face name or the folder of a chat model in safetensors format."


def locate(model: str, on_progress: OnProgress) -> Path:
    """Find the model's files, going to the hub only when they are not on this machine."""
    folder = typed_path(model)
    if not folder.is_dir():
        if model.startswith(("/", ".", "~")):
            raise EngineError("bad_request", f"The model folder {model} does not exist. {_FIX}")
        folder = _from_hub(model, on_progress)
    for pattern in (*_REQUIRED, "*.safetensors"):
        if not any(folder.glob(pattern)):
            raise EngineError("bad_request", f"The model {model} has no {pattern} file. {_FIX}")
    return folder.resolve()


def _from_hub(model: str, on_progress: OnProgress) -> Path:
    """Fetches each file by name, since a mirror may serve a model's files but not their listing."""
    import httpx2
    from huggingface_hub import errors

    try:
        if folder := _gather(partial(_cached, model)):
            return folder
        on_progress(Loading(f"Downloading {model}"))
        if folder := _gather(partial(_downloaded, model, on_progress)):
            return folder
    except errors.HFValidationError:
        raise EngineError("bad_request", f"{model!r} is neither a folder nor a model name. {_FIX}") from None
    except (httpx2.HTTPError, OSError) as error:
        raise _explain(model, error) from error
    raise EngineError(
        "bad_request",
        f"Hugging Face has no model {model} with {', '.join(_REQUIRED)} and safetensors weights, or refuses "
        "access to it. Check embedded.model; for a gated model, accept its terms and set HF_TOKEN.",
    )


def _gather(fetch: Callable[[str], Path | None]) -> Path | None:
    """The weights come last, so a folder that has them is whole."""
    if not all(map(fetch, _REQUIRED)):
        return None
    for name in _OPTIONAL:
        fetch(name)
    if (index := fetch(_SHARDS)) is None:
        return (weights := fetch(_WEIGHTS)) and weights.parent
    shards = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    return index.parent if all(map(fetch, shards)) else None


def _cached(model: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(model, name)
    return Path(found) if isinstance(found, str) else None


def _downloaded(model: str, on_progress: OnProgress, name: str) -> Path | None:
    import httpx2
    from huggingface_hub import errors, hf_hub_download

    bar = _progress_bar(model, on_progress if name.endswith(".safetensors") else lambda _: None)
    try:
        return Path(hf_hub_download(model, name, tqdm_class=bar))
    except (httpx2.HTTPError, OSError) as error:
        refusal = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        if isinstance(refusal, errors.HfHubHTTPError) and refusal.response.status_code in (401, 403, 404):
            return None
        raise


def _explain(model: str, error: Exception) -> EngineError:
    import httpx2

    if isinstance(error, OSError) and error.errno and not isinstance(error, httpx2.HTTPError):
        return EngineError(
            "bad_request",
            f"Cannot store {model}: {first_line(error)}. Point HF_HOME at a writable folder with free space.",
        )
    return EngineError(
        "unreachable",
        f"Cannot download {model}: {first_line(error.__cause__ or error)}. "
        "Check the network, or set embedded.model to a folder that holds the model.",
    )


def _progress_bar(model: str, on_progress: OnProgress) -> Any:
    """The hub reports through tqdm, and may count a file's bytes twice: as received and as written."""
    from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]

    done_bytes = 0

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options |= {"file": io.StringIO(), "disable": False}
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def display(self, *_: Any, **__: Any) -> bool:
            nonlocal done_bytes
            if self.unit == "B" and self.total:
                done_bytes = min(max(done_bytes, int(self.n)), int(self.total))
                on_progress(Loading(f"Downloading {model}", done_bytes, int(self.total)))
            return True

    return Bar
