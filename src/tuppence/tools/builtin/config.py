"""The config of WebFetch."""

import re
from ipaddress import ip_network
from typing import Annotated

from pydantic import AfterValidator

from tuppence.config.values import Count, Names, Positive, Seconds
from tuppence.core.requests import Strict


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


class WebConfig(Strict):
    allow_private: Annotated[Names, AfterValidator(_are_hosts)] = ()
    """Hosts, addresses or networks that WebFetch may reach though they are not public."""
    timeout_s: Seconds = 30
    """The time limit for fetching a page, redirects included."""
    max_bytes: Positive = 5_000_000
    """The most that is read of a page, after decompression; the rest is left out."""
    max_redirects: Count = 5
    """The most redirects that are followed for one page."""
