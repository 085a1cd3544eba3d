"""The size of a model's weights, and whether there is room to download them. The hub is not asked."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, errors, try_to_load_from_cache

from tuppence.config.gpu.dimensions import dimensions_of
from tuppence.doctor.findings import Diagnosis, State
from tuppence.doctor.machine import free_bytes, gb, write_problem

_WEIGHTS_IN_NAME = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([mb])(?![a-z\d])")
"""As in `SmolLM2-360M` and `Mixtral-8x7B`."""


def weights_bytes(model: str) -> int | None:
    """By its files where they are here, or else by its name, at 16 bits a weight."""
    described = 0
    if folder := _folder(model):
        with suppress(ValueError):
            described = dimensions.weights_bytes if (dimensions := dimensions_of(str(folder))) else 0
    named = (
        2 * int(experts or 1) * float(number) * (1e9 if unit == "b" else 1e6)
        for experts, number, unit in _WEIGHTS_IN_NAME.findall(Path(model).name.lower())
    )
    return max(described, _stored_bytes(model)) or round(max(named, default=0)) or None


def download(model: str, size_bytes: int, state: State) -> Iterator[Diagnosis]:
    """Says nothing unless the model has yet to be downloaded, and cannot be."""
    # The size is an estimate, so a model that is all here may seem a little short.
    if Path(model).is_absolute() or (needed := size_bytes - _stored_bytes(model)) < size_bytes / 10:
        return
    cache, fix = Path(constants.HF_HUB_CACHE), "point HF_HOME at a writable folder with free space"
    if problem := write_problem(cache):
        yield Diagnosis("download", state, f"{model} cannot be downloaded, since {problem}", fix)
    elif (free := free_bytes(cache)) < needed:
        detail = f"{model} needs about {gb(needed)} of disk, and {cache} has {gb(free)} free"
        yield Diagnosis("download", state, detail, fix)


def _folder(model: str) -> Path | None:
    if Path(model).is_absolute():
        return Path(model)
    with suppress(errors.HFValidationError, OSError):
        if isinstance(found := try_to_load_from_cache(model, "config.json"), str):
            return Path(found).parent
    return None


def _stored_bytes(model: str) -> int:
    if (folder := _folder(model)) is None:
        return 0
    # Some folders hold the same weights twice, under other names.
    files = [*folder.glob("model*.safetensors")] or [*folder.glob("*.safetensors")]
    return sum(file.stat().st_size for file in files if file.exists())
