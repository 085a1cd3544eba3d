"""The config of WebFetch and WebSearch."""

import re
from ipaddress import ip_network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tuppence.config.values import Amount, Count, Names, Positive, Seconds, Url, Variable, lower_case
from tuppence.core.requests import Strict

_SEARCH_URLS = {
    "brave": "https://api.search.brave.com/res/v1/web/search",
    "tavily": "https://api.tavily.com/search",
}
"""Those that are sold. SearXNG is run by its user."""


def _are_hosts(entries: tuple[str, ...]) -> tuple[str, ...]:
    hosts = tuple(entry.strip().lower().rstrip(".") for entry in entries)
    for host in hosts:
        try:
            ip_network(host, strict=False)
        except ValueError:
            if not re.fullmatch(r"[a-z0-9_.-]*[a-z][a-z0-9_.-]*", host[:254]):
                raise ValueError(
                    "should list hosts, addresses or networks, such as wiki.lan or 10.0.0.0/8, with no port or scheme"
                ) from None
    return hosts


class WebSearchConfig(Strict):
    api: Annotated[Literal["brave", "tavily", "searxng"], BeforeValidator(lower_case)] | None = None
    """The [search API](mcp.md) that WebSearch asks: brave, tavily or searxng. With null there is no such tool."""
    cost_usd: Amount | None = None
    """What one search costs on your plan. It is held and charged. Only searxng may leave it out."""
    api_key_env: Variable | None = None
    """The environment variable that holds its key; null is BRAVE_API_KEY or TAVILY_API_KEY."""
    url: Url | None = None
    """Its address, such as http://127.0.0.1:8080/search for searxng; null is the seller's."""
    results: Annotated[Positive, Field(le=20)] = 5
    """How many results a search returns."""

    @property
    def address(self) -> str:
        return self.url or _SEARCH_URLS[self.api or ""]

    @property
    def key_variable(self) -> str | None:
        if self.api is None:
            return None
        return self.api_key_env or (f"{self.api.upper()}_API_KEY" if self.api in _SEARCH_URLS else None)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.api in _SEARCH_URLS and self.cost_usd is None:
            raise ValueError(
                "give cost_usd, the price of one search on your plan, so that it stays under the cap"
            )
        if self.api is None and (self.url or self.api_key_env or self.cost_usd is not None):
            raise ValueError("give api: brave, tavily or searxng")
        if self.api == "searxng" and self.url is None:
            raise ValueError("give url, the address of your server's /search")
        return self


class WebConfig(Strict):
    search: WebSearchConfig = Field(default_factory=WebSearchConfig)
    """The WebSearch tool."""
    allow_private: Annotated[Names, AfterValidator(_are_hosts)] = ()
    """Hosts, addresses or networks that WebFetch may reach though they are not public."""
    timeout_s: Seconds = 30
    """The time limit for fetching a page, redirects included."""
    max_bytes: Positive = 5_000_000
    """The most that is read of a page, after decompression; the rest is left out."""
    max_redirects: Count = 5
    """The most redirects that are followed for one page."""
