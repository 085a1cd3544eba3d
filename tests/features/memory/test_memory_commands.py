"""`tuppence memory`, the client and the bot's commands."""

import asyncio

from served_rig import ServedRig
from tuppence.client import AsyncClient
from tuppence.messaging.bot_commands import COMMANDS
from tuppence.messaging.command_call import CommandCall
from tuppence.testing import Call, Say, SimulatedProvider, script


def test_a_person_lists_accepts_edits_and_deletes(tmp_path):
    calls = (Call("stock", {"sku": "TENT-2"}), Call("Remember", {"fact": "Tents sell well."}))
    respond = script(*(Say(calls=[call]) for call in calls), "Seven.")
    with SimulatedProvider(respond) as sim, ServedRig(tmp_path, sim.config()) as service:

        async def bot(command, text=""):
            async with AsyncClient(service.status["url"], home=service.home.path) as client:
                return await COMMANDS[command][1](CommandCall("1", "telegram:1", text, client, *[None] * 3))

        task_id = service.wait(service.submit())["id"]
        assert service.cli("memory").stdout.splitlines()[1].split()[:4] == ["1", "proposed", "you", task_id]
        assert f"proposed · by task {task_id}" in asyncio.run(bot("/memory"))
        assert service.cli_json("memory", "accept", "1")["status"] == "accepted"
        for text in ("Add We close at five.", "edit 2 We close at six.", "delete 1"):
            asyncio.run(bot("/memory", text))
        assert [each["fact"] for each in service.http.get("/v1/memories").json()["memories"]] == [
            "We close at six."
        ]
        assert asyncio.run(bot("/hooks")) == "There are no hooks."
