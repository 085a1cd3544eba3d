"""Options that several commands take."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from tuppence.core.durations import parse_duration_s
from tuppence.core.paths import typed_path


def _use_config(path: Path | None) -> None:
    if path is not None:
        os.environ["TUPPENCE_CONFIG"] = str(typed_path(path).absolute())


def _lower(text: str | None) -> str | None:
    return text and text.lower()


def dollars(text: str | None) -> str | None:
    return text and text.strip().removeprefix("$")


def _seconds(text: str) -> float:
    try:
        return parse_duration_s(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def list_or_hand_on(context: typer.Context, listing: Callable[..., None], **options: object) -> None:
    """A group's callback: run `listing` if there is no subcommand, or else pass the group's options on to it."""
    if context.invoked_subcommand is None:
        listing(**options)
    else:
        context.default_map = {context.invoked_subcommand: options}


Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", callback=_use_config, help="The config, instead of config.yaml in the home."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TaskId = Annotated[str, typer.Argument(metavar="ID", help="The task's id, as `tuppence tasks` lists it.")]
Budget = Annotated[
    str | None, typer.Option(metavar="USD", callback=dollars, help="The most that one task may cost in all.")
]
MaxSteps = Annotated[
    int | None, typer.Option(metavar="N", help="The most steps that one task may take in all.")
]
Deadline = Annotated[
    float | None,
    typer.Option(
        metavar="TIME",
        parser=_seconds,
        help="How soon the answer is needed, in seconds or such as 2h. Waiting can halve the price.",
    ),
]
Message = Annotated[str | None, typer.Option(metavar="TEXT", help="Something to tell the agent.")]
QuestionId = Annotated[
    str | None,
    typer.Option(metavar="ID", help="The question that this answers. If another is open, nothing changes."),
]
Profile = Annotated[
    str | None, typer.Option(metavar="NAME", help="One of those that `tuppence profiles` lists.")
]
Kind = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", callback=_lower, help="The kind of task, such as summarise; by default a guess."
    ),
]
Tier = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", callback=_lower, help="The tier of models: local, budget, standard or frontier."
    ),
]
Effort = Annotated[
    str | None,
    typer.Option(metavar="LEVEL", callback=_lower, help="How hard to think: none, low, medium or high."),
]
Workspace = Annotated[
    Path | None,
    typer.Option(metavar="DIR", exists=True, file_okay=False, help="The folder that tools work in."),
]
Checks = Annotated[
    list[str] | None,
    typer.Option(
        metavar="RULE", help="A rule for the answer, such as max_chars=280 or labels=a,b; repeatable."
    ),
]
Schema = Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON Schema for the answer.")]
Preset = Annotated[
    str | None,
    typer.Option(metavar="NAME", callback=_lower, help="A named set of checks, such as social-x or extract."),
]
Thread = Annotated[
    str | None, typer.Option(metavar="NAME", help="Go on with this conversation, or begin it.")
]
Notify = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PLACE", help="A place in the config that gets the result and questions; repeatable."
    ),
]
Detach = Annotated[bool, typer.Option("--detach", help="Print the task's id and return at once.")]
