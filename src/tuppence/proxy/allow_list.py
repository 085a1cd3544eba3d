"""Checking a caller's request against configs/allowed.yaml, which lists what is known to have a bounded price."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from tuppence.config.loader import packaged
from tuppence.config.settings import Model
from tuppence.core.messages import Json
from tuppence.core.money import to_nanousd
from tuppence.core.text import shorten
from tuppence.gateway.surcharges import Searches, Surcharges
from tuppence.proxy.errors import Refusal, bad_request
from tuppence.proxy.request import ProxyRequest, is_file

ALLOWED = packaged("allowed")
BETA_HEADER = "anthropic-beta"
TERMS = ("service_tier", "speed", "inference_geo")
USUAL_TERMS = ("auto", "default", "standard", "standard_only", "flex", "global")
LONG_WRITES = {"1h": Decimal(2), "12h": Decimal("2.5")}
"""The price of a cache write as a multiple of plain input's, by how long it is kept."""
NAME_CHARS = 80

_DATE = re.compile(r"[_-](?:\d{8}|\d{4}[_-]\d\d[_-]\d\d)$")
_REASONING = ALLOWED["fields"]["openai-responses"]["reasoning"]


def surcharges_of(
    request: ProxyRequest,
    model: Model,
    prices: Mapping[str, Decimal],
    is_translated: bool,
    searches: Searches | None,
) -> Surcharges:
    """Raises where the request has no worst case. A translation passes on no field, so none can add to its cost.

    `searches` covers the request's search tools.
    """
    if model.price.is_free:
        return Surcharges()
    body, counted = request.body, () if is_translated else countable(request.api, model, prices)
    tools = (kind for kind in _tools(request) if not (searches and kind in ALLOWED["tools"]["searches"]))
    fields = () if is_translated else unknown_fields(body, request.api, prices)
    extra_nanousd = price_of([*tools, *_blocks(request, counted), *fields], prices)
    if is_translated:
        return Surcharges()
    dearer = tuple((term, body[term]) for term in TERMS if body.get(term) not in (None, *USUAL_TERMS))
    for term, value in dearer:
        if value not in model.traits.surcharges.get(term, ()):
            raise bad_request(f"{term}: no price is known for {shorten(str(value), 40)!r}", "unbounded_cost")
    return Surcharges(request.choices, dearer, _long_write(request), extra_nanousd, searches or Searches(0))


def countable(api: str, model: Model, priced: Collection[str]) -> tuple[str, ...]:
    """The kinds of file that are bounded by the provider's count. A stated price comes first."""
    can_count = model.traits.count_tokens and api != "openai-chat" and not model.price.is_free
    return tuple(kind for kind in ALLOWED["blocks"]["documents"] if can_count and kind not in priced)


def unknown_fields(body: Json, api: str, priced: Collection[str]) -> list[str]:
    """A price for a field covers all that is in it."""
    unknown = _fields(body, ALLOWED["fields"][api], "")
    return [*dict.fromkeys(top if (top := name.partition(".")[0]) in priced else name for name in unknown)]


def price_of(features: Iterable[str], prices: Mapping[str, Decimal]) -> int:
    """The sum of their stated worst cases, in nanodollars."""
    total = 0
    for name in features:
        if name not in prices:
            raise unbounded(name)
        total += to_nanousd(prices[name])
    return total


def unbounded(name: str, fix: str = "Leave it out") -> Refusal:
    line = f"proxy: {{worst_case_usd: {{{json.dumps(name := shorten(name, NAME_CHARS))}: 0.25}}}}"
    return bad_request(
        f"{name}: it is not known to have a bounded cost. {fix}, or state the most that it can add, "
        f"which may be 0, in Tuppence's config: `{line}`",
        "unbounded_cost",
    )


def known_headers(headers: Mapping[str, str], priced: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The headers to pass on, and the betas that were taken out of them."""
    betas = [beta.strip() for beta in headers.get(BETA_HEADER, "").split(",") if beta.strip()]
    kept = [beta for beta in betas if undated(beta) in (*ALLOWED["betas"], *priced) or beta in priced]
    passed = {**headers, BETA_HEADER: ",".join(kept)}
    return {name: value for name, value in passed.items() if value}, [b for b in betas if b not in kept]


def undated(name: str) -> str:
    return _DATE.sub("", name)


def kind_of(tool: Json) -> str:
    return undated(tool.get("type") or "custom")


def _fields(value: Any, rule: Any, name: str) -> Iterator[str]:
    """The names of whatever in a value its rule does not allow."""
    if rule == "any" or value is None or value is False or value == []:
        return
    if rule == "never" or rule is None:
        yield name
    elif isinstance(value, list) and isinstance(rule, list):
        yield from (str(item) for item in value if item not in rule)
    elif isinstance(value, list):
        yield from (each for item in value for each in _fields(item, rule, name))
    elif isinstance(rule, list):
        yield from [name] * (value not in rule)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, rule.get(key), f"{name}.{key}" if name else key)
    else:
        yield name


def _tools(request: ProxyRequest) -> Iterator[str]:
    """The type of each tool that is not on the list, once for each tool."""
    known = (*ALLOWED["tools"]["known"], *ALLOWED["tools"]["built_in"])
    for tool in request.tools:
        is_callers = tool.get("execution") == "client" or tool.get("environment", {}) == {"type": "local"}
        if not ((kind := kind_of(tool)) in known or (is_callers and kind in ALLOWED["tools"]["either"])):
            yield kind


def _blocks(request: ProxyRequest, counted: Collection[str]) -> Iterator[str]:
    known = {*ALLOWED["blocks"]["known"], *ALLOWED["blocks"]["images"]}
    for block in request.blocks:
        kind = block.get("type") or ("message" if "role" in block else "item_reference")
        if kind == "document" and block["source"]["type"] in ("text", "content"):
            continue
        if kind in counted and is_file(block):
            continue
        if kind == "configuration_update":
            yield from _fields(block.get("reasoning"), _REASONING, "reasoning")
        if kind == "reasoning" and not (block.get("encrypted_content") or block.get("content")):
            yield "item_reference"
        elif block.get("audio"):
            yield "audio"
        elif kind not in known:
            yield kind


def _long_write(request: ProxyRequest) -> Decimal | None:
    kept = {
        (each.get(name) or {}).get("ttl")
        for each in request.markable
        for name in ("cache_control", "prompt_cache_options", "prompt_cache_breakpoint")
    }
    if unknown := kept - {None, "5m", "30m", *LONG_WRITES}:
        raise bad_request(f"ttl: no price is known for {shorten(str(unknown.pop()), 40)!r}", "unbounded_cost")
    return max((LONG_WRITES[ttl] for ttl in kept if ttl in LONG_WRITES), default=None)
