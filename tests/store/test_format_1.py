"""A home that the first release made opens whole, and its unfinished tasks go on."""

import json
import shutil
from pathlib import Path

import pytest

from api_rig import http_for
from tuppence.testing import Call, Say, script

HOME = Path(__file__).parent / "format_1"
VIEWS = json.loads((HOME / "views.json").read_text())
TASKS = {task["title"]: task for task in VIEWS["tasks"]["tasks"]}
NOON = 1_796_126_400.0


@pytest.fixture
def old(rig):
    shutil.copy(HOME / "tuppence.db", rig.home.database)
    return rig.start({"budget": {"timezone": "UTC"}}, clock=lambda: NOON)


def without_new_fields(new, old):
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: without_new_fields(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [*map(without_new_fields, new, old)]
    return new


@pytest.mark.parametrize("route", VIEWS)
async def test_it_shows_all_that_it_showed(old, route):
    view = (await http_for(old).get(f"/v1/{route}")).json()
    assert without_new_fields(view, VIEWS[route]) == VIEWS[route]


async def test_its_writes_so_far_are_not_made_again(old, sim):
    sim.respond = script(Say(calls=[Call("refund", {"order": order}) for order in "786"]), "That is all.")
    assert (await old.resume(TASKS["stopped"]["id"], max_steps=5)).status == "done"
    assert old.effects == ["refund 6"] and "refunded 8" in sim.requests[-1].tool_results[-2]


@pytest.mark.parametrize(
    ("happened", "status", "effects"),
    [(True, "done", []), (False, "done", ["refund 9"]), (None, "waiting", [])],
)
async def test_its_question_about_a_write_can_be_answered(old, sim, happened, status, effects):
    sim.respond, task = script(Say(calls=[Call("refund", {"order": "9"})]), "That is all."), TASKS["in doubt"]
    resumed = await old.resume(task["id"], happened=happened, question_id=task["question"]["id"])
    assert (resumed.status, old.effects) == (status, effects)


async def test_its_approval_its_thread_and_its_rating_go_on(old, sim):
    sim.respond, task = "That is all.", TASKS["waiting"]
    assert (await old.answer(task["id"], True, approval_id=task["question"]["id"])).status == "done"
    assert old.effects == ["wipe old"]
    assert (await old.run("And now?", thread="chat")).status == "done"
    assert sim.requests[-1].user_texts[0].startswith("checked")
    assert old.db.execute("SELECT count(*) FROM outcomes WHERE good").fetchone()[0] == 1
