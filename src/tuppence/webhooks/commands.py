"""`tuppence hooks`."""

from typing import Annotated

import typer

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.cli.sources import Source
from tuppence.core.errors import NotFound, suggest
from tuppence.core.money import show_usd
from tuppence.webhooks.views import Hook, Hooks


def hooks(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show this one's deliveries.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the hooks, with their deliveries and what they cost."""
    known = {hook.name: hook for hook in Source().hooks().hooks}
    if name is not None and name not in known:
        raise NotFound(f"there is no hook {name!r}; {suggest(name, known)}")
    shown = [known[name]] if name else [*known.values()]
    if as_json:
        put_json(shown[0] if name else Hooks(hooks=shown))
    elif not shown:
        say("There are no hooks. Name them under `hooks` in the config.")
    else:
        _put_summary(shown)
        if name and shown[0].history:
            put("")
            _put_history(shown[0])


def _put_summary(shown: list[Hook]) -> None:
    rows = [
        (
            *(hook.name, hook.path, hook.signature, hook.profile, hook.deliveries, hook.deferred),
            f"{show_usd(hook.spent_today_usd)} of {show_usd(hook.daily_usd)}",
            show_usd(hook.spent_this_month_usd),
        )
        for hook in shown
    ]
    put_table([("NAME", "PATH", "SIGNATURE", "PROFILE", "DELIVERIES", "DEFERRED", "TODAY", "MONTH"), *rows])
    for hook in shown:
        if refusal := hook.last_refusal:
            put(
                f"{hook.name} last refused a request at {refusal.at.astimezone():%d %b %H:%M}: {refusal.reason}"
            )


def _put_history(hook: Hook) -> None:
    rows = [
        (each.task_id, f"{each.at.astimezone():%d %b %H:%M}", each.status, show_usd(each.cost_usd))
        for each in hook.history
    ]
    put_table([("TASK", "RECEIVED", "STATUS", "COST"), *rows])
