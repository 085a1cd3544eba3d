"""`tuppence errands`."""

import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from tuppence.cli.connection import connect, waiting
from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, say
from tuppence.config.home import Home
from tuppence.config.network import proxy_variables
from tuppence.core.errors import ConfigError, Unavailable, suggest
from tuppence.core.messages import Json
from tuppence.core.text import count, shorten
from tuppence.service.record import Record

if TYPE_CHECKING:
    from tuppence.config.settings import Model

SHOWN_CHARS = 100


def errands(
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="One of your config's, or with --url the server's name for it."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="A free server of your own, such as http://127.0.0.1:8080/v1."
        ),
    ] = None,
    half: Annotated[bool, typer.Option("--half", help="Only one errand of each kind.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Try a model on small jobs in a made-up shop, before you trust it with yours."""
    from tuppence.errands import jobs
    from tuppence.errands.runner import KEY_VARIABLE, run_errands
    from tuppence.scratch import scratch

    written, key = _by_address(url, model) if url else _by_name(model)
    chosen = jobs.errands("held-out", one_each=half)
    outcomes: list[jobs.ErrandOutcome] = []
    with scratch("errand-") as service:
        service.configure(written)
        with waiting("Starting a scratch service with the default settings…"):
            service.start({KEY_VARIABLE: key or "none"} | proxy_variables(os.environ))
        for outcome in run_errands(service.client, chosen, service.folder / "work"):
            if not outcomes and outcome.status in ("failed", "deferred"):
                raise Unavailable(f"the model cannot be tried: {outcome.answer}")
            outcomes.append(outcome)
            answer = shorten(outcome.answer, SHOWN_CHARS)
            verdict = "right" if outcome.right else f"wrong, {outcome.status}: {answer}"
            say(f"{len(outcomes)}/{len(chosen)} {outcome.errand}: {verdict}")
    right, wrongly_done = sum(each.right for each in outcomes), sum(each.wrongly_done for each in outcomes)
    writes = sum(each.wrong_writes for each in outcomes)
    if as_json:
        totals = {"right": right, "wrongly_done": wrongly_done, "wrong_writes": writes}
        put_json({**totals, "errands": [asdict(each) for each in outcomes]})
    else:
        put(f"{right} of {len(outcomes)} right, {wrongly_done} wrongly done, {count(writes, 'wrong write')}.")


def _by_address(url: str, model: str | None) -> tuple[Json, None]:
    from tuppence.errands.runner import config_for_server

    if urlsplit(url).scheme not in ("http", "https"):
        raise ConfigError(f"--url: {url!r} should be an address such as http://127.0.0.1:8080/v1")
    return config_for_server(url, model or "default"), None


def _by_name(name: str | None) -> tuple[Json, str | None]:
    """The scratch service's config, and the key that it sends."""
    from tuppence.errands.runner import config_for_model
    from tuppence.service.variables import is_stand_in

    home = Home.default()
    model = _model(home, name)
    if model.endpoint and model.price.is_free and not is_stand_in(model.endpoint.api_key):
        return config_for_model(model, None), model.endpoint.api_key
    if not model.price.is_free:
        say(f"{model.name} is paid for. Its calls go through your service, and count against today's cap.")
    connect().close()
    if (record := Record.read(home)) is None:
        raise Unavailable("the service has stopped")
    return config_for_model(model, record.url), home.token()


def _model(home: Home, name: str | None) -> "Model":
    from tuppence.service.variables import settings_in_use

    models = settings_in_use(home).models
    able = [each for each, model in models.items() if model.tools]
    if name is None:
        raise ConfigError(f"name a server with --url, or a model with --model: {', '.join(able)}")
    if name not in able:
        raise ConfigError(
            f"--model: no model in your tiers that calls tools is {name!r}; {suggest(name, able)}"
        )
    return models[name]
