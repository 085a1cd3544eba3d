"""`tuppence lessons`."""

import sqlite3
from contextlib import closing
from typing import Annotated, Any

import typer

from tuppence.cli.connection import reach
from tuppence.cli.options import AsJson, Config, list_or_hand_on
from tuppence.cli.output import put_json, put_table, say
from tuppence.config.home import Home
from tuppence.features.lessons.store import list_lessons, search_lessons
from tuppence.features.lessons.views import (
    GENERAL,
    MAX_ID,
    Lesson,
    LessonEdit,
    Lessons,
    LessonStatus,
    NewLesson,
)
from tuppence.service.operations import Operation, body_of
from tuppence.store.database import open_for_reading

app = typer.Typer(name="lessons", rich_markup_mode=None)

Id = Annotated[
    int,
    typer.Argument(metavar="ID", min=1, max=MAX_ID, help="The lesson's id, as `tuppence lessons` lists it."),
]
Status = Annotated[
    LessonStatus | None, typer.Option(case_sensitive=False, help="Only lessons in this state.")
]
Domain = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Who is told: a profile, a lesson category, or general for every task."
    ),
]
Severity = Annotated[
    str | None, typer.Option(metavar="NAME", help="How much it matters: low, medium, high or critical.")
]
Tool = Annotated[
    str | None, typer.Option(metavar="NAME", help="The tool that it is about, or a glob pattern.")
]
Contains = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="Only calls whose arguments hold this; repeatable.")
]


@app.callback(invoke_without_command=True)
def lessons(
    context: typer.Context, status: Status = None, as_json: AsJson = False, config: Config = None
) -> None:
    """List and edit what agents are told of earlier mistakes."""
    list_or_hand_on(context, list_, status=status, as_json=as_json)


@app.command("list")
def list_(status: Status = None, as_json: AsJson = False, config: Config = None) -> None:
    """List the accepted lessons, and those that wait for you."""
    with closing(_database()) as db:
        _put_all(list_lessons(db, status), as_json)


@app.command()
def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="What to look for.")],
    status: Status = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Find lessons by any of these words, best first."""
    with closing(_database()) as db:
        _put_all(search_lessons(db, " ".join(words), status), as_json)


@app.command()
def add(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What agents should be told.")],
    domain: Domain = GENERAL,
    severity: Severity = "medium",
    tool: Tool = None,
    contains: Contains = None,
    block: Annotated[bool, typer.Option("--block", help="Refuse matching calls.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Add a lesson of your own."""
    fields = {"domain": domain, "severity": severity, "tool": tool, "contains": contains or ()}
    body = body_of(NewLesson, text=text, blocks=block, **fields)
    _send(Operation("POST", "/v1/lessons", Lesson, body), as_json)


@app.command()
def accept(
    lesson_id: Id,
    text: Annotated[str | None, typer.Option("--text", metavar="TEXT", help="Your own wording.")] = None,
    domain: Domain = None,
    severity: Severity = None,
    tool: Tool = None,
    contains: Contains = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Let agents be told a lesson, with any changes. Read a proposal first: it quotes a tool's output."""
    fields = {"domain": domain, "severity": severity, "tool": tool, "contains": contains or None}
    _send(_edit(lesson_id, status="accepted", text=text, **fields), as_json)


@app.command()
def reject(lesson_id: Id, as_json: AsJson = False, config: Config = None) -> None:
    """Keep a lesson from agents, and from being proposed again."""
    _send(_edit(lesson_id, status="rejected"), as_json)


@app.command()
def block(
    lesson_id: Id,
    tool: Tool = None,
    contains: Contains = None,
    off: Annotated[bool, typer.Option("--off", help="Go back to advising.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Refuse the calls that a lesson matches."""
    _send(_edit(lesson_id, blocks=not off, tool=tool, contains=contains or None), as_json)


@app.command()
def remove(lesson_id: Id, as_json: AsJson = False, config: Config = None) -> None:
    """Forget a lesson."""
    lesson = reach().send(Operation("DELETE", f"/v1/lessons/{lesson_id}", Lesson, repeatable=False))
    if as_json:
        put_json(lesson)
    else:
        say(f"Removed lesson {lesson.id}: {lesson.text}")


def _database() -> sqlite3.Connection:
    return open_for_reading(Home.default().database)


def _send(operation: Operation[Lesson], as_json: bool) -> None:
    lesson = reach().send(operation)
    if as_json:
        put_json(lesson)
    else:
        _put_table([lesson])


def _put_all(found: list[Lesson], as_json: bool) -> None:
    if as_json:
        put_json(Lessons(lessons=found))
    elif not found:
        say("No lessons.")
    else:
        _put_table(found)
        if any(lesson.status == "proposed" for lesson in found):
            say("No agent is told a proposed lesson until: tuppence lessons accept ID")


def _put_table(found: list[Lesson]) -> None:
    rows = []
    for each in found:
        status = "blocks" if each.blocks and each.status == "accepted" else each.status
        calls = " ".join([each.tool or "-", *map(repr, each.contains)])
        rows.append((each.id, status, each.domain, each.severity, each.count, calls, each.text))
    put_table([("ID", "Status", "Domain", "Severity", "Count", "Calls", "Lesson"), *rows])


def _edit(lesson_id: int, **fields: Any) -> Operation[Lesson]:
    return Operation("PATCH", f"/v1/lessons/{lesson_id}", Lesson, body_of(LessonEdit, **fields))
