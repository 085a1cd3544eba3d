"""Makes the home beside this file. Run it in a checkout of format 1 (87212a5), with that checkout's Python:

PYTHONPATH=tests:tests/service .venv/bin/python THIS_FILE
"""

import asyncio
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from api_rig import http_for
from rig import Rig, calls_then, until
from tuppence.testing import Call, CutOff, Say, SimulatedProvider, script

HERE = Path(__file__).parent
NOON = 1_796_126_400.0
ROUTES = (
    "tasks",
    "lessons",
    "keys",
    "budget",
    "overrides",
    "report?by=model&since=2026-12-01&until=2027-01-31",
)


async def fill(rig, sim):
    http = http_for(rig)
    sim.respond = script(CutOff(), "spam")
    task = await rig.run("checked", checks=["labels=spam,ham"], thread="chat", budget_usd=1)
    await http.post(f"/v1/tasks/{task.id}/feedback", json={"good": True})
    await http.post("/v1/lessons", json={"text": "Order ids have no # in front"})
    await http.post("/v1/keys", json={"name": "shop", "daily_usd": 1})
    await http.post("/v1/overrides", json={"disable_tools": ["ship"]})
    await http.post(
        "/v1/chat/completions", json={"model": "small", "messages": [{"role": "user", "content": "Hi"}]}
    )
    deferred = Call("CallDeferredTool", {"name": "refund", "arguments": {"order": "8"}})
    sim.respond = calls_then("So far so good.", Call("refund", {"order": "7"}), deferred)
    await rig.run("stopped", max_steps=1)
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "old"}))
    await rig.run("waiting")
    sim.respond = Say(calls=[Call("refund", {"order": "9"})])
    (hold := rig.folder / "hold").touch()
    task_id = await rig.submit("in doubt")
    await until(lambda: "refund 9" in rig.effects)
    await rig.crash()
    hold.unlink()
    await rig.wait(task_id)
    await rig.host.drain(5)


async def main(folder):
    with SimulatedProvider() as sim:
        rig = Rig(Path(folder), sim).start({"budget": {"timezone": "UTC"}}, clock=lambda: NOON)
        await fill(rig, sim)
        views = {
            route: (await http_for(rig).get(f"/v1/{route}")).raise_for_status().json() for route in ROUTES
        }
        (HERE / "views.json").write_text(json.dumps(views, indent=1) + "\n")
        (HERE / "tuppence.db").unlink(missing_ok=True)
        rig.db.execute("PRAGMA page_size = 512")
        rig.db.execute("VACUUM INTO ?", (str(HERE / "tuppence.db"),))
        await rig.stop()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
