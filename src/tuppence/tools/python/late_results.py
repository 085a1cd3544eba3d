"""The outcomes of writes that ended after their callers had gone. They are files, so they outlive the worker."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from tuppence.tools.base import ToolOutcome


def keep(folder: Path, key: str, outcome: ToolOutcome) -> None:
    with suppress(OSError):  # The worker still has it in memory.
        (draft := folder / "late").write_text(json.dumps([outcome.content, outcome.status, outcome.raised]))
        draft.replace(_file(folder, key))


def take(folder: Path, key: str) -> ToolOutcome | None:
    with suppress(FileNotFoundError):
        outcome = ToolOutcome(*json.loads((file := _file(folder, key)).read_text()))
        file.unlink()
        return outcome
    return None


def _file(folder: Path, key: str) -> Path:
    return folder / f"late-{hashlib.sha256(key.encode()).hexdigest()}"
