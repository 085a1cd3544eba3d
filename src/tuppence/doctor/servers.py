"""The doctor's checks on model servers of your own: that each is up, and has its models. None is asked to generate."""

import shlex
from collections.abc import Iterator
from urllib.parse import urlsplit

import httpx2

from tuppence.config.network import client_options, is_nearby
from tuppence.config.settings import Endpoint, Model, Settings
from tuppence.core.messages import Json
from tuppence.core.text import shorten
from tuppence.doctor.findings import Diagnosis
from tuppence.service.variables import is_stand_in

TIMEOUT_S = 3
_GET_MODEL = {
    "ollama": "ollama pull {}",
    "lmstudio": "lms get {}",
    "vllm": "vllm serve {}",
    "llamacpp": "llama-server -hf {}",
}
_BY_OWNER = {"library": "ollama", "organization_owner": "lmstudio", "vllm": "vllm", "llamacpp": "llamacpp"}
"""What each server puts in `owned_by`."""
_BY_PORT = {11434: "ollama", 1234: "lmstudio"}


def servers(settings: Settings) -> Iterator[Diagnosis]:
    served: dict[Endpoint, list[Model]] = {}
    for model in settings.models.values():
        if endpoint := model.endpoint:
            is_own = model.price.is_free or _named_kind(endpoint, settings)
            if settings.is_local(model) or (is_own and is_nearby(endpoint.base_url)):
                served.setdefault(endpoint, []).append(model)
    for endpoint, models in served.items():
        yield from _server(endpoint, models, settings)


def _server(endpoint: Endpoint, models: list[Model], settings: Settings) -> Iterator[Diagnosis]:
    url = urlsplit(endpoint.base_url)
    place = f"{endpoint.name} at {url.netloc.rpartition('@')[2]}"
    try:
        response = _list_models(endpoint)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = f"no answer in {TIMEOUT_S} s" if isinstance(error, httpx2.TimeoutException) else error
        fix = f"start it, or correct providers.{endpoint.name}.base_url"
        yield Diagnosis("server", "problem", f"{place}: {cause}", fix)
        return
    if response.status_code == 401 and not is_stand_in(endpoint.api_key):
        fix = f"export its key in the variable that providers.{endpoint.name}.api_key_env names"
        yield Diagnosis("server", "problem", f"{place} answers HTTP 401", fix)
        return
    if (entries := _entries(response)) is None:
        yield Diagnosis("server", "ok", f"{place} accepts connections, but does not list its models")
        return
    owners = (_BY_OWNER.get(str(entry.get("owned_by"))) for entry in entries)
    kind = next(filter(None, owners), None) or _named_kind(endpoint, settings) or _BY_PORT.get(url.port or 0)
    if not (missing := [model for model in models if not _serves(kind, entries, model.id)]):
        yield Diagnosis("server", "ok", f"{place} serves {', '.join(model.id for model in models)}")
    has = shorten(", ".join(str(entry["id"]) for entry in entries), 200) or "none"
    for model in missing:
        command = _GET_MODEL.get(kind or "", "").format(shlex.quote(model.id))
        get = f"run `{command}` on that machine" if command else "load it there"
        yield Diagnosis(
            "server",
            # Many servers of one model answer to any name.
            "note" if kind is None and len(entries) == 1 else "problem",
            f"{place} does not have {model.id}; it has {has}",
            f"{get}, or correct models.{model.name}.id",
        )


def _named_kind(endpoint: Endpoint, settings: Settings) -> str | None:
    name = settings.config.providers[endpoint.name].dialect or endpoint.name
    letters = "".join(filter(str.isalpha, name.lower()))
    return next((kind for kind in _GET_MODEL if kind in letters), None)


def _list_models(endpoint: Endpoint) -> httpx2.Response:
    url = endpoint.base_url.rstrip("/") + ("/v1/models" if endpoint.api == "anthropic" else "/models")
    key = None if is_stand_in(endpoint.api_key) else endpoint.api_key
    headers = {"Authorization": f"Bearer {key}", "X-Api-Key": key} if key else {}
    with httpx2.Client(timeout=TIMEOUT_S, **client_options(url)) as http:
        return http.get(url, headers=headers)


def _entries(response: httpx2.Response) -> list[Json] | None:
    """None where the answer is not a list of models. Ollama gives null for an empty one."""
    try:
        entries = [*(response.json()["data"] or ())]
    except (ValueError, LookupError, TypeError):
        return None
    is_list = response.is_success and all(isinstance(entry, dict) and "id" in entry for entry in entries)
    return entries if is_list else None


def _serves(kind: str | None, entries: list[Json], wanted: str) -> bool:
    # llama.cpp ignores the name, except as a router, whose entries have a status.
    if kind == "llamacpp" and len(entries) == 1 and "status" not in entries[0]:
        return True
    names = [str(entry["id"]) for entry in entries]
    names += [
        str(alias)
        for entry in entries
        if isinstance(entry.get("aliases"), list)
        for alias in entry["aliases"]
    ]
    if kind == "vllm":
        return wanted in names
    return _plain(wanted, kind) in {_plain(name, kind) for name in names}


def _plain(name: str, kind: str | None) -> str:
    name = name.lower().removesuffix(":latest").removeprefix("registry.ollama.ai/").removeprefix("library/")
    # LM Studio finds a model without its publisher or its quantisation.
    return name.rpartition("/")[2].partition("@")[0] if kind == "lmstudio" else name
