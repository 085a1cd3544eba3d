"""The doctor's checks on the embedded engine: that it runs on this processor, and that its model fits."""

import platform
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tuppence.config.settings import Settings
from tuppence.doctor.findings import Diagnosis, State
from tuppence.doctor.machine import SERVICE_BYTES, gb
from tuppence.doctor.weights import download, weights_bytes
from tuppence.local.embedded.config import EMBEDDED
from tuppence.local.embedded.download import locate
from tuppence.local.embedded.wire import EngineError

IMPORT_TIMEOUT_S = 20
ENGINE_BYTES = 500_000_000
WEIGHT_COPIES = 2
"""On a CPU the weights are widened to 32 bits. Quantising them, on first use, takes as much."""
_OTHERWISE = f"take `{EMBEDDED}` out of the tiers"


def embedded(settings: Settings, is_asked_for: bool, memory_bytes: int) -> Iterator[Diagnosis]:
    if (model := settings.models.get(EMBEDDED)) is None:
        return
    # By default it is only the last resort, which other models make needless.
    state: State = "problem" if is_asked_for or len(settings.models) == 1 else "note"
    if problem := _engine_problem():
        detail = f"the engine cannot run on this {platform.system()} {platform.machine()} machine: {problem}"
        yield Diagnosis(EMBEDDED, state, detail, f"use a server such as Ollama or a key, and {_OTHERWISE}")
        return
    size = weights_bytes(model.id)
    needed = ENGINE_BYTES + WEIGHT_COPIES * (size or 0)
    detail = f"{model.id} needs at least {gb(needed)} of memory"
    if size is None:
        yield Diagnosis(EMBEDDED, "note", f"the size of {model.id} is not known until its files are here")
    elif SERVICE_BYTES + needed > memory_bytes:
        detail += f" beside the service's {gb(SERVICE_BYTES)}, and there is {gb(memory_bytes)}"
        yield Diagnosis(EMBEDDED, state, detail, f"add memory, set a smaller embedded.model, or {_OTHERWISE}")
    else:
        yield Diagnosis(EMBEDDED, "ok", detail)
    if Path(model.id).is_absolute():
        try:
            locate(model.id, lambda _: None)
        except EngineError as error:
            cause, _, fix = error.detail.rpartition(". ")
            yield Diagnosis(EMBEDDED, state, cause, fix)
    elif size:
        yield from download(model.id, size, state)


def _engine_problem() -> str | None:
    """Loads the library in a process of its own, which an instruction that the processor lacks would kill."""
    command = [sys.executable, "-P", "-c", "import mistralrs"]
    try:
        trial = subprocess.run(command, capture_output=True, text=True, timeout=IMPORT_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return None
    if trial.returncode == -signal.SIGILL:
        return "the processor lacks an instruction that mistralrs uses"
    if trial.returncode:
        return trial.stderr.strip().rpartition("\n")[2] or f"mistralrs ended with code {trial.returncode}"
    return None
