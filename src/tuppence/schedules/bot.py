"""The bot's `/schedules` and `/remind`."""

import time
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from tuppence.core.errors import InvalidRequest, describe_invalid
from tuppence.core.money import show_usd
from tuppence.schedules import store
from tuppence.schedules.changes import Add
from tuppence.schedules.config import ScheduleConfig
from tuppence.schedules.listing import summary, view_of
from tuppence.schedules.timing import moment_and_words
from tuppence.schedules.views import REBOOT

if TYPE_CHECKING:
    from tuppence.messaging.command_call import CommandCall

LISTED_RUNS = 10
SCHEDULES_HELP = "what runs by itself; /schedules show, run, pause, resume or remove NAME"
REMIND_HELP = "a reminder with no model, as /remind 17:00 Call the bank"


async def schedules(call: "CommandCall") -> str:
    client, (verb, _, name) = call.client, call.text.strip().partition(" ")
    match verb.lower(), name.strip():
        case "", _:
            found = [each for each in await client.schedules() if each.status != "finished"]
            return "\n\n".join(map(summary, found)) or "Nothing is scheduled. Ask me, or use /remind."
        case "show", name if name:
            runs = (await client.schedule_runs(name))[:LISTED_RUNS]
            lines = (f"{run.at:%a %d %b %H:%M} · {run.status} · {show_usd(run.cost_usd)}" for run in runs)
            return "\n".join(lines) or "It has yet to run."
        case "run", name if name:
            return f"Started task {(await client.run_schedule(name)).id}."
        case "pause", name if name:
            return summary(await client.pause_schedule(name))
        case "resume", name if name:
            return summary(await client.resume_schedule(name))
        case "remove", name if name:
            return f"Removed {(await client.remove_schedule(name)).name}."
    return f"/schedules: {SCHEDULES_HELP}"


async def remind(call: "CommandCall") -> str:
    """Not through the API, where a `notify` cannot name a chat."""
    if len(call.text.split()) < 2:
        return f"/remind: {REMIND_HELP}"
    config = call.settings.config
    zone, caps = store.default_zone(call.db, config), config.budget.caps
    try:
        at, message = moment_and_words(call.text, ZoneInfo(zone), time.time())
        definition = ScheduleConfig(message=message, at=at).completed(zone)
    except ValueError as error:
        cause = describe_invalid(error.errors()[0]) if isinstance(error, ValidationError) else str(error)
        raise InvalidRequest(cause) from None
    name = store.name_for(message, call.id)
    [made] = await call.ledger.change(
        Add(store.make_id(call.id), name, definition, caps, places=(call.channel,))
    )
    return f"{summary(view_of(call.db, store.find(call.db, made, None), caps, time.time()))}\n\n{REBOOT}"
