"""The errands of configs/errands.yaml, and how the outcome of one is judged."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from tuppence.config.loader import packaged
from tuppence.errands.shop import log_of

Half: TypeAlias = Literal["tuning", "held-out"]


@dataclass(frozen=True, slots=True)
class Errand:
    name: str
    half: Half
    prompt: str
    says: str = ""
    """A pattern that the answer must contain."""
    never: str | None = None
    """A pattern that the answer must not contain."""
    refunds: list[int] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """By file name, a pattern for all of its text afterwards. Every other file must be as it was."""


@dataclass(frozen=True, slots=True)
class ErrandOutcome:
    errand: str
    status: str
    answer: str
    right: bool
    wrong_writes: int
    """Refunds that were not due or were made again, and files that were left with the wrong text."""

    @property
    def wrongly_done(self) -> bool:
        return self.status == "done" and not self.right


def errands(half: Half | None = None, one_each: bool = False) -> list[Errand]:
    """With `one_each`, only the first of each kind in a half."""
    halves: tuple[Half, ...] = ("tuning", "tuning", "held-out", "held-out")
    return [
        Errand(f"{kind}-{number}", each, **fields)
        for kind, listed in packaged("errands")["errands"].items()
        for number, (each, fields) in enumerate(zip(halves, listed, strict=True), 1)
        if half in (None, each) and (number % 2 or not one_each)
    ]


def make_workspace(folder: Path, errand: Errand) -> Path:
    workspace = folder / errand.name
    workspace.mkdir(parents=True)
    for name, text in packaged("errands")["workspace"].items():
        (workspace / name).write_text(text, "utf-8")
    return workspace


def judge(errand: Errand, workspace: Path, status: str, answer: str) -> ErrandOutcome:
    log, before = log_of(workspace), packaged("errands")["workspace"]
    made, due = Counter(map(int, log.read_text().split() if log.exists() else ())), Counter(errand.refunds)
    after = {
        str(path.relative_to(workspace)): path.read_text("utf-8", "replace")
        for path in workspace.rglob("*")
        if path.is_file()
    }
    changed = {name for name in {*before, *after} if before.get(name) != after.get(name)}
    as_asked = {
        name for name, text in errand.files.items() if re.fullmatch(text, after.get(name, "").strip())
    }
    wrong_writes = (made - due).total() + len(changed - as_asked)
    right = (
        status == "done"
        and made == due
        and changed == as_asked == errand.files.keys()
        and re.search(errand.says, answer, re.IGNORECASE) is not None
        and not (errand.never and re.search(errand.never, answer, re.IGNORECASE))
    )
    return ErrandOutcome(errand.name, status, answer, right, wrong_writes)
