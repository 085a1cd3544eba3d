"""This machine's NVIDIA cards, and whether the software to use them is installed."""

import subprocess
from dataclasses import dataclass
from importlib.util import find_spec

QUERY_TIMEOUT_S = 10
INSTALL_EXTRA = "run `scripts/install --vllm` in the clone, or `pip install '.[vllm]'`"


@dataclass(frozen=True, slots=True)
class Card:
    name: str
    memory_gib: float


def local_cards() -> list[Card]:
    """Empty without a working driver. A card that shares the system's memory reports none, and is left out."""
    query = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(
            query, capture_output=True, text=True, check=True, timeout=QUERY_TIMEOUT_S
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = (line.rpartition(",") for line in listing.splitlines())
    return [Card(name.strip(), int(mib) / 1024) for name, _, mib in rows if mib.strip().isdecimal()]


def has_vllm() -> bool:
    """Checks without importing it, which takes many seconds. A bare folder named vllm does not count."""
    spec = find_spec("vllm")
    return spec is not None and spec.origin is not None
