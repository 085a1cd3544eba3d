"""`tuppence schedules` and `tuppence remind`."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

import typer

from tuppence.cli.connection import connect, reach
from tuppence.cli.options import AsJson, Config, Notify, dollars, list_or_hand_on
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.cli.sources import Source
from tuppence.cli.submission import takes_a_task
from tuppence.config.home import Home
from tuppence.config.values import known_zone
from tuppence.core.durations import parse_duration_s
from tuppence.core.errors import InvalidRequest
from tuppence.core.money import show_usd
from tuppence.core.text import exactly, shorten
from tuppence.core.views import Task
from tuppence.schedules import store
from tuppence.schedules.firings import RUNS_KEPT
from tuppence.schedules.listing import cost_words, list_schedules, next_words, runs_of, summary, view_of
from tuppence.schedules.timing import moment, moment_and_words
from tuppence.schedules.views import Run, Schedule, Schedules
from tuppence.service import schedule_calls as calls
from tuppence.service.operations import Operation
from tuppence.service.record import Record
from tuppence.store.database import open_for_reading

if TYPE_CHECKING:
    from tuppence.config import schema

app = typer.Typer(name="schedules", rich_markup_mode=None)

T = TypeVar("T")
Name = Annotated[str, typer.Argument(metavar="NAME", help="As `tuppence schedules` lists it.")]
Zone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="Such as Europe/London; by default the budget's.")
]
Daily = Annotated[
    str | None, typer.Option(metavar="USD", callback=dollars, help="The most that it may spend in a day.")
]
Monthly = Annotated[
    str | None, typer.Option(metavar="USD", callback=dollars, help="The most that it may spend in a month.")
]
_WHEN = "such as 17:00, tomorrow 9am, 20m or 2027-01-04T09:00."


@app.callback(invoke_without_command=True)
def schedules(context: typer.Context, as_json: AsJson = False, config: Config = None) -> None:
    """Run tasks, watches and reminders at set times."""
    list_or_hand_on(context, list_, as_json=as_json)


@app.command("list")
def list_(as_json: AsJson = False, config: Config = None) -> None:
    """List the schedules, with each one's next run and its cost a month."""
    found = reach().send(calls.listing()) if _is_running() else _stored()
    if as_json:
        put_json(found)
    elif found.schedules:
        headings = ("Name", "Status", "When", "Next run", "A month", "Spent this month")
        put_table([headings, *map(_row, found.schedules)])
        for each in found.schedules:
            if each.reason:
                put(f"{each.name}: {each.reason}")
    elif _is_running():
        say("There are no schedules. Make one with `tuppence schedules add`, or in the config.")
    if not _is_running():
        say(
            "The service is not running, so nothing starts. `tuppence up` starts it, with the config's schedules."
        )


@app.command()
def show(name: Name, as_json: AsJson = False, config: Config = None) -> None:
    """Show one schedule, and its latest runs."""
    if _is_running():
        schedule, runs = reach().send(calls.get(name)), reach().schedule_runs(name)
    else:
        with closing(open_for_reading(Home.default().database)) as db:
            stored = store.find(db, name, None)
            schedule = view_of(db, stored, _config().budget.caps, time.time())
            runs = runs_of(db, stored.id, RUNS_KEPT)
    if as_json:
        put_json(schedule.model_dump(mode="json") | {"runs": [each.model_dump(mode="json") for each in runs]})
        return
    _put_details(schedule)
    if runs:
        put("")
        put_table([("Fired", "Task", "Status", "Cost", "Reason"), *map(_run_row, runs)])


@app.command()
@takes_a_task
def add(
    submission: Operation[Task],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="By default, its first words.")
    ] = None,
    cron: Annotated[str | None, typer.Option(metavar="FIELDS", help='When, such as "0 7 * * 1-5".')] = None,
    every: Annotated[str | None, typer.Option(metavar="TIME", help="Or an interval, such as 5m.")] = None,
    at: Annotated[str | None, typer.Option(metavar="WHEN", help=f"Or one moment, {_WHEN}")] = None,
    timezone: Zone = None,
    watch: Annotated[
        str | None,
        typer.Option(metavar="TOOL", help="Run the task only when this read tool's result changes."),
    ] = None,
    arguments: Annotated[str | None, typer.Option(metavar="JSON", help="That tool's arguments.")] = None,
    reminder: Annotated[
        bool, typer.Option("--reminder", help="Send PROMPT as it is, with no model.")
    ] = False,
    daily: Daily = None,
    monthly: Monthly = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Schedule a task, which takes the options of `tuppence run`."""
    # At a cap a scheduled task waits, so a flag that was not given must not say otherwise.
    task = {
        key: value
        for key, value in json.loads(submission.body or "").items()
        if value is not False and value != []
    }
    options = calls.ScheduleOptions(cron=cron, timezone=timezone, daily_usd=daily, monthly_usd=monthly)
    options["notify"] = task.pop("notify", None)
    if reminder and len(task) > 1:
        raise InvalidRequest("--reminder uses no model, so it takes none of a task's options but --notify")
    if arguments and not watch:
        raise InvalidRequest("--arguments belongs with --watch")
    try:
        options["every_s"] = None if every is None else parse_duration_s(every)
    except ValueError as error:
        raise InvalidRequest(f"--every: {error}") from None
    options["at"] = None if at is None else _read_time(moment, at, timezone)
    options["watch"] = {"tool": watch, "arguments": _json(arguments or "{}")} if watch else None
    options["message"], options["task"] = (task["prompt"], None) if reminder else (None, task)
    _add(name or store.name_for(task["prompt"], options), options, as_json)


def remind(
    when: Annotated[str, typer.Argument(metavar="WHEN", help=f"The moment, {_WHEN}")],
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What you will be sent.")],
    notify: Notify = None,
    timezone: Zone = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Have a message sent to you later. It uses no model."""
    at, message = _read_time(moment_and_words, " ".join((when, *words)), timezone)
    options = calls.ScheduleOptions(message=message, at=at, timezone=timezone, notify=notify or None)
    _add(store.name_for(message, options), options, as_json)


