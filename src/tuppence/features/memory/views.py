"""Memories as the API takes and gives them."""

from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import Field

from tuppence.core.requests import Name, Strict, Text
from tuppence.core.views import View

MAX_ID = 2**62

MemoryStatus: TypeAlias = Literal["accepted", "proposed"]


class MemoryEdit(Strict):
    fact: Text


class NewMemory(MemoryEdit):
    key: Name | None = Field(default=None, description="For the operator: the key whose tasks it is for.")


class Memory(View):
    id: int
    fact: str
    status: MemoryStatus = Field(description="No task is given one that is `proposed`.")
    forgets: int | None = Field(description="On a proposal to forget: the id that accepting it deletes.")
    reason: str | None = Field(description="Why it is only proposed.")
    key: str | None = Field(description="The name of the key that owns it. Null for the operator.")
    task_id: str | None = Field(description="The task that wrote it. Null if a person did.")
    created_at: datetime
    updated_at: datetime

    @property
    def state(self) -> str:
        """For people."""
        return "proposed to forget" if self.forgets else self.status


class Memories(View):
    memories: list[Memory]
    pinned: list[str] = Field(default=[], description="For the operator: the lines of MEMORY.md.")
