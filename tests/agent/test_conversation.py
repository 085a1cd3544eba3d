import tempfile
from decimal import Decimal
from itertools import pairwise

import pytest

from rig import KEY, calls_then, keeps_working, until
from tuppence.config.runtime_folder import runtime_folder
from tuppence.core.errors import InvalidRequest, Overloaded
from tuppence.testing import Call, Hang, Say, script, text_of_tokens

APIS = ["anthropic", "openai-responses", "openai-chat"]


@pytest.mark.parametrize("api", APIS)
async def test_each_request_extends_the_last_and_the_ledger_equals_the_bill(rig, sim, api):
    def respond(request):
        if request.step == 3:
            return Say("All in stock.")
        calls = [Call("stock", {"sku": f"{letter}-{request.step}"}) for letter in "AB"]
        return Say("Checking.", calls, thinking=f"step {request.step}")

    sim.respond = respond
    task = await rig.start(api=api).run(text_of_tokens(2000))

    assert (task.status, task.answer, task.steps, task.model) == ("done", "All in stock.", 4, "small")
    assert not task.verified
    assert all(later.extends(earlier) for earlier, later in pairwise(sim.requests))
    assert sim.requests[-1].tool_results[:2] == ["A-0: 7 in stock", "B-0: 7 in stock"]
    assert task.cost_usd == sum(call.cost_usd for call in task.calls) == sim.bill_usd == rig.budget.spent_usd
    assert all(call.usage.cache_read > 2000 for call in task.calls[1:])
    assert rig.budget.held_usd == 0


async def test_a_step_of_quick_reads_is_one_call_to_the_ledger(rig, sim, monkeypatch):
    monkeypatch.setattr("tuppence.agent.tool_runner.SETTLE_AFTER_S", 60)
    sim.respond = lambda request: keeps_working(request) if request.step < 5 else Say("Done.")
    task = await rig.start().run()
    assert (task.steps, len(rig.line.commits)) == (6, 7)


async def test_a_text_task_gets_no_tools_and_no_cache_mark(rig, sim):
    files = [{"name": "mail.txt", "content": text_of_tokens(2000, "The pole broke.")}]
    task = await rig.start(api="anthropic", tools=None).run("Summarise this", files=files)
    [request] = sim.requests
    assert (task.kind, task.max_steps, task.budget_usd) == ("summarise", 500, Decimal("0.10"))
    assert request.tools == [] and "cache_control" not in str(request.body)
    assert request.user_texts[0].startswith("Summarise this") and "The pole broke." in request.user_texts[0]


async def test_attachments_are_in_the_private_workspace(rig, sim):
    sim.respond = calls_then("ok", Call("Read", {"file_path": "notes.txt"}), Call("Glob", {"pattern": "*"}))
    await rig.start().run(files=[{"name": "notes.txt", "content": "door code 4711"}])
    read, listing = sim.requests[-1].tool_results
    assert "door code 4711" in read and listing.strip() == "notes.txt"


async def test_tools_reach_neither_the_home_nor_the_config_nor_a_key(rig, sim):
    (rig.folder / "notes.txt").write_text(f"SIM_KEY={KEY}\n")
    paths = ("home/tuppence.db", "home/token", "config.yaml", "shop_tools.py", "notes.txt")
    sim.respond = calls_then("ok", *(Call("Read", {"file_path": path}) for path in paths))
    task = await rig.start().run(workspace=str(rig.folder))
    statuses = {event["call_id"]: event["status"] for event in rig.events(task.id, "tool_result")}
    assert sorted(statuses.values()) == ["error"] * 4 + ["ok"]
    assert KEY not in str(rig.reader.events(task.id)) + str(sim.requests[-1].body)


@pytest.mark.parametrize("api", APIS)
async def test_bad_calls_go_back_to_the_model_with_their_cause(rig, sim, api):
    calls = [
        Call("stok", {"sku": "A"}),
        Call("stock", '{"sku": '),
        Call("stock", {}),
        Call("no such.tool", {}),
    ]
    sim.respond = calls_then("Sorry.", *calls, Call("Bash", {"command": "ls"}))
    task = await rig.start(api=api).run()
    invented, broken, missing, odd, forbidden = sim.requests[-1].tool_results
    assert task.status == "done"
    assert 'Did you mean "stock"' in invented and "not valid JSON" in broken and 'missing "sku"' in missing
    assert "no tool named" in odd and "no tool named" in forbidden


async def test_a_call_id_that_the_server_reuses_is_replaced(rig, sim):
    calls = [Call("stock", {"sku": sku}, id="call_0") for sku in "AB"]
    sim.respond = script(Say(calls=calls), Say(calls=calls[:1]), "Done.")
    assert (await rig.start().run()).status == "done"
    assert len(sim.requests[-1].tool_results) == 3


