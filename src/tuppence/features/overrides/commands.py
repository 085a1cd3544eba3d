"""`tuppence override`."""

from typing import Annotated

import typer

from tuppence.cli.connection import reach
from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put_json, put_table
from tuppence.cli.sources import Source
from tuppence.core.views import Conditions
from tuppence.service import operations

Tools = list[str] | None


def override(
    pause: Annotated[
        bool | None, typer.Option("--pause/--unpause", help="Hold every task where it is.")
    ] = None,
    tier: Annotated[str | None, typer.Option(metavar="NAME", help="Force a tier; auto ends that.")] = None,
    disable_tool: Annotated[
        Tools, typer.Option(metavar="NAME", help="Refuse calls to a tool; repeatable.")
    ] = None,
    enable_tool: Annotated[
        Tools, typer.Option(metavar="NAME", help="Allow a tool again; repeatable.")
    ] = None,
    retries_to_human: Annotated[
        bool | None,
        typer.Option("--retries-to-human/--retries-automatic", help="Ask a person instead of retrying."),
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Close all breakers; end degradation and a surge.")
    ] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Steer all tasks, running ones too, until you say otherwise. With no option, show what is in force."""
    if (pause, tier, retries_to_human) == (None, None, None) and not (disable_tool or enable_tool or reset):
        conditions = Source().conditions()
    else:
        change = operations.override(
            {
                "paused": pause,
                "tier": tier and tier.lower(),
                "disable_tools": disable_tool or (),
                "enable_tools": enable_tool or (),
                "retries_to_human": retries_to_human,
                "reset": reset,
            }
        )
        conditions = reach().send(change)
    if as_json:
        put_json(conditions)
    else:
        put_table(condition_rows(conditions) or [("No override is in force, and nothing is degraded.",)])


def condition_rows(conditions: Conditions) -> list[tuple[str, str]]:
    overrides = conditions.overrides
    switches = {
        "Paused": overrides.paused and "everything, until --unpause",
        "Forced tier": overrides.tier,
        "Disabled tools": ", ".join(overrides.disabled_tools),
        "Retries": overrides.retries_to_human and "go to a person",
        "Surge": overrides.surge and "paid calls are coming at an unusual rate, so the budget tier is forced",
    }
    rows = [(name, text) for name, text in switches.items() if isinstance(text, str) and text]
    for breaker in conditions.breakers:
        until = breaker.probe_at.astimezone()
        rows.append(("Open breaker", f"{breaker.target} until {until:%H:%M:%S}: {breaker.cause}"))
    for each in conditions.degraded:
        until = each.recovers_at.astimezone()
        rows.append(("Degraded", f"{each.profile} is {each.level} until {until:%H:%M}: {each.reason}"))
    return rows
