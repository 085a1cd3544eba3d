"""One line of `tuppence doctor`."""

from collections.abc import Iterable, Iterator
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


def rows_of(findings: Iterable[Diagnosis]) -> Iterator[tuple[str, str, str]]:
    for finding in findings:
        yield finding.state, finding.check, finding.detail
        if finding.fix:
            yield "", "", f"Fix: {finding.fix}"