async def test_reads_run_side_by_side_and_their_results_keep_the_order_asked_for(rig, sim):
    tools = """
        import asyncio
        from tuppence import tool

        both = asyncio.Barrier(2)

        @tool(effect="read", timeout_s=10)
        async def meet(name: str, linger: float) -> str:
            '''Wait for the other call.'''
            await both.wait()
            await asyncio.sleep(linger)
            return name
    """
    sim.respond = calls_then(
        "ok", Call("meet", {"name": "slow", "linger": 0.1}), Call("meet", {"name": "quick", "linger": 0})
    )
    await rig.start(tools=tools).run()
    assert sim.requests[-1].tool_results == ["slow", "quick"]


async def test_a_read_after_a_write_sees_it(rig, sim):
    write = Call("Write", {"file_path": "a.txt", "content": "one"})
    edit = Call("Edit", {"file_path": "a.txt", "old_string": "one", "new_string": "two"})
    sim.respond = calls_then("ok", write, edit, Call("Read", {"file_path": "a.txt"}))
    await rig.start().run()
    assert "two" in sim.requests[-1].tool_results[2]


async def test_a_profile_sets_tools_limits_and_instructions(rig, sim):
    shop = {
        "tools": ["sto*", "refund"],
        "max_steps": 40,
        "budget_usd": 0.5,
        "instructions": "Answer in Welsh.",
    }
    rig.start({"profiles": {"shop": shop}})
    task = await rig.run(profile="shop", max_steps=7)
    assert sim.requests[0].tools == ["Ask", "Recall", "refund", "stock"] and sim.requests[0].system.endswith(
        "Answer in Welsh."
    )
    assert (task.max_steps, task.budget_usd) == (7, Decimal("0.50"))
    with pytest.raises(InvalidRequest, match="did you mean 'shop'"):
        await rig.submit(profile="shpo")
    assert len(rig.reader.tasks(10).tasks) == 1


async def test_an_answer_cut_at_the_output_limit_is_continued(rig, sim):
    sim.respond = script(text_of_tokens(400, "Once"), " the end.")
    task = await rig.start({"loop": {"answer_tokens": 300}}).run()
    assert (task.status, task.steps) == ("done", 2)
    assert task.answer.startswith("Once") and task.answer.endswith(" the end.")


@pytest.mark.parametrize("api", APIS)
async def test_a_call_cut_at_the_output_limit_is_not_run(rig, sim, api):
    sim.respond = calls_then("ok", Call("refund", {"order": "1"}), Call("refund", {"order": "2" * 4000}))
    assert (await rig.start({"loop": {"answer_tokens": 300}}, api=api).run()).status == "done"
    assert rig.effects == []


async def test_a_refusal_is_not_done(rig, sim):
    sim.respond = Say("I will not.", stop="refusal")
    task = await rig.start(api="anthropic").run()
    assert (task.status, task.answer) == ("needs_human", "I will not.")


async def test_cancelling_does_not_wait_for_a_call_in_flight_which_stays_held(rig, sim):
    sim.respond = Hang()
    task_id = await rig.start().submit()
    await until(lambda: sim.requests)
    assert (await rig.cancel(task_id)).status == "cancelled" and sim.bill_usd <= rig.budget.held_usd
    await rig.ledger_service.presume_abandoned(float("inf"))
    assert sim.bill_usd <= rig.budget.presumed_usd and rig.budget.held_usd == 0
    sim.respond = "Yes."
    assert (await rig.resume(task_id)).answer == "Yes."


async def test_tasks_past_the_running_limit_queue_and_past_the_queue_are_refused(rig, sim):
    sim.respond = Hang()
    rig.start({"server": {"max_running": 1, "max_queued": 2}})
    first, second, third = [await rig.submit() for _ in range(3)]
    with pytest.raises(Overloaded):
        await rig.submit()
    await until(lambda: sim.requests)
    assert (await rig.cancel(second)).steps == 0
    sim.respond = "Yes."
    await rig.cancel(first)
    assert (await rig.wait(third)).status == "done" and len(sim.requests) == 2


async def test_a_workspace_of_tmp_does_not_show_the_services_sockets(rig, sim):
    with tempfile.NamedTemporaryFile("w", dir=runtime_folder()) as file:
        print("private", file=file, flush=True)
        sim.respond = calls_then("I could not read it.", Call("Read", {"file_path": file.name}))
        await rig.start().run(workspace="/tmp")
    [result] = sim.requests[1].tool_results
    assert "protected" in result and "private\n" not in result
