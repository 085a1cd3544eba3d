"""The Telegram bot's commands. A new one is a function and a line in `COMMANDS`."""

from collections.abc import Awaitable, Callable

from tuppence.core.money import show_usd
from tuppence.core.text import shorten
from tuppence.core.views import Period, Task
from tuppence.features.memory.bot import memory
from tuppence.messaging import chats, file_commands
from tuppence.messaging.command_call import CommandCall, Reply
from tuppence.messaging.deadline_command import within
from tuppence.schedules.bot import REMIND_HELP, SCHEDULES_HELP, remind, schedules
from tuppence.webhooks.bot import hooks

LISTED = 10


async def _help(call: CommandCall) -> str:
    lines = [f"{name}: {purpose}" for name, (purpose, _) in COMMANDS.items() if purpose]
    return "\n".join(
        ["Send me a task, typed or spoken, with any documents or photos. Each goes on from the last.", *lines]
    )


async def _budget(call: CommandCall) -> str:
    budget = await call.client.budget()
    return f"Today: {_describe_spending(budget)}\nThis month: {_describe_spending(budget.month)}"


async def _tasks(call: CommandCall) -> str:
    page = await call.client.tasks(LISTED)
    return "\n\n".join(map(_describe_task, page.tasks)) or "There are no tasks yet."


async def _cancel(call: CommandCall) -> str:
    task_ids = call.words or chats.open_tasks(call.db, call.channel)
    tasks = [await call.client.cancel(task_id) for task_id in task_ids]
    return "\n\n".join(map(_describe_task, tasks)) or "Nothing is in hand in this chat."


async def _effort(call: CommandCall) -> Reply:
    if len(given := call.text.split(maxsplit=1)) < 2:
        return "Give a level and a task, as in: /effort high Why do these totals differ?"
    task = await call.client.submit(
        given[1],
        effort=given[0].lower(),
        thread=chats.thread_of(call.db, call.channel),
        profile=call.settings.config.telegram.profile,
        idempotency_key=call.id,
    )
    await call.ledger.change(chats.Follow(task.id, call.channel))
    return f"Working on it at {given[0].lower()} effort."


async def _new(call: CommandCall) -> str:
    await call.ledger.change(chats.NewThread(call.channel, call.id))
    return "The next message begins a fresh conversation."


COMMANDS: dict[str, tuple[str, Callable[[CommandCall], Awaitable[Reply]]]] = {
    "/start": ("", _help),
    "/help": ("", _help),
    "/budget": ("what is spent and left", _budget),
    "/tasks": ("the latest tasks", _tasks),
    "/cancel": ("stop this chat's tasks, or /cancel ID for any other", _cancel),
    "/effort": ("think harder or less for one task: /effort high TASK", _effort),
    "/files": ("what the last task made or changed, or /files ID", file_commands.files),
    "/get": ("send me its files, or /get PATH for one", file_commands.get),
    "/diff": ("its changes", file_commands.diff),
    "/undo": ("revert them, with /undo ID", file_commands.undo),
    "/memory": ("what is remembered, and what is proposed", memory),
    "/hooks": ("the hooks, and what they have spent", hooks),
    "/schedules": (SCHEDULES_HELP, schedules),
    "/remind": (REMIND_HELP, remind),
    "/within": ("a task that can wait, and so costs less: /within 2h TEXT", within),
    "/new": ("begin a fresh conversation", _new),
}
"""Each with its line of help. After a crash a command may run twice. A `TuppenceError` becomes the reply."""


def _describe_spending(period: Period) -> str:
    held = f", and {show_usd(period.held_usd)} is held" if period.held_usd else ""
    return f"{show_usd(period.spent_usd)} of {show_usd(period.cap_usd)} is spent{held}"


def _describe_task(task: Task) -> str:
    return f"{shorten(task.title, 60)}\n{task.status} · {show_usd(task.cost_usd)} · {task.id}"
