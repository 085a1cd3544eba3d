"""A task asks a person, and waits."""

import os
import pty
import subprocess

import pytest

from api_rig import http_for
from rig import calls_then, until
from served_rig import ServedRig
from tuppence.core.errors import Conflict
from tuppence.features.ask import hooks
from tuppence.testing import Call, Say, script

WHICH = Call("Ask", {"question": "Which tent?", "options": ["Red", "Blue"]})


def echoes(request):
    return Say(request.tool_results[-1]) if request.tool_results else Say(calls=[WHICH])


async def test_it_waits_through_a_crash_with_no_hold_slot_or_timer(rig, sim):
    sim.respond = echoes
    rig.start({"server": {"max_running": 1}, "approvals": {"timeout_s": 0.01}})
    first, second = await rig.run(), await rig.run()
    assert (first.status, second.status, first.wakes_at, rig.budget.held_usd) == (
        "waiting",
        "waiting",
        None,
        0,
    )
    assert (first.question.type, first.question.text, first.question.options) == (
        "ask",
        "Which tent?",
        ["Red", "Blue"],
    )
    await rig.crash()
    await rig.ledger_service.wake_due()
    await until(lambda: not rig.dispatcher._courier)
    before, after = await rig.dispatcher.activity(), await rig.dispatcher.activity()
    assert after.waiting == 2 and after.idle_s > before.idle_s and not rig.dispatcher._waiting
    task = await rig.respond(first.id, "The green one")
    assert (task.status, task.answer, len(sim.requests)) == ("done", "The user answers: The green one", 3)
    assert sim.requests[2].extends(sim.requests[0]) and task.cost_usd + second.cost_usd == sim.bill_usd


async def test_after_a_long_wait_the_model_is_told_the_time(rig, sim, monkeypatch):
    monkeypatch.setattr(hooks, "LONG_WAIT_S", 0)
    sim.respond = echoes
    rig.start()
    assert "Red\n\nNow: " in (await rig.respond((await rig.run()).id, "Red")).answer


async def test_a_stale_or_wrong_answer_changes_nothing(rig, sim):
    sim.respond = script(Say(calls=[WHICH]), Say(calls=[Call("Ask", {"question": "What size?"})]), "Noted.")
    rig.start()
    first = await rig.run()
    second = await rig.respond(first.id, "Red", question_id=first.question.id)
    async with http_for(rig) as http:
        for verb, body, status in [
            ("answer", {"text": "Blue", "question_id": first.question.id}, 409),
            ("answer", {"text": " "}, 422),
            ("approve", {}, 409),
            ("deny", {}, 409),
            ("resume", {"message": "Large"}, 409),
        ]:
            assert (await http.post(f"/v1/tasks/{first.id}/{verb}", json=body)).status_code == status
        assert rig.reader.task(first.id) == second and second.question.text == "What size?"
        assert (await http.post(f"/v1/tasks/{first.id}/answer", json={"text": "Large"})).status_code == 200
        assert (await rig.wait(first.id)).status == "done"
        assert (await http.post(f"/v1/tasks/{first.id}/answer", json={"text": "Small"})).status_code == 409


async def test_an_answer_approves_nothing(rig, sim):
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "a"}))
    rig.start()
    with pytest.raises(Conflict, match="approve or deny"):
        await rig.respond((await rig.run()).id, "yes")


async def test_a_key_answers_only_its_own_and_the_operator_is_not_asked(rig, sim):
    sim.respond = echoes
    rig.start()
    async with http_for(rig) as http:
        made = (await http.post("/v1/keys", json={"name": "ann", "daily_usd": 1})).json()
        ann = {"Authorization": f"Bearer {made['secret']}"}
        own = (
            await http.post("/v1/tasks?wait=30", json={"prompt": "Is TENT-2 available?"}, headers=ann)
        ).json()
        assert own["status"] == "waiting" and rig.budget.alerts == []
        for task_id, status in (((await rig.run()).id, 404), (own["id"], 200)):
            response = await http.post(f"/v1/tasks/{task_id}/answer", json={"text": "Red"}, headers=ann)
            assert response.status_code == status


