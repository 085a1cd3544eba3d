"""Readers of a task's events that stop reading cost little, and those that read get everything."""

import asyncio
import json
import socket
import tracemalloc
from contextlib import ExitStack, asynccontextmanager
from unittest.mock import Mock

import httpx2
import pytest
import uvicorn

from api_rig import app_for
from rig import until
from tuppence import AsyncClient
from tuppence.core.journal.events import Noticed, Nudged
from tuppence.serve.api import connections, events
from tuppence.store.database import transaction
from tuppence.store.journal import Journal

TEXTS = ["é\u2028\n€" * 400_000, *(f"{n} " + "x" * 20_000 for n in range(150)), "y" * 3_000_000]


@pytest.fixture
async def task_id(rig, sim):
    sim.respond = "Yes."
    task = await rig.start().run()
    with transaction(rig.db):
        Journal(rig.db).append(task.id, [*map(Nudged, TEXTS), Noticed("The end.")], 0)
    return task.id


class Served:
    def __init__(self, rig, port, server, stack):
        self.url, self.token = f"http://127.0.0.1:{port}", rig.home.token()
        self.streams, self.connections = app_for(rig).state.backend.events, server.server_state.connections
        self._port, self._stack = port, stack

    async def stall(self, task_id, readers):
        for _ in range(readers):
            reader = self._stack.enter_context(socket.create_connection(("127.0.0.1", self._port)))
            head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {self.token}"
            reader.sendall(f"GET /v1/tasks/{task_id}/events HTTP/1.1\r\n{head}\r\n\r\n".encode())
        await until(lambda: sum(each.flow.write_paused for each in self.connections) == readers)

    async def get(self, path):
        async with httpx2.AsyncClient(base_url=self.url, trust_env=False) as http:
            return await http.get(path, headers={"Authorization": f"Bearer {self.token}"})


@asynccontextmanager
async def served(rig):
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as readers:
        config = uvicorn.Config(app_for(rig), http=connections.Connection, lifespan="off", log_config=None)
        server = uvicorn.Server(config)
        job = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        try:
            yield Served(rig, listener.getsockname()[1], server, readers)
        finally:
            readers.close()
            server.should_exit = True
            await job


async def test_stalled_readers_hold_little_and_one_that_reads_gets_everything(rig, task_id):
    async with served(rig) as api:
        await api.get(f"/v1/tasks/{task_id}")
        tracemalloc.start()
        try:
            await api.stall(task_id, 20)
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        lines = (await api.get(f"/v1/tasks/{task_id}/events")).text.splitlines()
    got = [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: ")]
    assert got == [*(event.data for event in whole_journal(rig, task_id))] and got[-1]["text"] == "The end."
    assert held < 20 * 600_000


def whole_journal(rig, task_id):
    seq = 0
    while more := rig.reader.events(task_id, seq):
        yield from more
        seq = more[-1].seq


async def test_streams_past_the_limit_are_refused_and_other_requests_are_not(rig, task_id, monkeypatch):
    monkeypatch.setattr(events, "MAX_STREAMS", 3)
    monkeypatch.setattr(events, "Overloaded", refusal := Mock(wraps=events.Overloaded))
    async with served(rig) as api:
        await api.stall(task_id, 3)
        refused = await api.get(f"/v1/tasks/{task_id}/events")
        assert (refused.status_code, refused.json()["error"]["type"]) == (429, "overloaded")
        assert (await api.get(f"/v1/tasks/{task_id}")).status_code == 200
        async with AsyncClient(api.url, api.token) as client:
            first = asyncio.ensure_future(anext(stream := client.events(task_id)))
            await until(lambda: refusal.call_count == 2)
            monkeypatch.setattr(events, "MAX_STREAMS", 4)
            assert (await first).type == "submitted"
            await stream.aclose()
    assert api.streams.open == 0


async def test_a_reader_that_takes_nothing_is_dropped_and_the_client_resumes(rig, task_id, monkeypatch):
    monkeypatch.setattr(connections, "STALL_S", 0.2)
    async with served(rig) as api, AsyncClient(api.url, api.token) as client:
        stream = client.events(task_id)
        seen = [await anext(stream)]
        await until(lambda: api.streams.open == 0)
        assert not any(each.flow.write_paused for each in api.connections)
        monkeypatch.setattr(connections, "STALL_S", 60)
        seen += [event async for event in stream]
    assert [event.data["text"] for event in seen if event.type == "nudge"] == TEXTS
