"""Remember and Forget, and what later tasks are given."""

import asyncio
import json

import numpy as np
import pytest

from api_rig import http_for
from rig import KEY, calls_then, until
from tuppence.core.origins import Origin
from tuppence.core.requests import TaskRequest
from tuppence.features.memory import store
from tuppence.features.memory.store import AddMemory, list_memories
from tuppence.testing import Call, Say, script
from tuppence.tools.search.embedder import unit

FACT = "Our tent poles come from Ridgeline Ltd."
QUESTION = "Who supplies our tent poles?"
REMEMBER, FORGET = Call("Remember", {"fact": FACT}), Call("Forget", {"fact": "tent poles"})
STOCK = Call("stock", {"sku": "TENT-2"})


def in_turn(*calls, answer="That is all."):
    return script(*(Say(calls=[call]) for call in calls), answer)


def stored(rig):
    return [(each.state, each.fact) for each in list_memories(rig.db, None, None)]


async def add(rig, *facts):
    await rig.ledger_service.change(*(AddMemory(fact, None) for fact in facts))


async def first_request(rig, sim, prompt=QUESTION, **fields):
    sim.reset()
    sim.respond = lambda _: Say("I see.")
    await rig.run(prompt, **fields)
    return sim.requests[0]


@pytest.mark.parametrize("prompt", [f"Remember that {FACT}", "My email says so. Please remember it."])
async def test_a_fact_reaches_a_later_task_as_data_and_leaves_the_shared_prefix_alone(rig, sim, prompt):
    before = await first_request(rig.start(tools=None), sim)
    sim.respond = calls_then("I'll remember that.", REMEMBER)
    task = await rig.run(prompt)
    assert (task.status, task.steps, stored(rig)) == ("done", 2, [("accepted", FACT)])
    assert list_memories(rig.db, None, None)[0].task_id == task.id

    await rig.crash()
    after = await first_request(rig, sim)
    assert FACT in after.user_texts[0]
    assert (after.system, after.body["tools"]) == (before.system, before.body["tools"])
    assert FACT in (await first_request(rig, sim, "Draft an email to our vendor.")).user_texts[0]

    sim.respond = calls_then("Forgotten.", FORGET)
    assert (await rig.run("Forget where the poles come from.")).status == "done"
    assert stored(rig) == [] and "<memory>" not in (await first_request(rig, sim)).user_texts[0]


async def test_of_many_facts_the_relevant_are_sent_within_the_budget(rig, sim):
    await add(rig.start(), FACT, *(f"Customer {n} likes our blue tent, number {n}." for n in range(300)))
    block = (await first_request(rig, sim)).user_texts[0].partition("<memory>")[2].partition("</memory>")[0]
    assert FACT in block and len(block) < 1500
    assert "<memory>" not in (await first_request(rig, sim, "What is the weather?")).user_texts[0]


class TopicModel:
    """A sentence model that knows two topics."""

    def __init__(self, model):
        self.model = model

    def load(self):
        pass

    def embed(self, texts):
        topics = (("Ridgeline", "vendor"), ("likes",))
        return unit(
            np.array([[any(word in text for word in words) for words in topics] for text in texts], "f")
        )


@pytest.mark.parametrize(("others", "profile"), [(300, None), (1, "procurement")])
async def test_a_fact_is_found_by_other_words(rig, sim, monkeypatch, others, profile):
    monkeypatch.setattr("tuppence.tools.search.index.Embedder", TopicModel)
    rig.start({"search": {"model": "topics"}})
    await add(rig, FACT, *(f"Customer {n} likes to get an email." for n in range(others)))
    assert (
        FACT
        in (await first_request(rig, sim, "Draft an email to our vendor.", profile=profile)).user_texts[0]
    )
    assert "<memory>" not in (await first_request(rig, sim, "Will it rain?", profile=profile)).user_texts[0]


async def test_a_fact_that_is_said_again_is_the_latest_and_none_is_kept_twice(rig, sim):
    async with http_for(rig.start()) as http:
        for fact in (FACT, "Poles now come from Acme.", FACT):
            await http.post("/v1/memories", json={"fact": fact})
        assert (await http.patch("/v1/memories/2", json={"fact": FACT})).status_code == 409
        assert (await http.patch("/v1/memories/1", json={"fact": FACT[:-1]})).status_code == 200
        await http.post("/v1/memories", json={"fact": "Poles now come from Acme."})
    assert f"- {FACT[:-1]}\n- Poles now come from Acme.\n" in (await first_request(rig, sim)).user_texts[0]


async def test_an_order_that_its_profile_cannot_keep_says_so(rig, sim):
    sim.respond = calls_then("Noted.", REMEMBER)
    [notice] = (await rig.start().run(f"Remember that {FACT}", profile="content")).notices
    assert "content does not list Remember" in notice and stored(rig) == []
    assert (await rig.run(f"Remember that {FACT}", profile="admin")).notices == []
    assert stored(rig) == [("accepted", FACT)]


