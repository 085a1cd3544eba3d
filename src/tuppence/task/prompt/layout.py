"""Laying out a prompt: the system prompt, the user's message, then the history."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from tuppence.checks.instructions import describe_checks
from tuppence.config.settings import Model
from tuppence.core.calls import Prompt
from tuppence.core.checks import Check
from tuppence.core.goals import Goal, describe_goals
from tuppence.core.journal.events import Briefed
from tuppence.core.messages import Message, ToolSpec, UserMessage
from tuppence.core.money import show_nanousd
from tuppence.core.requests import TaskRequest
from tuppence.core.text import count
from tuppence.task.prompt.layers import SystemPrompt
from tuppence.tools.toolset import Toolset


@dataclass(frozen=True, slots=True)
class Prefix:
    """All of a request that comes before the messages."""

    stack: SystemPrompt
    toolset: Toolset
    fingerprint: str


def opening(
    request: TaskRequest,
    checks: Sequence[Check],
    brief: Briefed | None = None,
    plain: bool = False,
    goals: Sequence[Goal] = (),
    context_first: bool = False,
) -> UserMessage:
    """Small models take a remark that follows a request for the request: `context_first` moves it, `plain` drops it."""
    files = (f'<file name="{file.name}">\n{file.content.rstrip()}\n</file>' for file in request.files)
    parts = [request.prompt, describe_goals(goals), describe_checks(checks, request.output_schema)]
    if request.verify:
        parts.append(f"When you finish, this command is run for you, and must succeed: {request.verify}")
    parts += files
    if len(pictured := [f"{file.name} ({len(file.images)})" for file in request.files if file.images]) > 1:
        parts.append(f"The images are, in order, those of {', '.join(pictured)}.")
    if brief:
        parts.insert(0 if plain or context_first else len(parts), brief.memory)
    if brief and plain:
        parts.append(brief.skill)
    elif brief:
        parts += [brief.skill, brief.tools]
        parts.insert(0 if context_first else len(parts), brief.context)
    return UserMessage("\n\n".join(filter(None, parts)), request.images)


def limits_line(max_steps: int | None, budget_nanousd: int) -> str:
    steps = f"{count(max_steps, 'step')}, " if max_steps else ""
    return f"Limits in all: {steps}{show_nanousd(budget_nanousd)}."


def context_block(notes: str, now: datetime, limits: str) -> str:
    lines = (notes, f"Now: {now:%a %Y-%m-%d %H:%M %Z}. {limits}".rstrip())
    return "<context>\n" + "\n".join(filter(None, lines)) + "\n</context>"


def lay_out(system: str, first: Message, history: Iterable[Message], tools: Sequence[ToolSpec]) -> Prompt:
    # Without tools a task is almost always one call, and a cache write would never be read.
    return Prompt(system, (first, *history), tuple(tools), cache=bool(tools))


def fingerprint(model: Model, system: str, tools: Sequence[ToolSpec], checks: Sequence[Check]) -> str:
    """A hash of all that precedes the history and can change with the config. Caches and thinking depend on it."""
    parts = (model.name, model.id, model.endpoint, system, tuple(tools), describe_checks(checks, None))
    sight = "" if model.traits.max_images else " without images"
    return hashlib.sha256(f"{parts!r}{sight}".encode()).hexdigest()[:16]
