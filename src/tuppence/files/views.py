"""The API's models for a task's files."""

from typing import Literal

from pydantic import Field

from tuppence.core.requests import Strict
from tuppence.core.views import View


class ChangedFile(View):
    path: str
    """Within the workspace."""
    change: Literal["created", "changed", "deleted", "renamed"]
    type: Literal["file", "link", "folder"]
    size: int | None
    """In bytes, for a file that the task left."""
    renamed_from: str | None = None
    inferred: bool = False
    """It was found changed after a call that does not name it, as a person's edit in that time would be."""
    doubt: str | None = None
    """Why it may be someone else's work. Undo then leaves it, unless forced."""
    undone: bool = False


class Files(View):
    task_id: str
    files: list[ChangedFile]
    more: int = 0
    """How many did not fit in the list."""
    protected: int = 0
    """How many are left out because they may hold secrets."""
    complete: bool = True
    """False if a change is unrecorded, is in doubt or cannot be undone."""
    notes: list[str]
    """Why it is not complete."""


class UndoRequest(Strict):
    force: bool = Field(
        default=False, description="Overwrite later changes, and revert those that are in doubt."
    )


class Undone(View):
    task_id: str
    reverted: list[str]
    """Empty on a repeat."""
    more: int = 0
    protected: int = 0
    kept_in: str | None = None
    """A folder on the service's machine, with the files that it removed or overwrote."""
    complete: bool = True
    notes: list[str]
    """What was left as it is, and why."""