async def test_a_write_made_beside_the_question_is_not_run_and_no_is_an_answer(rig, sim):
    shall = Call("Ask", {"question": "Shall I?"})
    sim.respond = script(Say(calls=[shall, Call("refund", {"order": "7"})]), "I left order 7 as it is.")
    rig.start()
    task = await rig.respond((await rig.run("Refund order 7")).id, "No, don't do it")
    assert (task.status, rig.effects) == ("done", []) and "before you had the answer" in sim.requests[
        1
    ].tool_results[1]


async def test_many_like_questions_with_one_answer_are_no_loop(rig, sim):
    asks = (Say("Next.", calls=[Call("Ask", {"question": f"Keep item {n}?"})]) for n in range(9))
    sim.respond = script(*asks, "Your reference is AB-12345.")
    rig.start()
    task = await rig.run()
    for text in (*["none"] * 8, "Yes, under AB-12345"):
        task = await rig.respond(task.id, text)
    assert task.status == "done" and rig.events(task.id, "nudge") == []


@pytest.mark.parametrize("through_the_subagent", [False, True])
async def test_a_subagents_question_reaches_the_person(rig, sim, through_the_subagent):
    def respond(request):
        if "You are a subagent" in request.user_texts[0] or request.tool_results:
            return echoes(request)
        return Say(calls=[Call("Task", {"goal": "Choose a tent"})])

    sim.respond = respond
    rig.start()
    task = await rig.run()
    assert task.question.text == "Which tent?" and len(rig.budget.alerts) == 1
    await rig.crash()
    await rig.respond(task.subagents[0].id if through_the_subagent else task.id, "Blue")
    await until(lambda: rig.reader.task(task.id).status == "done")
    assert "The user answers: Blue" in rig.reader.task(task.id).answer


async def test_who_is_offered_it(rig, sim):
    def respond(request):
        is_parent = "Share" in request.user_texts[0] and not request.tool_results
        return Say(calls=[Call("Task", {"goal": "Count"})]) if is_parent else Say("Seven.")

    sim.respond = respond
    rig.start({"profiles": {"few": {"tools": ["stock"]}, "none": {"tools": []}, "only": {"tools": ["Ask"]}}})
    for profile in (None, "few", "only", "none"):
        await rig.run(profile=profile)
    await rig.run("Say it in French: hello", kind="summarise")
    await rig.run("Share out the stock check", batch="rows")
    assert ["Ask" in request.tools for request in sim.requests] == [True] * 3 + [False] * 5
    assert sim.requests[3].tools == sim.requests[4].tools == [] and "Nobody can" not in sim.requests[0].system


def test_the_terminal(tmp_path, sim):
    sim.respond = echoes
    with ServedRig(tmp_path, sim.config() | {"search": {"model": None}}) as service:
        left = service.cli("chat", "--thread", "tents", input="Is TENT-2 available?\n")
        assert (
            left.returncode == 4 and "Which tent?\n1. Red\n2. Blue\nTo go on: tuppence answer" in left.stderr
        )
        assert "answers: Blue" in service.cli("chat", "--thread", "tents", input="2\n").stdout

        waiting = service.wait(service.submit())
        assert service.cli("answer", waiting["id"], "the", "red").stdout == "The user answers: the red\n"

        ours, theirs = pty.openpty()
        os.write(ours, b"1\n")
        command = (service.programs / "tuppence", "run", "Is TENT-2 available?")
        env = service.env | {"TERM": "xterm"}
        with subprocess.Popen(command, env=env, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as run:
            os.close(theirs)
            with pytest.raises(OSError):
                while os.read(ours, 10_000):
                    pass
            assert run.stdout.read() == b"The user answers: Red\n"
        os.close(ours)
