"""A provider's own web search: bounding it, leaving it out, and counting its uses."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from tuppence.config.schema import Config
from tuppence.config.settings import Model
from tuppence.core.messages import Json
from tuppence.core.money import to_nanousd
from tuppence.core.prices import PICO_PER_NANO
from tuppence.gateway.surcharges import Searches
from tuppence.proxy.allow_list import ALLOWED, kind_of, unbounded
from tuppence.proxy.bounds import day_nanousd
from tuppence.proxy.request import ProxyRequest

PLAIN = "web_search"
FAIR_SHARE = 0.25
"""The share of the day's cap, or the key's, for one request's searches. It may always make one."""
MAX_USES = 20
LEFT_OUT = (
    "Web search is turned off for this request. If one is needed, say so, and do not make up its results."
)
_DIRECT_BY_DEFAULT = "web_search_20250305"
"""Anthropic's later ones search from code that the model writes, in rounds that `max_uses` does not limit."""


def is_search(tool: Json) -> bool:
    return kind_of(tool) in ALLOWED["tools"]["searches"]


def bound_search(
    request: ProxyRequest, model: Model, config: Config
) -> tuple[ProxyRequest, Searches | None, list[str]]:
    """The request to send, what its searches can add where the seller is known, and the tools that were left out."""
    tools, prices = [*filter(is_search, request.tools)], config.proxy.worst_case_usd
    if not tools or model.price.is_free:
        return request, None, []
    kinds = [kind_of(tool) for tool in tools]
    sellers = (ALLOWED["searches"].get(table) for table in model.traits.price_tables)
    seller: Json = next(filter(None, sellers), {}) if kinds == [PLAIN] else {}
    searches = Searches(to_nanousd(seller["usd"]), tokens=seller.get("tokens", 0)) if seller else None
    if not (unpriced := [*dict.fromkeys(kind for kind in kinds if kind not in prices)]):
        return request, searches and replace(searches, stated_nanousd=to_nanousd(prices[PLAIN])), []
    if searches and searches.tokens and (asked := _limit(request, tools[0])):
        searches = _fair(searches, asked, model, FAIR_SHARE * day_nanousd(request, config))
        return _limited(request, searches.uses), searches, []
    if request.key and request.key.for_exec and not _is_required(request):
        return _without(request, unpriced), None, unpriced
    if searches and searches.tokens:
        field = "max_uses, with direct calls only" if request.api == "anthropic" else "max_tool_calls"
        raise unbounded(PLAIN, f"Limit it by {field}")
    return request, None, []


class SearchCounter:
    """Counts searches by the usage that is reported, or where there is none by the calls that were shown."""

    def __init__(self) -> None:
        self._reported: int | None = None
        self._calls: set[str] = set()

    @property
    def uses(self) -> int:
        return len(self._calls) if self._reported is None else self._reported

    def feed(self, event: Json) -> None:
        """Takes an event of a stream, or a whole reply."""
        whole = event["response"] if isinstance(event.get("response"), dict) else event
        parts = (
            event.get("content_block"),
            event.get("item"),
            *_listed(whole, "content"),
            *_listed(whole, "output"),
        )
        for part in (part for part in parts if isinstance(part, dict)):
            is_anthropics = (part.get("type"), part.get("name")) == ("server_tool_use", PLAIN)
            if is_anthropics or part.get("type") == "web_search_call":
                self._calls.add(str(part.get("id") or len(self._calls)))
        for count in (
            ((whole.get("usage") or {}).get("server_tool_use") or {}).get("web_search_requests"),
            ((whole.get("tool_usage") or {}).get(PLAIN) or {}).get("num_requests"),
        ):
            # A stream opens with a count of 0, which says nothing of its end.
            if type(count) is int and count > 0:
                self._reported = max(self._reported or 0, count)


def _listed(parent: Json, name: str) -> list[object]:
    value = parent.get(name)
    return value if isinstance(value, list) else []


def _limit(request: ProxyRequest, tool: Json) -> int:
    """The caller's own limit on the uses, or 0."""
    if request.api == "anthropic":
        callers = tool.get("allowed_callers")
        is_direct = callers == ["direct"] or (not callers and tool["type"] == _DIRECT_BY_DEFAULT)
        limit = tool.get("max_uses") if is_direct and tool in (request.body.get("tools") or ()) else None
    else:
        is_usual = request.api == "openai-responses" and tool.get("return_token_budget") in (None, "default")
        limit = request.body.get("max_tool_calls") if is_usual else None
    return max(0, limit) if type(limit) is int else 0


def _fair(searches: Searches, asked: int, model: Model, share_nanousd: float) -> Searches:
    """It goes by the cap and not by what is left, since tools that change lose the cache and void earlier thinking."""

    def fits(uses: int) -> bool:
        tokens = replace(searches, uses=uses).rereads * searches.tokens
        rate = model.price.dearest(tokens, datetime.now(UTC)).input * model.traits.hold_factor
        return uses * searches.fee_nanousd + tokens * rate / PICO_PER_NANO <= share_nanousd

    return replace(searches, uses=max(filter(fits, range(1, min(asked, MAX_USES) + 1)), default=1))


def _limited(request: ProxyRequest, uses: int) -> ProxyRequest:
    if request.api != "anthropic":
        return replace(request, body=request.body | {"max_tool_calls": uses})
    tools = [tool | {"max_uses": uses} if is_search(tool) else tool for tool in request.body["tools"]]
    return replace(request, body=request.body | {"tools": tools})


def _is_required(request: ProxyRequest) -> bool:
    choice = request.body.get("tool_choice")
    needs_one = (choice.get("type") if isinstance(choice, dict) else choice) in ("any", "required")
    return PLAIN in json.dumps(choice) or (needs_one and all(map(is_search, request.tools)))


def _without(request: ProxyRequest, kinds: list[str]) -> ProxyRequest:
    """A request that had no other tool was made in order to search, so its model is told."""

    def pruned(parent: Json) -> Json:
        if not isinstance(tools := parent.get("tools"), list):
            return parent
        return parent | {"tools": [tool for tool in tools if kind_of(tool) not in kinds]}

    items = [*map(pruned, request.items)]
    sent = replace(request, body=pruned(request.body) | {request.history_field: items}, items=items)
    if sent.tools:
        return sent
    body = {k: v for k, v in sent.body.items() if k not in ("tools", "tool_choice", "parallel_tool_calls")}
    if request.api != "anthropic":
        items = [{"role": "system", "content": LEFT_OUT}, *items]
        return replace(sent, body=body | {request.history_field: items}, items=items)
    system = body.get("system") or []
    blocks = [{"type": "text", "text": system}] if isinstance(system, str) else system
    return replace(sent, body=body | {"system": [*blocks, {"type": "text", "text": LEFT_OUT}]})
