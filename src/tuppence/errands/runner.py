"""Runs the errands, and writes the scratch service's config: one model, the shop's tools and the defaults."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tuppence.client import Client
from tuppence.config.settings import Model
from tuppence.core.messages import Json
from tuppence.errands import shop
from tuppence.errands.jobs import Errand, ErrandOutcome, judge, make_workspace

KEY_VARIABLE = "ERRANDS_KEY"
NOMINAL_USD_PER_MTOK = {"input": 1, "output": 1}
SERVER_CONTEXT_TOKENS = 8192
"""Assumed for a server that is known only by its address. No errand needs half of it."""


def config_for_server(url: str, model_id: str) -> Json:
    model = {"id": model_id, "context_tokens": SERVER_CONTEXT_TOKENS}
    return _config({"api": "openai-chat", "base_url": url, "dialect": "llamacpp"}, model, "local")


def config_for_model(model: Model, relay_url: str | None) -> Json:
    """`relay_url` is the user's own service, which charges a paid model's calls to the day's cap."""
    entry: Json = {"context_tokens": model.context_tokens, "max_output_tokens": model.max_output_tokens}
    provider: Json = {"api": "openai-chat", "base_url": relay_url, "api_key_env": KEY_VARIABLE}
    entry["id"] = model.name
    if not model.price.is_free:
        # So that it is prompted and limited as a paid model. The relay charges its true price.
        entry["usd_per_mtok"] = NOMINAL_USD_PER_MTOK
    if model.endpoint:
        entry["traits"] = model.traits.model_dump(mode="json")
        provider |= {"api": model.endpoint.api, "timeout_s": model.endpoint.timeout_s}
    if relay_url is None and model.endpoint:
        entry["id"], provider["base_url"] = model.id, model.endpoint.base_url
    elif provider["api"] != "anthropic":
        provider["base_url"] = f"{relay_url}/v1"
    return _config(provider, entry, "local" if model.price.is_free else "budget")


def _config(provider: Json, model: Json, tier: str) -> Json:
    return {
        "providers": {"tried": provider},
        "models": {"tried": {"provider": "tried", "usd_per_mtok": 0} | model},
        "tiers": {tier: ["tried"]},
        "tools": {"python": [shop.__file__]},
    }


def run_errands(client: Client, chosen: Iterable[Errand], folder: Path) -> Iterator[ErrandOutcome]:
    for errand in chosen:
        workspace = make_workspace(folder, errand)
        task = client.run(errand.prompt, workspace=workspace)
        if task.status in ("waiting", "deferred"):
            client.cancel(task.id)
        said = task.answer if task.status == "done" else task.reason
        yield judge(errand, workspace, task.status, said or "")
