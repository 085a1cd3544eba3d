"""The routes of memory. A key has only its own, and the operator everyone's."""

from typing import Annotated

from fastapi import APIRouter, Path

from tuppence.core.errors import Forbidden
from tuppence.features.memory.facts import checked_fact
from tuppence.features.memory.store import (
    AcceptMemory,
    AddMemory,
    DeleteMemory,
    EditMemory,
    get_memory,
    list_memories,
)
from tuppence.features.memory.views import MAX_ID, Memories, Memory, MemoryEdit, MemoryStatus, NewMemory
from tuppence.serve.api.backend import Caller, Service
from tuppence.store.keys import find_key
from tuppence.task.prompt.notes import pinned_lines, read_notes

v1 = APIRouter()
MemoryId = Annotated[int, Path(ge=1, le=MAX_ID)]


@v1.get("/memories")
async def get_memories(service: Service, key: Caller, status: MemoryStatus | None = None) -> Memories:
    """Oldest first, each with the task that wrote it."""
    memories = await service.read(lambda db: list_memories(db, key.id if key else None, status))
    pinned = [] if key or status else pinned_lines(read_notes(service.settings))
    return Memories(memories=memories, pinned=pinned)


@v1.post("/memories", status_code=201)
async def add_memory(service: Service, key: Caller, new: NewMemory) -> Memory:
    """It is accepted at once. Adding the same fact again returns the first."""
    if key and new.key:
        raise Forbidden("key: a key adds facts only for itself; leave it out")
    owner = find_key(service.db, new.key) if new.key else key
    fact = checked_fact(new.fact, service.settings.secrets.values())
    return (await service.ledger.change(AddMemory(fact, owner.id if owner else None)))[0]


@v1.patch("/memories/{memory_id}")
async def edit_memory(service: Service, key: Caller, memory_id: MemoryId, edit: MemoryEdit) -> Memory:
    """One that is proposed stays so."""
    get_memory(service.db, memory_id, key.id if key else None)
    fact = checked_fact(edit.fact, service.settings.secrets.values())
    return (await service.ledger.change(EditMemory(memory_id, fact)))[0]


@v1.post("/memories/{memory_id}/accept")
async def accept_memory(service: Service, key: Caller, memory_id: MemoryId) -> Memory:
    """Carry out a proposal: to remember a fact, or to forget one."""
    memory = get_memory(service.db, memory_id, key.id if key else None)
    await service.ledger.change(AcceptMemory(memory_id))
    return memory.model_copy(update={"status": "accepted", "reason": None})


@v1.delete("/memories/{memory_id}")
async def delete_memory(service: Service, key: Caller, memory_id: MemoryId) -> Memory:
    """Delete a fact, or turn down a proposal."""
    memory = get_memory(service.db, memory_id, key.id if key else None)
    await service.ledger.change(DeleteMemory(memory_id))
    return memory
