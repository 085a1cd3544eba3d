"""Decides which tool calls need a person's approval, and refuses those that were denied."""

import json
import time

from tuppence.config.schema import Config
from tuppence.core.journal.events import Answered, Asked
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import Json
from tuppence.task.context import Context
from tuppence.task.situation import Intent, Situation
from tuppence.task.verdicts import Ask, Halt, Refuse

UNASKED_WRITES = 50
"""Where nobody has set a limit on steps, nothing else bounds a flood of different writes."""


def approval(now: Situation, intent: Intent) -> Ask | Refuse | None:
    """An answer is for one key, and so for one call with exactly these arguments."""
    state, name, tool = now.state, intent.name, intent.tool
    answers = [answer for key, answer in state.answers.items() if f"{key}-".startswith(f"{intent.key}-")]
    if answers:
        return next(filter(None, (_refusal(answer, name) for answer in answers)), None)
    if tool.effect == "dangerous":
        reason = f"{name} needs a person's approval"
    elif not (tool.repeatable or tool.contained) and any(
        earlier.name == name
        and _given(json.loads(earlier.arguments.strip() or "{}")) == _given(intent.arguments)
        for earlier in state.doubtful
    ):
        reason = f"this repeats a call to {name} that did not finish, and may already have had its effect"
    elif not state.steps_stated and now.outside_writes(intent) > UNASKED_WRITES:
        reason = f"the task has made {UNASKED_WRITES} writes outside its workspace, and more need a person's approval"
    else:
        return None
    return unless_answered(Ask(reason), state, intent, now.config)


def unless_answered(ask: Ask, state: TaskState, intent: Intent, config: Config) -> Ask | Refuse | None:
    if answer := state.answers.get(ask.id_for(intent.key)):
        return _refusal(answer, intent.name)
    unanswered = sum(answer.silent for answer in state.answers.values())
    if unanswered >= config.approvals.max_unanswered:
        return Refuse(
            f"Not run: {ask.reason}, and {unanswered} requests have gone unanswered. Finish without it."
        )
    return ask


def _refusal(answer: Answered, tool: str) -> Refuse | None:
    who = "Nobody approved" if answer.silent else "A person denied"
    return None if answer.approved else Refuse(f"{who} this call to {tool}. Do not try it again.")


def _given(arguments: Json) -> Json:
    """Models send null for an argument that they mean to leave out."""
    return {name: value for name, value in arguments.items() if value is not None}


def wait_for_approval(task: Context, intent: Intent, ask: Ask) -> Halt:
    asked = Asked("approval", ask.id_for(intent.key), intent.call_id, intent.name, intent.arguments)
    return Halt("waiting", ask.reason, time.time() + task.config.approvals.timeout_s, asked=asked)
