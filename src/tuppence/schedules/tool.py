"""The `Schedule` tool. What an agent schedules has its task's owner, profile, workspace and tier."""

import json
import time
from dataclasses import replace
from math import ceil
from typing import Protocol
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from tuppence.config.values import known_zone
from tuppence.core.errors import Conflict, InvalidRequest, NotFound, describe_invalid
from tuppence.core.journal.events import Decided
from tuppence.core.messages import Json
from tuppence.core.money import show_nanousd, to_nanousd, to_usd
from tuppence.core.requests import MAX_PLACES, TaskRequest
from tuppence.features.approvals.policy import unless_answered, wait_for_approval
from tuppence.features.routing.router import RouterService
from tuppence.schedules import store
from tuppence.schedules.changes import Add, Remove
from tuppence.schedules.config import ScheduleConfig
from tuppence.schedules.costs import limits_nanousd, monthly_cost
from tuppence.schedules.listing import summary, view_of
from tuppence.schedules.scheduler import quoted_nanousd
from tuppence.schedules.store import Stored
from tuppence.schedules.timing import moment
from tuppence.schedules.views import REBOOT
from tuppence.schedules.watch import Check, checked_call
from tuppence.store.accounts import balance
from tuppence.store.keys import find_key
from tuppence.store.notifications import places_of
from tuppence.store.reader import Reader
from tuppence.task.context import Context, WithLedger, WithTools
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Ask, Halt, Refuse

MAX_A_TASK = 10
INHERITED = ("profile", "workspace", "tier", "max_steps")
LONG_MONTH = 1.05
"""The most firings in a month, over the mean."""


class ScheduleContext(WithTools, WithLedger, Protocol):
    @property
    def router(self) -> RouterService: ...


async def schedule(task: ScheduleContext, intent: Intent) -> Result | Halt:
    # Models send an empty value for an argument that they mean to leave out.
    arguments = {name: value for name, value in intent.arguments.items() if value}
    try:
        if not arguments:
            return Result(
                "\n\n".join(_described(task, each) for each in _own(task)) or "There are none.", "ok"
            )
        if name := arguments.get("cancel"):
            return await _cancel(task, name)
        return await _add(task, intent, arguments)
    except ValidationError as error:
        return Result(f"Not scheduled: {describe_invalid(error.errors()[0])}.", "error")
    except (ValueError, InvalidRequest, Conflict, NotFound) as error:
        return Result(f"Not scheduled: {error}", "error")


async def _add(task: ScheduleContext, intent: Intent, arguments: Json) -> Result | Halt:
    state, db = task.state, task.db
    schedule_id, key_id = store.make_id(intent.key), Reader(db).owner(state.id)
    if store.by_id(db, schedule_id) is None:
        made = store.select(db, "made_by = ?", state.id)
        if len(made) >= MAX_A_TASK:
            raise Conflict(f"a task may make {MAX_A_TASK} schedules.")
        definition, places = _definition(task, arguments, made), places_of(db, state.id)[:MAX_PLACES]
        key = find_key(db, key_id) if key_id else None
        add = Add(
            *(schedule_id, _name(definition, places), definition, task.config.budget.caps, "agent", key_id),
            made_by=state.id,
            places=places,
            run_nanousd=await quoted_nanousd(definition.task, key, task.router, db, task.settings),
            check_nanousd=_price_of_check(task, definition),
        )
        if same := store.select(db, "name = ? AND key_id IS ? AND next_at IS NOT NULL", add.name, key_id):
            return Result(f"That is already scheduled.\n{_described(task, same[0])}", "ok")
        add.check(db, time.time())
        if definition.at is None:
            add = _bounded(add)
            if verdict := _ask_person(task, intent, add):
                return verdict
        await task.flush()  # So that a run after a crash makes this same call.
        [schedule_id] = await task.change(add)
    task.notice(REBOOT)
    return Result(f"Scheduled.\n{_described(task, store.find(db, schedule_id, key_id))}", "ok")


