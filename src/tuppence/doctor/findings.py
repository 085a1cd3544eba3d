"""One line of `tuppence doctor`."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

State: TypeAlias = Literal["ok", "note", "problem"]


@dataclass(frozen=True, slots=True)
class Diagnosis:
    check: str
    state: State
    """`note`: Tuppence works, but could do better."""
    detail: str
    fix: str | None = None
