"""The calls of the HTTP API that read and change memory."""

from tuppence.features.memory.views import Memories, Memory, MemoryEdit, NewMemory
from tuppence.service.operations import Operation, body_of


def memories(status: str | None) -> Operation[Memories]:
    return Operation("GET", "/v1/memories", Memories, params={"status": status})


def add(fact: str, key: str | None) -> Operation[Memory]:
    return Operation("POST", "/v1/memories", Memory, body_of(NewMemory, fact=fact, key=key))


def edit(id_: int, fact: str) -> Operation[Memory]:
    return Operation("PATCH", f"/v1/memories/{id_:d}", Memory, body_of(MemoryEdit, fact=fact))


def accept(id_: int) -> Operation[Memory]:
    return Operation("POST", f"/v1/memories/{id_:d}/accept", Memory)


def delete(id_: int) -> Operation[Memory]:
    return Operation("DELETE", f"/v1/memories/{id_:d}", Memory)
