import httpx2

from tuppence.core.calls import Meter, Prompt
from tuppence.core.messages import UserMessage
from tuppence.providers import client as http
from tuppence.providers.reuse import MAX_KEPT


async def test_a_reused_request_is_the_one_that_the_sdk_would_build(connect, sim, api, monkeypatch):
    reusing = connect(api)
    monkeypatch.setattr(http, "reuse_requests", lambda client: None)
    for line in (reusing, connect(api)):
        for text in ("A long first question, in é and 文.", "Short."):
            await line.ask(Prompt("Be brief.", (UserMessage(text),)))
    sent = [(httpx2.Headers(dict(request.headers)), request.body) for request in sim.requests]
    assert sent[:2] == sent[2:] and sent[0][0] != sent[1][0]


async def test_one_callers_headers_do_not_go_with_anothers_request(connect, sim):
    line = connect("anthropic")
    body = {"model": "small", "max_tokens": 300, "messages": [{"role": "user", "content": "Hi"}]}
    betas = [f"beta-{number}" for number in range(MAX_KEPT + 2)] + [None, "beta-0", None]
    for beta in betas:
        reader = http.WIRES["anthropic"].reader(line.model)
        await line.provider.send(
            body, reader, lambda _: None, {"anthropic-beta": beta} if beta else {}, Meter()
        )
    assert [request.headers.get("anthropic-beta") for request in sim.requests] == betas
