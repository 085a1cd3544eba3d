"""aiohttp under the SDKs, whose own transport takes twice the time, and far more with a thousand connections.

The aiohttp transport that they ship reports a dropped connection as a failure to connect. That would release
the hold of a request which may have been billed.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import aiohttp
import httpx2

from tuppence.core.messages import Json

KEEPALIVE_S = 4
"""Under the 5 s after which common servers close: a request on a closing connection is presumed spent."""
CLOSES_UNANNOUNCED = "llama.cpp"
"""This server promises to keep a connection, and closes it just after a stream. The next step would race that."""


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, is_tls: bool, timeout_s: float, connect_timeout_s: float) -> None:
        self._tls = httpx2.create_ssl_context() if is_tls else True
        self._timeout = aiohttp.ClientTimeout(connect=connect_timeout_s, sock_read=timeout_s)
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._reuses = True

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._reuses not in self._sessions:
            reuse: Json = {"keepalive_timeout": KEEPALIVE_S} if self._reuses else {"force_close": True}
            self._sessions[self._reuses] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=self._tls, **reuse),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=self._timeout,
                auto_decompress=False,
            )
        with _as_httpx():
            response = await self._sessions[self._reuses].request(
                request.method,
                str(request.url),
                headers=request.headers.multi_items(),
                data=await request.aread(),
                allow_redirects=False,
            )
        self._reuses &= response.headers.get("Server") != CLOSES_UNANNOUNCED
        return httpx2.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx():
            while piece := await self._response.content.readany():
                yield piece

    async def aclose(self) -> None:
        self._response.release()


@contextmanager
def _as_httpx() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise httpx2.ConnectError(str(error)) from None
    except TimeoutError as error:
        raise httpx2.ReadTimeout(str(error)) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise httpx2.ReadError(str(error)) from None
