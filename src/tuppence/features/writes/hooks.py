"""Checks a write against earlier ones by the task, its parents and its subagents, or for `once_per` by any task."""

import asyncio
from typing import Protocol

from tuppence.core.journal.events import Decided
from tuppence.core.journal.writes import WriteId, identify
from tuppence.store.writes import Write, approvals_of, earlier_writes, has_written_since
from tuppence.task.context import Context, WithLedger, WithTools
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Ask
from tuppence.tools.base import Tool

REPEAT, AGAIN, DOUBT = "repeat", "again", "doubt"
"""The questions: may the tool repeat itself from now on; may this one effect happen again; may it run at all."""
POLL_S = 0.1


class WritesContext(WithTools, WithLedger, Protocol):
    pass


def write_id(task: WithTools, intent: Intent) -> WriteId | None:
    """None for a call that writes nothing outside the workspace, and so is not recorded."""
    tool = intent.tool
    if not task.catalogue.registry.writes_outside(tool):
        return None
    return identify(intent.arguments, tool.accepts or tool.spec.parameters, tool.once_per)


def check_repeated_write(task: WithTools, intent: Intent) -> Result | Ask | None:
    """Writes that are running now are left to `is_contested`."""
    if not (earlier := _earlier(task, intent)) or (write := write_id(task, intent)) is None:
        return None
    return _repeat(task, intent, write, earlier) or _doubt(task, intent, write, earlier)


def same_write_is_running(task: WithTools, intent: Intent) -> bool:
    """Whether the same write is running. Of two that start together, the later sees the earlier once it is stored."""
    earlier, write = _earlier(task, intent), write_id(task, intent)
    return write is not None and any(each.state == "running" and _is_same(each, write) for each in earlier)


async def wait_for_same_write(task: WritesContext, intent: Intent) -> None:
    async with task.idling():
        while same_write_is_running(task, intent):  # noqa: ASYNC110
            await asyncio.sleep(POLL_S)


def _earlier(task: WithTools, intent: Intent) -> list[Write]:
    tool, write = intent.tool, write_id(task, intent)
    if write is None:
        return []
    earlier = earlier_writes(task.db, task.state.id, intent.key, intent.name, write)
    if not _may_repeat(tool):
        return earlier
    return [each for each in earlier if each.state == "unknown" and not (tool.idempotent or tool.polling)]


def _may_repeat(tool: Tool) -> bool:
    return (tool.repeatable or tool.polling) and not tool.once_per


def _is_same(earlier: Write, write: WriteId) -> bool:
    if write.once and earlier.id.once == write.once:
        return True
    return earlier.in_family and earlier.id.arguments == write.arguments


def _repeat(task: Context, intent: Intent, write: WriteId, earlier: list[Write]) -> Result | Ask | None:
    state, db, name = task.state, task.db, intent.name
    if not (done := [each for each in earlier if each.state == "done" and _is_same(each, write)]):
        return None
    same = f"the same {' and '.join(intent.tool.once_per) or 'arguments'}"
    answers = [
        each.approved
        for each in approvals_of(db, state.id, name)
        if each.key.endswith(AGAIN if write.once else REPEAT)
    ]
    if not write.once and any(answers):
        return None
    # Being told counts only from the next reply on, and only in this turn.
    told = f"write:{state.id} {name} {write.once or write.arguments}"
    is_told = state.visible.get(told, len(state.all_steps)) < len(state.all_steps)
    if is_told and all(answers):
        reason = f"{name} has already run with {same}, and the agent asks for it again"
        if write.once:
            return Ask(reason, f"{done[-1].number}-{AGAIN}")
        return Ask(f"{reason}; approving lets {name} repeat calls for the rest of this task", REPEAT)
    first = done[0]
    task.record(Decided("writes", f"{name} was not run again with {same}"))
    lines = [
        f"Not run: {name} has already run with {same}{'' if first.in_family else ', in an earlier task'}.",
        "Only if it must take effect a second time, call it again, and a person will be asked."
        * all(answers),
        f"The first result was:\n{first.result}" if first.result else "",
    ]
    # After other writes, as with a switch, the first one's effect may have been undone.
    stands = bool(write.once) or not has_written_since(db, state.id, done[-1].number)
    shows = () if told in state.visible else (told,)
    return Result(" ".join(filter(None, lines)), "ok" if stands else "refused", shows=shows, final=True)


def _doubt(task: Context, intent: Intent, write: WriteId, earlier: list[Write]) -> Ask | None:
    """Once a person lets the tool go on, they are asked only about calls that share an argument with the doubt."""
    if not (doubts := [each for each in earlier if each.state == "unknown"]):
        return None
    approvals = approvals_of(task.db, task.state.id, intent.name)
    allowed_after = max(
        (each.after for each in approvals if each.approved and each.key.endswith(DOUBT)), default=0
    )
    for doubt in reversed(doubts):
        is_related = doubt.id.arguments == write.arguments or bool({*doubt.id.parts} & {*write.parts})
        is_related = (is_related or _is_same(doubt, write)) and not _may_repeat(intent.tool)
        if is_related or (doubt.in_family and doubt.number > allowed_after):
            where = "" if doubt.task_id == task.state.id else f" by task {doubt.task_id}" * doubt.in_family
            reason = (
                f"an earlier call to {intent.name}{where} may already have had its effect, and nobody knows"
            )
            # Named for the latest, so that an approval does not cover a doubt that arises after it.
            return Ask(reason, f"{doubt.number}-{DOUBT}")
    return None
