from tuppence.core.calls import Meter
from tuppence.providers import client as http


async def test_one_callers_headers_do_not_go_with_anothers_request(connect, sim):
    line = connect("anthropic")
    body = {"model": "small", "max_tokens": 300, "messages": [{"role": "user", "content": "Hi"}]}
    betas = ["beta-0", "beta-1", None, "beta-0", None]
    for beta in betas:
        reader = http.WIRES["anthropic"].reader(line.model)
        await line.provider.send(
            body, reader, lambda _: None, {"anthropic-beta": beta} if beta else {}, Meter()
        )
    assert [request.headers.get("anthropic-beta") for request in sim.requests] == betas
