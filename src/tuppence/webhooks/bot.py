"""The Telegram bot's /hooks."""

from typing import TYPE_CHECKING

from tuppence.core.money import show_usd
from tuppence.webhooks.views import Hook

if TYPE_CHECKING:
    from tuppence.messaging.command_call import CommandCall

LISTED = 3


async def hooks(call: "CommandCall") -> str:
    return "\n\n".join(map(_describe, (await call.client.hooks()).hooks)) or "There are no hooks."


def _describe(hook: Hook) -> str:
    lines = [
        f"{hook.name}: {hook.deliveries:,} delivered, {hook.deferred:,} deferred",
        f"{show_usd(hook.spent_today_usd)} of {show_usd(hook.daily_usd)} is spent today",
        *(f"{each.status} · {show_usd(each.cost_usd)} · {each.task_id}" for each in hook.history[:LISTED]),
    ]
    return "\n".join(lines)
