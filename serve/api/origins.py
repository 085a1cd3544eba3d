"""Host and Origin checks, against DNS rebinding and cross-site requests."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from tuppence.core.errors import Forbidden
from tuppence.core.text import shorten
from tuppence.service.config import ServerConfig


def check_origin(headers: Headers, is_page: bool, config: ServerConfig) -> None:
    """Any site can point its own name at this machine, so names must be listed. IP addresses need not be."""
    host = headers.get("host", "").lower()
    from_browser = is_page or "origin" in headers or "sec-fetch-site" in headers
    if (from_browser or _is_loopback(config.host)) and not _is_ours(host, config):
        raise Forbidden(
            f"the Host {shorten(host, 100)!r} is not this service's; list it in server.allowed_hosts"
        )
    origin = headers.get("origin", f"//{host}").lower().partition("//")[2]
    foreign = origin != host and not _is_listed(origin, config)
    if not is_page and (foreign or headers.get("sec-fetch-site") == "cross-site"):
        raise Forbidden("requests from other sites are refused")


def _is_ours(host: str, config: ServerConfig) -> bool:
    with suppress(ValueError):
        return bool(ip_address(_name(host)))
    return _name(host) in ("localhost", config.host.lower()) or _is_listed(host, config)


def _is_listed(host: str, config: ServerConfig) -> bool:
    return _name(host) in map(str.lower, config.allowed_hosts)


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.")


def _name(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""
