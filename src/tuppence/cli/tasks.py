"""The commands that run, list and steer tasks."""

import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from tuppence.cli.connection import connect, reach
from tuppence.cli.options import AsJson, Budget, Config, Detach, MaxSteps, Message, QuestionId, TaskId
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.cli.sources import Source
from tuppence.cli.submission import takes_a_task
from tuppence.client import Client
from tuppence.core.encodings import read_text
from tuppence.core.money import show_usd
from tuppence.core.requests import MAX_REQUEST_BYTES, TaskRequest
from tuppence.core.text import shorten
from tuppence.core.views import Status, Task
from tuppence.features.verification.own_tests import find_test_command, offer
from tuppence.files.commands import files_of
from tuppence.files.descriptions import summary
from tuppence.service import descriptions, operations
from tuppence.service.operations import Operation

EXIT_CODES: dict[Status, int] = {"done": 0, "out_of_budget": 3, "needs_human": 4, "waiting": 4}


@takes_a_task
def run(
    submission: Operation[Task], detach: Detach = False, as_json: AsJson = False, config: Config = None
) -> None:
    """Run a task and print its answer. Ctrl-C cancels it."""
    _offer_tests(TaskRequest.model_validate_json(submission.body or ""))
    _send_and_follow(submission, 0, detach, as_json)


def resume(
    task_id: TaskId,
    budget: Budget = None,
    max_steps: MaxSteps = None,
    message: Message = None,
    happened: Annotated[
        bool | None,
        typer.Option("--happened/--not-happened", help="Whether an interrupted write took effect."),
    ] = None,
    question: QuestionId = None,
    detach: Detach = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Go on with a task from where it stopped."""
    options = operations.ResumeOptions(
        budget_usd=budget, max_steps=max_steps, message=message, happened=happened, question_id=question
    )
    _send_and_follow(operations.resume(task_id, options), _seen(task_id), detach, as_json)


def _answer_command(verb: str, summary: str) -> Callable[..., None]:
    def command(
        task_id: TaskId,
        message: Message = None,
        question: QuestionId = None,
        detach: Detach = False,
        as_json: AsJson = False,
        config: Config = None,
    ) -> None:
        # By `reach`, since an answer must work from a terminal that has no keys.
        _send_and_follow(
            operations.answer(task_id, verb, question, message), _seen(task_id), detach, as_json, reach
        )

    command.__name__, command.__doc__ = verb, summary
    return command


approve = _answer_command("approve", "Allow the call that a task is waiting on.")
deny = _answer_command("deny", "Refuse the call that a task is waiting on. The agent is told, and goes on.")


def answer(
    task_id: TaskId,
    words: Annotated[
        list[str], typer.Argument(metavar="TEXT", help="The answer, or - to read it from stdin.")
    ],
    question: QuestionId = None,
    detach: Detach = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Answer the question that a task has asked."""
    text = " ".join(words)
    if text == "-":
        text = read_text(sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1), "stdin").strip()
    _send_and_follow(operations.respond(task_id, text, question), _seen(task_id), detach, as_json, reach)


def cancel(task_id: TaskId, as_json: AsJson = False, config: Config = None) -> None:
    """Stop a task. What it has done is kept."""
    task = Source().task(task_id)
    if task.status not in ("done", "failed", "cancelled"):
        task = reach().cancel(task_id)
    if as_json:
        put_json(task)
    else:
        state = "will stop when its write ends" if task.status == "running" else f"is {task.status}"
        put(f"Task {task.id} {state}.")


def tasks(
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many to list.")] = 20,
    status: Annotated[
        Status | None, typer.Option(case_sensitive=False, help="Only tasks in this state.")
    ] = None,
    origin: Annotated[
        str | None, typer.Option(metavar="FROM", help="person, schedule or hook; or one, as hook:orders.")
    ] = None,
    search: Annotated[str | None, typer.Option(metavar="WORDS", help="Of the prompt or the answer.")] = None,
    cursor: Annotated[str | None, typer.Option(metavar="NEXT", help="Where the last page ended.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List tasks, newest first."""
    page = Source().tasks(limit, cursor, status, origin, search)
    if as_json:
        put_json(page)
    elif not page.tasks:
        say("There are no tasks.")
    else:
        put_table([("ID", "Created", "Status", "Steps", "Cost", "Prompt"), *map(_row, page.tasks)])
        if page.next:
            say(f"For more, add --cursor {page.next}")


def show(task_id: TaskId, as_json: AsJson = False, config: Config = None) -> None:
    """Show a task's steps and costs, and the reason for each."""
    source = Source()
    task = source.task(task_id)
    if as_json:
        put_json(task)
        return
    put(f"{task.title}\n{task.status} · {descriptions.summary(task)}\n")
    for event in source.journal(task_id):
        if line := descriptions.describe(event):
            put(f"{datetime.fromisoformat(event.data['at']).astimezone():%H:%M:%S}  {line}")
    checked, advice = "\n".join(descriptions.checked(task)), "\n".join(descriptions.advice(task))
    saving = descriptions.saving(task.estimated_saving)
    files = "\n".join(summary(files_of(task_id).listing(task_id)))
    rungs = "\n".join(descriptions.rungs(task))
    for paragraph in filter(None, (task.answer, rungs, checked, files, *saving, *task.notices, advice)):
        put(f"\n{paragraph}")


def _offer_tests(request: TaskRequest) -> None:
    is_unchecked_code = request.workspace and not request.verify and request.profile in (None, "code")
    if is_unchecked_code and (command := find_test_command(Path(request.workspace or ""))):
        say(offer(command))


def _row(task: Task) -> tuple[object, ...]:
    created = f"{task.created_at.astimezone():%m-%d %H:%M}"
    return task.id, created, task.status, task.steps, show_usd(task.cost_usd), shorten(task.title, 60)


def _seen(task_id: str) -> int:
    """The length of the task's journal, so that only what follows is shown."""
    source = Source()
    return len(source.journal(source.task(task_id).id))


def _send_and_follow(
    operation: Operation[Task],
    after_seq: int,
    detach: bool,
    as_json: bool,
    service: Callable[[], Client] = connect,
) -> NoReturn:
    from tuppence.cli.follower import files_summary, follow

    client = service()
    task = client.send(operation)
    if not detach:
        task = follow(client, task, after_seq)
    if as_json:
        put_json(task)
    elif detach:
        put(task.id)
    else:
        if task.answer:
            put(task.answer)
        details = (*descriptions.checked(task), *task.notices, *descriptions.advice(task))
        say(
            "\n".join(
                (
                    "",
                    descriptions.summary(task),
                    *descriptions.rungs(task),
                    *files_summary(client, task),
                    *details,
                )
            )
        )
    raise typer.Exit(0 if detach else EXIT_CODES.get(task.status, 1))