@app.command()
def run(name: Name, as_json: AsJson = False, config: Config = None) -> None:
    """Start a schedule's task now, and print its id."""
    task = connect().run_schedule(name)
    put_json(task) if as_json else put(task.id)


@app.command()
def pause(name: Name, as_json: AsJson = False, config: Config = None) -> None:
    """Have a schedule start nothing until it is resumed."""
    _put(reach().pause_schedule(name), as_json)


@app.command()
def resume(
    name: Name, daily: Daily = None, monthly: Monthly = None, as_json: AsJson = False, config: Config = None
) -> None:
    """End a pause, or give a schedule a new budget."""
    _put(reach().resume_schedule(name, daily_usd=daily, monthly_usd=monthly), as_json)


@app.command()
def remove(name: Name, as_json: AsJson = False, config: Config = None) -> None:
    """Remove a schedule. A run that has begun goes on."""
    schedule = reach().remove_schedule(name)
    put_json(schedule) if as_json else say(f"Removed {schedule.name}.")


def _add(name: str, options: calls.ScheduleOptions, as_json: bool) -> None:
    operation = calls.add(name, options)
    schedule = connect().send(operation)
    _put(schedule, as_json)
    if not as_json:
        say(
            f"{schedule.cost_note} Its budget is {_budget(schedule)}."
            if schedule.task
            else schedule.cost_note
        )
        if schedule.notify == ["default"] and not _config().default_places:
            say("The config has no default place, so you will see its results only in `tuppence tasks`.")
        say(schedule.notice or "")


def _read_time(read: Callable[[str, ZoneInfo, float], T], text: str, timezone: str | None) -> T:
    try:
        return read(text, ZoneInfo(known_zone(timezone or Source().budget().timezone)), time.time())
    except ValueError as error:
        raise InvalidRequest(str(error)) from None


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f'--arguments should be JSON, such as {{"folder": "inbox"}}: {error}') from None


def _is_running() -> bool:
    return Record.read(Home.default()) is not None


def _config() -> "schema.Config":
    from tuppence.config.loader import load_config
    from tuppence.service.variables import config_in_use

    return load_config(config_in_use(Home.default()))


def _stored() -> Schedules:
    with closing(open_for_reading(Home.default().database)) as db:
        return list_schedules(db, None, _config().budget.caps, time.time())


def _put(schedule: Schedule, as_json: bool) -> None:
    put_json(schedule) if as_json else put(summary(schedule))


def _put_details(schedule: Schedule) -> None:
    watch, task = schedule.watch, dict(schedule.task or {})
    made = {"config": "in the config", "person": "by a person", "agent": f"by task {schedule.made_by}"}
    rows = {
        "Name": schedule.name + (f", of the key {schedule.key}" if schedule.key else ""),
        "Status": ": ".join(filter(None, (schedule.status, schedule.reason))),
        "When": schedule.when,
        "Next run": next_words(schedule),
        "Message" if schedule.message else "Prompt": schedule.message or task.pop("prompt"),
        "Task": ", ".join(f"{key}={value}" for key, value in task.items()),
        "Watch": watch
        and f"{watch.tool} {shorten(exactly(watch.arguments), 200)}; {schedule.checks:,} so far",
        "Notify": ", ".join(schedule.notify),
        "A month": f"{cost_words(schedule)}. {schedule.cost_note}",
        "Budget": _budget(schedule),
        "Spent": f"{show_usd(schedule.spent_today_usd)} today, {show_usd(schedule.spent_this_month_usd)} this month",
        "Made": made[schedule.source],
    }
    put_table((label, text) for label, text in rows.items() if text)


def _budget(schedule: Schedule) -> str:
    return f"{show_usd(schedule.daily_usd)} a day and {show_usd(schedule.monthly_usd)} a month"


def _row(each: Schedule) -> tuple[object, ...]:
    name = each.name + (f" ({each.key})" if each.key else "")
    spent = f"{show_usd(each.spent_this_month_usd)} of {show_usd(each.monthly_usd)}"
    return name, each.status, each.when, next_words(each), cost_words(each), spent


def _run_row(run: Run) -> tuple[object, ...]:
    fired = f"{run.at:%a %m-%d %H:%M}"
    return fired, run.task_id or "-", run.status, show_usd(run.cost_usd), shorten(run.reason or "", 80)