def _definition(task: Context, arguments: Json, made: list[Stored]) -> ScheduleConfig:
    state, zone = task.state, store.default_zone(task.db, task.config)
    fields = json.loads(task.scrub(json.dumps(arguments, ensure_ascii=False)))
    if "at" in fields:
        if "watch" in fields:
            raise InvalidRequest("a watch needs `cron` or `every_s`.")
        fields["at"] = moment(fields["at"], ZoneInfo(known_zone(fields.get("timezone", zone))), time.time())
    if ("prompt" in fields) == ("message" in fields):
        raise InvalidRequest("give either a `message` to send as it is, or a `prompt` for an agent.")
    if prompt := fields.pop("prompt", None):
        inherited = {name: getattr(state.request, name) for name in INHERITED}
        inherited |= {"tier": "local"} if state.plan.stays_local else {}
        budget = _share_nanousd(task, made) if "at" in fields else state.most_nanousd
        fields["task"] = TaskRequest(prompt=prompt, budget_usd=to_usd(budget), **inherited)
    return ScheduleConfig(**fields).completed(zone)


def _share_nanousd(task: Context, made: list[Stored]) -> int:
    """Half of what the task has neither spent nor given to other moments, which no person approves."""
    given = (store.definition(task.db, each.id) for each in made)
    budgets = (each.task.budget_usd or 0 for each in given if each.task and each.at)
    used = balance(task.db, f"task:{task.state.id}").spent + sum(map(to_nanousd, budgets))
    if (share := (task.state.most_nanousd - used) // 2) < 0:
        raise Conflict("this task has no budget left to give.")
    return share


def _name(definition: ScheduleConfig, places: tuple[str, ...]) -> str:
    task = definition.task
    wish = (definition.timing, definition.watch, task and (task.profile, task.workspace), places)
    return store.name_for(task.prompt if task else definition.message or "", wish)


def _price_of_check(task: WithTools, definition: ScheduleConfig) -> int:
    if definition.watch is None:
        return 0
    check = Check(definition.watch, task.state.request.profile, task.state.request.workspace)
    return checked_call(check, task.catalogue, task.settings)[0].cost_nanousd


def _bounded(add: Add) -> Add:
    """With a month's budget that is fixed now, and is no more than its firings could cost."""
    definition = add.definition
    each = to_nanousd((definition.task and definition.task.budget_usd) or 0) + add.check_nanousd
    most = min(
        limits_nanousd(definition, add.caps)[1], ceil(definition.timing.times_a_month * LONG_MONTH) * each
    )
    return replace(add, definition=definition.model_copy(update={"monthly_usd": to_usd(most)}))


def _ask_person(task: Context, intent: Intent, add: Add) -> Result | Halt | None:
    """None once a person has approved this schedule with this budget."""
    cost, most = (
        monthly_cost(add.definition, add.caps, add.run_nanousd, add.check_nanousd),
        add.definition.monthly_usd,
    )
    price = f"{show_nanousd(cost.nanousd)} a month"
    if cost.is_estimate:
        price = f"an estimated {price}, and at most {show_nanousd(to_nanousd(most or 0))}"
    reason = f"a schedule that runs {add.definition.timing} needs a person's approval. It costs {price}. {cost.note}"
    verdict = unless_answered(Ask(reason, f"cost{store.make_id(most)[:6]}"), task.state, intent, task.config)
    if verdict is None:
        return None
    task.record(Decided("approval", verdict.reason))
    if isinstance(verdict, Refuse):
        return Result(verdict.reason, "refused")
    return wait_for_approval(task, replace(intent, arguments=intent.arguments | {"cost": price}), verdict)


async def _cancel(task: ScheduleContext, name: str) -> Result:
    own = _own(task)
    if (found := next((each for each in own if each.name == name), None)) is None:
        listed = "\n\n".join(_described(task, each) for each in own) or "none"
        return Result(f"Nothing of that name is scheduled. You may cancel these:\n{listed}", "error")
    await task.flush()
    await task.change(Remove(found.id))
    return Result(f"Cancelled {name}.", "ok")


def _own(task: Context) -> list[Stored]:
    """Those that agents made for this owner, under this profile. People's are not an agent's to see or end."""
    condition = (
        "source = 'agent' AND next_at IS NOT NULL AND key_id IS ?"
        " AND (SELECT profile FROM tasks WHERE tasks.id = made_by) IS ?"
    )
    return store.select(task.db, condition, Reader(task.db).owner(task.state.id), task.state.request.profile)


def _described(task: Context, stored: Stored) -> str:
    return summary(view_of(task.db, stored, task.config.budget.caps, time.time()))