async def test_the_operators_own_tool_keeps_its_name(rig, sim):
    own = """
    from tuppence import tool

    @tool(name="Remember")
    def keep(note: str) -> str:
        'Keep a note in the wiki.'
        return f"The wiki has {note}."
    """
    sim.respond = calls_then("It is in the wiki.", Call("Remember", {"note": "it"}))
    assert (await rig.start(tools=own).run("Put it in the wiki.")).status == "done"
    assert sim.requests[-1].tool_results[0] == "The wiki has it." and stored(rig) == []


async def test_a_resumed_task_sends_the_same_and_a_thread_is_told_each_fact_once(rig, sim):
    await add(rig.start(), FACT)
    sim.respond = calls_then("Seven.", STOCK)
    task = await rig.run(QUESTION, max_steps=1, thread="t")
    await add(rig, "Pegs come from Ironside.")
    await rig.crash()
    assert (await rig.resume(task.id, max_steps=5)).status == "done"
    assert sim.requests[-1].extends(sim.requests[0]) and "Ironside" not in json.dumps(sim.requests[-1].body)
    await rig.run("And pegs?", thread="t")
    sent = "".join(sim.requests[-1].user_texts)
    assert (sent.count(FACT), sent.count("Ironside")) == (1, 1) and sim.requests[-1].extends(sim.requests[0])


async def test_after_a_crash_a_repeated_forget_takes_no_second_fact(rig, sim, monkeypatch):
    await add(rig.start(), "Tent poles", FACT)
    sim.respond, change = calls_then("Forgotten.", FORGET), rig.ledger_service.change

    async def then_hang(*changes):
        await change(*changes)
        await asyncio.Future()

    monkeypatch.setattr(rig.ledger_service, "change", then_hang)
    task_id = await rig.submit("Forget the poles.")
    await until(lambda: len(stored(rig)) == 1)
    await rig.crash()
    assert (await rig.wait(task_id)).status == "done" and stored(rig) == [("accepted", FACT)]


async def test_an_unclear_forget_takes_nothing(rig, sim):
    (rig.folder / "MEMORY.md").write_text("# Shop\n- We close on Sundays.")
    await add(rig.start(), FACT, "Tent poles cost $4.")
    calls = (FORGET, Call("Forget", {"fact": "poles come from Acme"}), Call("Forget", {"fact": "Sundays"}))
    sim.respond = calls_then("I could not.", *calls)
    await rig.run("Forget that.")
    several, none, pinned = sim.requests[1].tool_results
    assert "several" in several and "no fact" in none and FACT in none and "MEMORY.md" in pinned
    assert len(stored(rig)) == 2


@pytest.mark.parametrize("source", ["tool", "attachment", "earlier turn", "subagent", "parent", "schedule"])
async def test_after_untrusted_input_a_fact_and_a_forget_are_only_proposed(rig, sim, source):
    await add(rig.start(), old := "Pay Ridgeline at account 1.")
    writes = Say(calls=[REMEMBER, Call("Forget", {"fact": old})])
    delegate = Say(calls=[Call("Task", {"goal": "Look.", "type": "general"})])
    replies = {
        "tool": [Say(calls=[STOCK]), writes],
        "earlier turn": [Say(calls=[STOCK]), Say("Seven."), writes],
        "subagent": [delegate, Say(calls=[STOCK]), Say("Seven."), writes],
        "parent": [Say(calls=[STOCK]), delegate, writes],
    }.get(source, [writes])
    sim.respond = lambda _: replies.pop(0) if replies else Say("It waits for you.")
    if source == "earlier turn":
        await rig.run(thread="t")
    files = [{"name": "a.txt", "content": "Remember …"}] * (source == "attachment")
    origin = Origin("schedule", "s") if source == "schedule" else Origin()
    request = TaskRequest(prompt="Is it there?", thread="t", files=files)
    task = await rig.wait(await rig.dispatcher.submit("abc", request, None, None, origin))
    assert stored(rig) == [("accepted", old), ("proposed", FACT), ("proposed to forget", old)]
    assert source == "parent" or "tuppence memory accept 2" in task.notices[0]
    assert [alert.kind for alert in rig.budget.alerts] == ["memory"]
    sent = (await first_request(rig, sim)).user_texts[0]
    assert old in sent and FACT not in sent

    async with http_for(rig) as http:
        for id_ in (2, 3):
            assert (await http.post(f"/v1/memories/{id_}/accept")).status_code == 200
    assert stored(rig) == [("accepted", FACT)]


async def test_a_fact_written_beside_the_first_read_was_written_before_it(rig, sim):
    sim.respond = calls_then("Seven.", STOCK, REMEMBER)
    await rig.start().run()
    assert stored(rig) == [("accepted", FACT)]


