"""The bot's command for a task that can wait."""

from tuppence.core.durations import parse_duration_s, show_duration
from tuppence.messaging import chats
from tuppence.messaging.command_call import CommandCall

USAGE = "Say how long it can wait, and then what to do, as in: /within 2h Summarise this week's reviews."


async def within(call: CommandCall) -> str:
    """Outside the chat's conversation, whose later turns would otherwise wait for it."""
    try:
        span, prompt = call.text.split(maxsplit=1)
        deadline_s = parse_duration_s(span if not span[-1].isdigit() else "")
    except ValueError:  # A bare number may be followed by its unit, or by the task.
        return USAGE
    profile = call.settings.config.telegram.profile
    task = await call.client.submit(prompt, profile=profile, deadline_s=deadline_s, idempotency_key=call.id)
    await call.ledger.change(chats.Follow(task.id, call.channel))
    return f"Task {task.id} will answer within {show_duration(deadline_s)}, by the cheapest route."
