import asyncio

import pytest

from tuppence.actors.shortcut import MAX_CONNECTIONS, NoShortcut, Shortcut, listen
from tuppence.core.errors import NotFound


async def test_a_call_gets_its_own_outcome_or_is_sent_to_ray(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(Shortcut, "folder", folder := tmp_path_factory.mktemp("s"))
    shortcut, release, arrived = Shortcut("Actor"), asyncio.Event(), asyncio.Semaphore(0)

    async def answer(text):
        if text == "slow":
            arrived.release()
            await release.wait()
        if text == "lost":
            raise NotFound("no such task")
        return (lambda: "no pickle") if text == "odd" else text.upper()

    with pytest.raises(NoShortcut):
        await shortcut.call("nobody listens")
    server = await listen(folder / "Actor", answer)
    assert await shortcut.call("x" * 1_000_000) == "X" * 1_000_000
    with pytest.raises(NotFound, match="no such task"):
        await shortcut.call("lost")
    with pytest.raises(NoShortcut):
        await shortcut.call("odd")

    waits = [asyncio.create_task(shortcut.call("slow")) for _ in range(MAX_CONNECTIONS)]
    for _ in waits:
        await arrived.acquire()
    with pytest.raises(NoShortcut):
        await shortcut.call("one too many")
    waits.pop().cancel()
    release.set()
    assert set(await asyncio.gather(*waits)) == {"SLOW"}
    assert {await shortcut.call("next") for _ in range(MAX_CONNECTIONS)} == {"NEXT"}
    server.close()