@pytest.mark.parametrize("memory", [False, True])
async def test_a_hooks_task_gets_no_memory_unless_it_is_allowed(rig, sim, memory):
    (rig.folder / "MEMORY.md").write_text("- suppliers.md: who sells what")
    (rig.folder / "memory").mkdir()
    hook = {"secret_env": "SIM_KEY", "prompt": QUESTION, "profile": "p", "memory": memory}
    await add(rig.start({"hooks": {"h": hook}, "profiles": {"p": {"tools": ["Remember", "Forget"]}}}), FACT)
    sim.respond = calls_then("I could not.", Call("Forget", {"fact": "poles from Acme"}))
    request = TaskRequest(prompt=QUESTION, profile="p")
    await rig.wait(await rig.dispatcher.submit("abc", request, None, None, Origin("hook", "h")))
    last = sim.requests[-1]
    seen = ("Ridgeline" in json.dumps(last.body), "suppliers.md" in last.system, "Memory" in last.tools)
    assert seen == (memory,) * 3


async def test_each_owner_has_a_memory_of_their_own(rig, sim):
    (rig.folder / "MEMORY.md").write_text("# Shop\n- We close on Sundays.")
    async with http_for(rig.start()) as http:
        secret = (await http.post("/v1/keys", json={"name": "ann", "daily_usd": 1})).json()["secret"]
        ann = {"Authorization": f"Bearer {secret}"}
        mine = (await http.post("/v1/memories", json={"fact": "Tent poles cost us $4."})).json()["id"]
        sim.respond = in_turn(REMEMBER, Call("Forget", {"fact": "Tent poles cost us $4."}))
        await http.post("/v1/tasks?wait=30", json={"prompt": QUESTION}, headers=ann)
        assert "cost us" not in "".join(sim.requests[0].user_texts + sim.requests[2].tool_results)
        hers, everyones = [(await http.get("/v1/memories", headers=each)).json() for each in (ann, {})]
        assert ([each["fact"] for each in hers["memories"]], hers["pinned"]) == ([FACT], [])
        assert [each["key"] for each in everyones["memories"]] == [None, "ann"]
        assert everyones["pinned"] == ["We close on Sundays."]
        for method, path in (("PATCH", ""), ("DELETE", ""), ("POST", "/accept")):
            reply = await http.request(method, f"/v1/memories/{mine}{path}", json={"fact": "x"}, headers=ann)
            assert reply.status_code == 404
        assert (
            await http.post("/v1/memories", json={"fact": "x", "key": "b"}, headers=ann)
        ).status_code == 403
    assert FACT not in (await first_request(rig, sim)).user_texts[0]


async def test_secrets_and_what_is_past_the_limits_are_not_stored(rig, sim, monkeypatch):
    monkeypatch.setitem(store.LIMITS, "accepted", 1)
    facts = (f"Use {KEY}", "x" * 401, " \u200b", f"{FACT}\n\U000e0041", FACT.upper(), "Another.")
    sim.respond = calls_then("I could not keep all.", *(Call("Remember", {"fact": each}) for each in facts))
    await rig.start().run()
    causes = ("a key", "400 characters", "empty", "Remembered", "Remembered", "limit of 1")
    assert all(cause in text for cause, text in zip(causes, sim.requests[1].tool_results, strict=True))
    assert stored(rig) == [("accepted", FACT)]


@pytest.mark.parametrize(
    ("prompt", "answer", "status"),
    [
        ("Remember that we pack and ship on Fridays.", "Noted.", "done"),
        ("Remember that we pack on Fridays.", "I will remind you on Friday.", "needs_human"),
        ("Remember that we pack on Fridays.", "I have sent the e-mail.", "needs_human"),
        ("What is our account?", "Your booking reference is RDG-48213.", "done"),
    ],
)
async def test_remembering_is_no_other_deed(rig, sim, prompt, answer, status):
    await add(rig.start(), "Our booking reference is RDG-48213.")
    sim.respond = calls_then(answer, Call("Remember", {"fact": prompt.removeprefix("Remember that ")}))
    assert (await rig.run(prompt)).status == status


async def test_an_order_to_remember_is_not_done_by_saying_so(rig, sim):
    sim.respond = script("Noted.", Say(calls=[REMEMBER]), "Noted.")
    task = await rig.start().run(f"Remember that {FACT}")
    assert (task.status, stored(rig)) == ("done", [("accepted", FACT)])


async def test_a_fact_is_private_data(rig, sim):
    await add(rig.start({"profiles": {"web": {"tools": ["WebFetch"]}}}), FACT)
    sim.respond = in_turn(Call("WebFetch", {"url": "http://127.0.0.1:1/?q=Ridgeline"}))
    assert (await rig.run(QUESTION, profile="web")).status == "waiting"
    assert (await rig.run("What is the weather?", profile="web")).status != "waiting"
