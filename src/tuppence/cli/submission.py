"""Builds a task's submission from a command's options, and checks it before the service is started."""

import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Concatenate

import typer

from tuppence.cli.options import (
    Budget,
    Checks,
    Deadline,
    Effort,
    Kind,
    MaxSteps,
    Notify,
    Preset,
    Profile,
    Schema,
    Thread,
    Tier,
    Workspace,
)
from tuppence.config.home import Home
from tuppence.core.checks import parse_check
from tuppence.core.encodings import read_text
from tuppence.core.goals import parse_goal
from tuppence.core.requests import MAX_REQUEST_BYTES, TaskRequest
from tuppence.core.text import as_typed
from tuppence.core.views import Task
from tuppence.service import operations
from tuppence.service.control import job_cluster
from tuppence.service.operations import Operation, TaskOptions


def takes_a_task(command: Callable[Concatenate[Operation[Task], ...], None]) -> Callable[..., None]:
    """Decorator: give a command the options of `_submission`, and pass it the result as its first argument."""
    shared = inspect.signature(_submission).parameters
    _, *own = inspect.signature(command).parameters.values()

    def with_options(**given: Any) -> None:
        submission = _submission(**{name: given.pop(name) for name in shared})
        command(submission, **given)

    with_options.__name__, with_options.__doc__ = command.__name__, command.__doc__
    with_options.__signature__ = inspect.Signature([*shared.values(), *own])  # type: ignore[attr-defined]
    return with_options


def _submission(
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="What to do, or - to read it from stdin.")],
    file: Annotated[
        list[Path] | None,
        typer.Option(
            "--file", metavar="FILE", help="Attach text, a PDF, Word, Excel or an image; repeatable."
        ),
    ] = None,
    profile: Profile = None,
    kind: Kind = None,
    tier: Tier = None,
    effort: Effort = None,
    budget: Budget = None,
    max_steps: MaxSteps = None,
    workspace: Workspace = None,
    check: Checks = None,
    goal: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="What must happen, as 'TEXT', 'TEXT => TOOL' or 'TEXT => TOOL ~ PATTERN'; repeatable.",
        ),
    ] = None,
    parse_goals: Annotated[
        bool, typer.Option("--parse-goals", help="Have a model draw the goals from the prompt.")
    ] = False,
    confirm_goals: Annotated[
        bool, typer.Option("--confirm-goals", help="As --parse-goals, and ask you before the task starts.")
    ] = False,
    verify: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND", help="A shell command that must succeed in the workspace, such as pytest."
        ),
    ] = None,
    schema: Schema = None,
    preset: Preset = None,
    thread: Thread = None,
    notify: Notify = None,
    wait_for_budget: Annotated[
        bool, typer.Option("--wait-for-budget", help="At the day's or month's cap, wait instead of stopping.")
    ] = False,
    deadline: Deadline = None,
) -> Operation[Task]:
    if prompt == "-":
        prompt = read_text(sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1), "stdin")
    prompt = as_typed(prompt)
    options = TaskOptions(
        files=file or (),
        profile=profile,
        kind=kind,
        tier=tier,
        effort=effort,
        budget_usd=budget,
        max_steps=max_steps,
        workspace=workspace,
        goals=[parse_goal(text) for text in goal or ()],
        parse_goals=parse_goals,
        confirm_goals=confirm_goals,
        checks=[parse_check(text) for text in check or ()],
        output_schema=read_schema(schema) if schema else None,
        verify=verify,
        preset=preset,
        thread=thread,
        notify=notify or None,
        wait_for_budget=wait_for_budget,
        deadline_s=deadline,
    )
    return checked_submission(options, prompt)


def checked_submission(options: TaskOptions, prompt: str = "-") -> Operation[Task]:
    """Refuses a bad value, or an unknown profile, kind or preset. Without a prompt, it only checks the options."""
    submission = operations.submit(prompt, options)
    # A job may go to a service whose config is not this one.
    if any(map(options.get, ("profile", "kind", "preset"))) and not job_cluster():
        from tuppence.config.loader import load_config
        from tuppence.features.routing.plan import plan_task
        from tuppence.service.variables import config_in_use

        request = TaskRequest.model_validate_json(submission.body or "")
        plan_task(request, load_config(config_in_use(Home.default())))
    return submission


def read_schema(path: Path) -> dict[str, Any]:
    try:
        schema = json.loads(operations.read_file(path))
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"{path} is not JSON: {error}", param_hint="--schema") from None
    if not isinstance(schema, dict):
        raise typer.BadParameter(f"{path} should hold one JSON object", param_hint="--schema")
    return schema
