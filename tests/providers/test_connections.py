import httpx2
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tuppence.providers.transport import Transport


@pytest.mark.parametrize(("server", "connections"), [("uvicorn", 1), ("llama.cpp", 3)])
async def test_a_connection_is_used_again_unless_its_server_would_close_it(server, connections):
    peers = set()

    async def answer(request):
        peers.add(request.transport.get_extra_info("peername"))
        return web.Response(headers={"Server": server})

    async with (
        RawTestServer(answer) as served,
        httpx2.AsyncClient(transport=Transport(False, 30, 30)) as http,
    ):
        for _ in range(3):
            await http.post(str(served.make_url("/")), content=b"{}")
    assert len(peers) == connections
