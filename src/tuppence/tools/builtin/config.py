"""The config of WebFetch."""

import re
from ipaddress import ip_network
from typing import Annotated

from pydantic import AfterValidator

from tuppence.config.values import Count, Names, Positive, Seconds
from tuppence.core.requests import Strict


def _are_places(entries: tuple[str, ...]) -> tuple[str, ...]:
    places = tuple(entry.strip().lower().rstrip(".") for entry in entries)
    for place in places:
        try:
            ip_network(place, strict=False)
        except ValueError:
            if not re.fullmatch(r"[a-z0-9_.-]*[a-z][a-z0-9_.-]*", place[:254]):
                raise ValueError(
                    "should list hosts, addresses or networks, such as wiki.lan or 10.0.0.0/8, with no port or scheme"
                ) from None
    return places


class WebConfig(Strict):
    allow_private: Annotated[Names, AfterValidator(_are_places)] = ()
    """Hosts, addresses or networks that WebFetch may reach though they are not public."""
    timeout_s: Seconds = 30
    """For a page, with its redirects."""
    max_bytes: Positive = 5_000_000
    """Once decompressed; the rest of a page is left out."""
    max_redirects: Count = 5
    """Followed for one page."""
