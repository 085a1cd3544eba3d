"""The Telegram bot's /memory."""

from typing import TYPE_CHECKING

from tuppence.core.errors import InvalidRequest
from tuppence.features.memory.views import Memories, Memory

if TYPE_CHECKING:
    from tuppence.messaging.command_call import CommandCall

LISTED = 30
USAGE = "/memory add FACT, edit ID FACT, accept ID or delete ID"


async def memory(call: "CommandCall") -> str:
    client = call.client
    match [word.lower() for word in call.words[:1]] + call.words[1:]:
        case [] | ["list"]:
            return _listing(await client.memories())
        case ["add", *fact]:
            return _describe(await client.add_memory(" ".join(fact)))
        case ["edit", id_, *fact] if id_.isdecimal():
            return _describe(await client.edit_memory(int(id_), " ".join(fact)))
        case ["accept", id_] if id_.isdecimal():
            accepted = await client.accept_memory(int(id_))
            return f"{'Forgotten' if accepted.forgets else 'Remembered'}: {accepted.fact}"
        case ["delete", id_] if id_.isdecimal():
            deleted = await client.delete_memory(int(id_))
            return f"{'Turned down' if deleted.status == 'proposed' else 'Deleted'}: {deleted.fact}"
    raise InvalidRequest(f"say {USAGE}")


def _listing(found: Memories) -> str:
    """Proposals come last, where they are read first."""
    memories = sorted(found.memories, key=lambda each: each.status == "proposed")
    notes = [f"MEMORY.md pins {len(found.pinned):,} more."] * bool(found.pinned)
    notes += [f"`tuppence memory` lists the {len(memories) - LISTED:,} before these."] * (
        len(memories) > LISTED
    )
    return "\n\n".join([*notes, *map(_describe, memories[-LISTED:]), USAGE])


def _describe(memory: Memory) -> str:
    writer = f"task {memory.task_id}" if memory.task_id else "a person"
    owner = f" · for the key {memory.key}" if memory.key else ""
    return f"{memory.id}. {memory.fact}\n{memory.state} · by {writer}{owner}"
