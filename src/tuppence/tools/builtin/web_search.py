"""The WebSearch tool, which asks the search API that the config names."""

import html
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from tuppence.config.network import client_options
from tuppence.core.messages import Json
from tuppence.core.money import to_nanousd
from tuppence.core.text import shorten
from tuppence.tools.base import NotRun, Tool, ToolContext, ToolError, ToolFailure, ToolOutcome
from tuppence.tools.builtin.config import WebConfig, WebSearchConfig
from tuppence.tools.builtin.definition import STRING, builtin

if TYPE_CHECKING:
    import httpx2

WEB_SEARCH = "WebSearch"
DESCRIPTION = (
    "Search the public web. Returns titles, addresses and excerpts. Put nothing private in the query."
)
MAX_QUERY_CHARS = 400
EXCERPT_CHARS = 500
_UNBILLED = (401, 402, 403, 404, 429, 432, 433)
"""A refusal of the key, the address, the rate or the plan. The last two are Tavily's."""
_EMPHASIS = re.compile(r"</?(?:strong|b|em)>")


def web_search_tools(web: WebConfig, secrets: Mapping[str, str]) -> list[Tool]:
    """Empty if no API is configured."""
    if (config := web.search).api is None:
        return []

    async def run(arguments: Json, context: ToolContext) -> str:
        reply = await _ask(config, secrets.get(config.key_variable or "", ""), arguments["query"])
        try:
            body = reply.json()
            # Brave leaves `web` out when it finds nothing.
            hits = body.get("web", {}).get("results", []) if config.api == "brave" else body["results"]
            return "\n\n".join(map(_described, hits[: config.results])) or "No results."
        except (ValueError, LookupError, TypeError, AttributeError):
            problem = f"The reply is not that of {config.api}'s API. The operator should check web.search."
            raise ToolFailure(ToolOutcome(problem, "broken")) from None

    query = STRING | {"minLength": 1, "maxLength": MAX_QUERY_CHARS}
    tool = builtin(
        WEB_SEARCH, DESCRIPTION, run, effect="read", timeout_s=web.timeout_s, required={"query": query}
    )
    return [replace(tool, cost_nanousd=to_nanousd(config.cost_usd or 0))]


async def _ask(config: WebSearchConfig, key: str, query: str) -> "httpx2.Response":
    import httpx2

    url, bearer = config.address, {"Authorization": f"Bearer {key}"} if key else {}
    try:
        async with httpx2.AsyncClient(timeout=None, **client_options(url)) as http:
            if config.api == "brave":
                headers = {"X-Subscription-Token": key, "Accept": "application/json"}
                reply = await http.get(url, params={"q": query, "count": config.results}, headers=headers)
            elif config.api == "tavily":
                # The depth is stated because a deeper search costs more.
                body = {"query": query, "max_results": config.results, "search_depth": "basic"}
                reply = await http.post(url, json=body, headers=bearer)
            else:
                reply = await http.get(url, params={"q": query, "format": "json"}, headers=bearer)
    except httpx2.ConnectError as error:
        raise NotRun(f"The search API cannot be reached: {error}") from None
    problem = f"The search API answered HTTP {reply.status_code}"
    if reply.status_code in _UNBILLED:
        raise NotRun(f"{problem}. The operator should check its key, address and plan.")
    if reply.is_client_error:
        raise ToolError(f"{problem}. Try a shorter query.")
    if not reply.is_success:
        raise ToolFailure(ToolOutcome(f"{problem}.", "broken"))
    return reply


def _described(hit: Json) -> str:
    title, excerpt = (
        shorten(html.unescape(_EMPHASIS.sub("", text or "")), EXCERPT_CHARS)
        for text in (hit.get("title"), hit.get("description") or hit.get("content"))
    )
    return "\n".join(filter(None, (title, hit["url"], excerpt)))
