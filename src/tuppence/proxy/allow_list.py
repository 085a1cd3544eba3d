"""Checking a caller's request against configs/allowed.yaml, which lists what is known to have a bounded price."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import Any

from tuppence.config.loader import packaged
from tuppence.config.settings import Model
from tuppence.core.money import to_nanousd
from tuppence.core.text import shorten
from tuppence.gateway.surcharges import Surcharges
from tuppence.proxy.errors import bad_request
from tuppence.proxy.request import ProxyRequest, blocks_in

ALLOWED = packaged("allowed")
BETA_HEADER = "anthropic-beta"
TERMS = ("service_tier", "speed", "inference_geo")
USUAL_TERMS = ("auto", "default", "standard", "standard_only", "flex", "global")
LONG_WRITES = {"1h": Decimal(2), "12h": Decimal("2.5")}
"""The price of a cache write as a multiple of plain input's, by how long it is kept."""
NAME_CHARS = 80

_DATE = re.compile(r"[_-](?:\d{8}|\d{4}[_-]\d\d[_-]\d\d)$")


def surcharges_of(
    request: ProxyRequest, model: Model, prices: Mapping[str, Decimal], is_translated: bool
) -> Surcharges:
    """Raises where the request has no worst case. A translation passes on no field, so none can add to its cost."""
    if model.price.is_free:
        return Surcharges()
    body, features = request.body, [*_tools(request), *_blocks(request)]
    if not is_translated:
        # A price for a field covers all that is in it.
        unknown = _fields(body, ALLOWED["fields"][request.api], "")
        features += dict.fromkeys(
            top if (top := name.partition(".")[0]) in prices else name for name in unknown
        )
    if (name := next((name for name in features if name not in prices), None)) is not None:
        line = f"proxy: {{worst_case_usd: {{{json.dumps(name := shorten(name, NAME_CHARS))}: 0.25}}}}"
        raise bad_request(
            f"{name}: it is not known to have a bounded cost. Leave it out, or state the most that it can add, "
            f"which may be 0, in Tuppence's config: `{line}`",
            "unbounded_cost",
        )
    if is_translated:
        return Surcharges()
    dearer = tuple((term, body[term]) for term in TERMS if body.get(term) not in (None, *USUAL_TERMS))
    for term, value in dearer:
        if value not in model.traits.surcharges.get(term, ()):
            raise bad_request(f"{term}: no price is known for {shorten(str(value), 40)!r}", "unbounded_cost")
    return Surcharges(
        request.choices, dearer, _long_write(request), sum(to_nanousd(prices[name]) for name in features)
    )


def known_headers(headers: Mapping[str, str], priced: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The headers to pass on, and the betas that were taken out of them."""
    betas = [beta.strip() for beta in headers.get(BETA_HEADER, "").split(",") if beta.strip()]
    kept = [beta for beta in betas if undated(beta) in (*ALLOWED["betas"], *priced) or beta in priced]
    passed = {**headers, BETA_HEADER: ",".join(kept)}
    return {name: value for name, value in passed.items() if value}, [b for b in betas if b not in kept]


def undated(name: str) -> str:
    return _DATE.sub("", name)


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
    kinds = (undated(tool.get("type") or "custom") for tool in request.body.get("tools") or ())
    return (kind for kind in kinds if kind not in known)


def _blocks(request: ProxyRequest) -> Iterator[str]:
    known = {*ALLOWED["blocks"]["known"], *ALLOWED["blocks"]["images"]}
    for block in (
        *blocks_in(request.body.get("system")),
        *blocks_in(request.body.get("instructions")),
        *blocks_in(request.items),
    ):
        kind = block.get("type") or ("message" if "role" in block else "item_reference")
        if kind == "document" and block["source"]["type"] in ("text", "content"):
            continue
        if kind == "tool_addition" and block["tool"]["type"] == "tool_reference":
            continue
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
        for name in ("cache_control", "prompt_cache_options")
    }
    if unknown := kept - {None, "5m", "30m", *LONG_WRITES}:
        raise bad_request(f"ttl: no price is known for {shorten(str(unknown.pop()), 40)!r}", "unbounded_cost")
    return max((LONG_WRITES[ttl] for ttl in kept if ttl in LONG_WRITES), default=None)
