"""Downloads a page, with limits on time, size and the addresses that it may come from."""

import asyncio
import re
import socket
from dataclasses import dataclass
from importlib.metadata import version

import aiohttp
from aiohttp import AddrInfoType
from w3lib.encoding import html_to_unicode
from yarl import URL

from tuppence.tools.base import ToolError
from tuppence.tools.builtin.config import WebConfig
from tuppence.tools.builtin.web_addresses import checked_url, may_reach
from tuppence.tools.output import truncate

REDIRECTS = (301, 302, 303, 307, 308)
SNIFF_BYTES = 2048

_TEXT = re.compile(r"text/.*|application/(.*\+)?(json|xml|yaml|x-yaml|x-ndjson|toml|javascript|octet-stream)")
_HTML = ("text/html", "application/xhtml+xml")


@dataclass(frozen=True, slots=True)
class Page:
    url: str
    text: str
    is_html: bool
    cut: bool
    redirected: bool


class _Refused(OSError):
    """An OSError, so that the host's other addresses are still tried."""


async def download(address: str, config: WebConfig) -> Page:
    """Raises ToolError: one site's fault says nothing of the tool's health, and must not open its breaker."""
    url = checked_url(address)
    try:
        async with asyncio.timeout(config.timeout_s):
            for hops in range(config.max_redirects + 1):
                async with _session(url, config) as session, session.get(url, allow_redirects=False) as reply:
                    if reply.status not in REDIRECTS or "Location" not in reply.headers:
                        return await _page(reply, config.max_bytes, redirected=hops > 0)
                    url = checked_url(reply.headers["Location"], url)
    except TimeoutError:
        raise ToolError(f"{url.host} did not send the page within {config.timeout_s:g} s.") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        if isinstance(getattr(error, "os_error", None), _Refused):
            fix = "The operator can allow it in web.allow_private"
            raise ToolError(f"{url.host} is not a public address, so it was not fetched. {fix}.") from None
        cause = truncate(" ".join(str(error).split()) or type(error).__name__, 200)
        raise ToolError(f"{url.host} could not be fetched: {cause}") from None
    raise ToolError(f"The page redirects more than {config.max_redirects} times.")


def _session(url: URL, config: WebConfig) -> aiohttp.ClientSession:
    """A session for one request. Each socket's address is checked, so DNS rebinding cannot get round it."""

    def checked_socket(info: AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = info
        if not may_reach(url.host or "", str(address[0]), config.allow_private):
            raise _Refused
        return socket.socket(family, kind, protocol)

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(socket_factory=checked_socket),
        timeout=aiohttp.ClientTimeout(),
        headers={
            "User-Agent": f"Tuppence/{version('tuppence')}",
            "Accept": "text/markdown, text/*;q=0.9, */*;q=0.5",
        },
    )


async def _page(reply: aiohttp.ClientResponse, max_bytes: int, *, redirected: bool) -> Page:
    if not reply.ok:
        raise ToolError(
            f"{reply.url.host} answered HTTP {reply.status} {truncate(reply.reason or '')}".strip() + "."
        )
    kind = reply.content_type
    if not _TEXT.fullmatch(kind):
        raise ToolError(f"The page is {truncate(kind)}, which is not text.")
    data = bytearray()
    while len(data) <= max_bytes and (chunk := await reply.content.read(max_bytes + 1 - len(data))):
        data += chunk
    _, text = html_to_unicode(reply.headers.get("Content-Type"), bytes(data[:max_bytes]))
    if "\0" in text[:SNIFF_BYTES]:
        raise ToolError("The page is binary, not text.")
    unlabelled = kind == "application/octet-stream"
    is_html = kind in _HTML or (unlabelled and "<html" in text[:SNIFF_BYTES].lower())
    return Page(str(reply.url), text, is_html, len(data) > max_bytes, redirected)
