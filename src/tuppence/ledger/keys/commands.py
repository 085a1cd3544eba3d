"""`tuppence keys`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from tuppence.cli.connection import reach
from tuppence.cli.options import AsJson, Config, dollars, list_or_hand_on
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.cli.sources import Source
from tuppence.core.keys import Key, KeyRequest, NewKey
from tuppence.core.money import show_usd
from tuppence.core.paths import typed_path
from tuppence.service.operations import Operation, body_of

app = typer.Typer(name="keys", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def keys(context: typer.Context, as_json: AsJson = False, config: Config = None) -> None:
    """Create, list and revoke keys, each with caps of its own."""
    list_or_hand_on(context, list_keys, as_json=as_json)


@app.command("list")
def list_keys(as_json: AsJson = False, config: Config = None) -> None:
    """List the keys, and what each has spent."""
    listing = Source().keys()
    if as_json:
        put_json(listing)
    elif not listing.keys:
        say("There are no keys. Make one with: tuppence keys create NAME --daily 0.50")
    else:
        rows = [
            (
                key.id,
                key.name + " (revoked)" * key.revoked,
                f"{show_usd(key.spent_today_usd)} of {show_usd(key.daily_usd)}",
                f"{show_usd(key.spent_this_month_usd)} of {show_usd(key.monthly_usd)}",
                *(", ".join(names) if names is not None else "any" for names in (key.profiles, key.models)),
            )
            for key in listing.keys
        ]
        put_table([("ID", "Name", "Today", "Month", "Profiles", "Models"), *rows])


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call it, such as my-agent.")],
    daily: Annotated[
        str, typer.Option("--daily", "--daily-usd", metavar="USD", callback=dollars, help="Its cap a day.")
    ],
    monthly: Annotated[
        str | None,
        typer.Option(
            "--monthly",
            "--monthly-usd",
            metavar="USD",
            callback=dollars,
            help="Its cap a month; by default 31 days' worth.",
        ),
    ] = None,
    rate: Annotated[int | None, typer.Option(metavar="N", help="Requests a minute; by default 600.")] = None,
    profile: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A profile that it may use; repeatable. By default any."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A model that it may use; repeatable. By default any."),
    ] = None,
    workspace: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder within which it may work.")
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Make a key, and print its secret, this once."""
    fields = {
        "monthly_usd": monthly,
        "requests_per_minute": rate,
        "profiles": profile,
        "models": model,
        "workspace": workspace and str(typed_path(workspace).resolve()),
    }
    given = {field: value for field, value in fields.items() if value is not None}
    body = body_of(KeyRequest, name=name, daily_usd=daily, **given)
    key = reach().send(Operation("POST", "/v1/keys", NewKey, body, repeatable=False))
    if as_json:
        put_json(key)
    else:
        put(key.secret)
        say(
            f"That is the key {key.name}, capped at {show_usd(key.daily_usd)} a day. It cannot be shown again."
        )


@app.command()
def revoke(
    name: Annotated[str, typer.Argument(metavar="NAME_OR_ID", help="The key, as `tuppence keys` lists it.")],
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Refuse a key from now on. Its running tasks can spend no more."""
    key = reach().send(Operation("POST", f"/v1/keys/{quote(name, safe='')}/revoke", Key))
    if as_json:
        put_json(key)
    else:
        put(f"Revoked {key.name}.")
