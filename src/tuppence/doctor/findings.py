"""One line of `tuppence doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Diagnosis:
    check: str
    state: Literal["ok", "note", "problem"]
    """`note`: Tuppence works, but could do better."""
    detail: str
    fix: str | None = None
