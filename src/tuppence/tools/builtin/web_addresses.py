"""Decides which URLs and IP addresses WebFetch may reach. Does no I/O."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from tuppence.tools.base import ToolError
from tuppence.tools.output import truncate

MAX_URL_CHARS = 8_000

_IPV4_IN_IPV6 = tuple(map(ip_network, ("::ffff:0:0/96", "64:ff9b::/96")))
"""IPv6 addresses that stand for the IPv4 address in their last 32 bits."""
_PUBLIC_V6 = ip_network("2000::/3")
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "168.63.129.16/32", "2001::/23", "2002::/16")))
"""Those that some Python versions call global: protocol assignments, Azure's host, and tunnels."""


def checked_url(text: str, base: URL | None = None) -> URL:
    """Raises ToolError. `base` is the page that redirected here."""
    text = text.strip()
    if len(text) > MAX_URL_CHARS:
        raise ToolError(f"The address is too long: the limit is {MAX_URL_CHARS:,} characters.")
    try:
        url = base.join(URL(text)) if base else URL(text if "://" in text else f"https://{text}")
        usable = url.scheme in ("http", "https") and url.host and url.port
    except ValueError:
        usable = False
    if not usable:
        raise ToolError(f"{truncate(text, 200)!r} is not an http or https address.")
    if url.user is not None or url.password is not None:
        raise ToolError("An address with a user name or password is not fetched.")
    return url.with_fragment(None)


def may_reach(host: str, address: str, allowed: Iterable[str]) -> bool:
    """Whether a connection to `address`, made for the name `host`, is allowed."""
    target = _unwrapped(ip_address(address.partition("%")[0]))
    for entry in allowed:
        with suppress(ValueError):
            if target in ip_network(entry, strict=False):
                return True
        if entry == host.lower().rstrip("."):
            return True
    if target.version == 6 and target not in _PUBLIC_V6:
        return False
    return target.is_global and not target.is_multicast and not any(target in each for each in _NOT_PUBLIC)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    return IPv4Address(address.packed[-4:]) if any(address in each for each in _IPV4_IN_IPV6) else address
