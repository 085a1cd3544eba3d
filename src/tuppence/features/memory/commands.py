"""`tuppence memory`."""

from typing import Annotated

import typer

from tuppence.cli.connection import reach
from tuppence.cli.options import AsJson, Config, list_or_hand_on
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.cli.sources import Source
from tuppence.features.memory.views import MAX_ID, Memory, MemoryStatus

app = typer.Typer(name="memory", rich_markup_mode=None)

Id = Annotated[int, typer.Argument(metavar="ID", min=1, max=MAX_ID, help="As `tuppence memory` lists it.")]
Fact = Annotated[list[str], typer.Argument(metavar="FACT", help="One sentence that stands alone.")]
Status = Annotated[MemoryStatus | None, typer.Option(case_sensitive=False, help="Only those in this state.")]


@app.callback(invoke_without_command=True)
def memory(
    context: typer.Context, status: Status = None, as_json: AsJson = False, config: Config = None
) -> None:
    """List and edit what is remembered for later tasks."""
    list_or_hand_on(context, list_, status=status, as_json=as_json)


@app.command("list")
def list_(status: Status = None, as_json: AsJson = False, config: Config = None) -> None:
    """List the facts with who wrote each, and the proposals that wait for you."""
    found = Source().memories(status)
    if as_json:
        put_json(found)
        return
    rows = [
        *(("-", "pinned", "everyone", "MEMORY.md", line) for line in found.pinned),
        *((m.id, m.state, m.key or "you", m.task_id or "a person", m.fact) for m in found.memories),
    ]
    if rows:
        put_table([("ID", "STATUS", "FOR", "WRITTEN BY", "FACT"), *rows])
    else:
        say(f"Nothing is {status or 'remembered yet'}.")
    if any(each.status == "proposed" for each in found.memories):
        say("Answer a proposal with `tuppence memory accept ID` or `tuppence memory delete ID`.")


@app.command()
def add(
    fact: Fact,
    key: Annotated[str | None, typer.Option(metavar="NAME", help="For this key's tasks, not yours.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Remember a fact, with no model."""
    _put("Remembered", reach().add_memory(" ".join(fact), key), as_json)


@app.command()
def edit(id_: Id, fact: Fact, as_json: AsJson = False, config: Config = None) -> None:
    """Reword a fact."""
    _put("Changed", reach().edit_memory(id_, " ".join(fact)), as_json)


@app.command()
def accept(id_: Id, as_json: AsJson = False, config: Config = None) -> None:
    """Agree to a proposal to remember or to forget."""
    accepted = reach().accept_memory(id_)
    _put("Forgotten" if accepted.forgets else "Remembered", accepted, as_json)


@app.command()
def delete(id_: Id, as_json: AsJson = False, config: Config = None) -> None:
    """Delete a fact, or turn down a proposal."""
    deleted = reach().delete_memory(id_)
    _put("Turned down" if deleted.status == "proposed" else "Deleted", deleted, as_json)


def _put(done: str, memory: Memory, as_json: bool) -> None:
    if as_json:
        put_json(memory)
    else:
        put(f"{done} ({memory.id}): {memory.fact}")
