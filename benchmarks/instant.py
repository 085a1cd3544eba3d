"""A Chat provider that does as little as it can, in a process of its own, so that a benchmark measures its caller.

A prompt that holds `steps=N` gets N - 1 calls of `stock` and then an answer, and a thread's turn that holds `turn=N`
likewise, for N of 1 or 2. One that ends in `? gated` gets no reply until `GET /open`,
and `GET /held` counts those that wait.
"""

import asyncio
import json
import re
import socket
import subprocess
import sys
from contextlib import contextmanager

PRICE = {"input": 0.1, "output": 0.5, "cache_read": 0.01, "cache_write": 0.1}
TOOLS = """
from tuppence import tool


@tool(effect="read")
async def stock(sku: str) -> str:
    '''Look up the units in stock for one SKU.'''
    return f"{sku}: 7 in stock"
"""


def stream(body):
    wanted = re.search(rb"steps=(\d+)", body)
    end = body.rfind(b": 7 in stock")
    step = int(body[body.rfind(b"S", 0, end) + 1 : end]) + 1 if end > 0 else 1
    turn = body.rfind(b"turn=")
    if (wanted and step < int(wanted[1])) or (turn > end and body.startswith(b"turn=2", turn)):
        function = {"name": "stock", "arguments": json.dumps({"sku": f"S{step}"})}
        delta, finish = (
            {"tool_calls": [{"index": 0, "id": f"call_{step}", "type": "function", "function": function}]},
            "tool_calls",
        )
    else:
        delta, finish = {"content": "Seven of each."}, "stop"
    head = {"id": f"c{step}", "object": "chat.completion.chunk", "created": 1, "model": "small"}
    usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 12, "total_tokens": len(body) // 4 + 12}
    chunks = (
        {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": usage},
    )
    return "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks).encode() + b"data: [DONE]\n\n"


gate, held = asyncio.Event(), set()


async def answer(head, reader):
    if head.startswith(b"GET /open"):
        gate.set()
    if head.startswith(b"GET"):
        return b"%d" % len(held)
    body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
    if b"? gated" in body:
        held.add(reader)
        await gate.wait()
        held.remove(reader)
    return stream(body)


async def converse(reader, writer):
    try:
        while True:
            reply = await answer(await reader.readuntil(b"\r\n\r\n"), reader)
            writer.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: %d\r\n\r\n%s"
                % (len(reply), reply)
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def serve(listener):
    await (await asyncio.start_server(converse, sock=listener, backlog=4096)).serve_forever()


@contextmanager
def provider():
    """Gives its address, and a config for Tuppence with every guard on and limits that a benchmark will not meet."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, __file__, str(listener.fileno())]
        child = subprocess.Popen(command, pass_fds=[listener.fileno()])
    config = {
        "budget": {"daily_usd": 1000, "surge_calls": 10**8},
        "providers": {"instant": {"api": "openai-chat", "base_url": f"{url}/v1"}},
        "models": {"small": {"provider": "instant", "context_tokens": 1_000_000, "usd_per_mtok": PRICE}},
        "tiers": {"budget": ["small"]},
        "profiles": {"shop": {"tools": ["stock"], "max_steps": 1000, "budget_usd": 1}},
    }
    try:
        yield url, config
    finally:
        child.terminate()
        child.wait()


if __name__ == "__main__":
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1]))))
