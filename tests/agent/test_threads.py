"""Tasks that share a thread are turns of one conversation."""

import math
from unittest.mock import Mock

import pytest

from rig import until
from tuppence.agent import thread_cache
from tuppence.agent.thread_cache import ThreadCache
from tuppence.core.errors import Conflict
from tuppence.core.journal.events import Compacted
from tuppence.core.journal.state import TaskState
from tuppence.task.evidence import calls
from tuppence.testing import Call, Hang, Say, script
from tuppence.upkeep.retention import Prune

LONG = {"profiles": {"shop": {"instructions": "Answer in plain words. " * 250}}}


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
async def test_a_turn_extends_the_last_and_has_its_own_cost_and_limits(rig, sim, api):
    sim.respond = script(Say(calls=[Call("stock", {"sku": "A"})]), "Seven.", "Also seven.", "Hello.")
    rig.start(LONG, api=api)
    first = await rig.run("How many of A?", thread="t", profile="shop", max_steps=2)
    await rig.crash()
    second = await rig.run("And of B?", thread="t", profile="shop", max_steps=1)
    assert (second.status, second.answer, second.steps, second.thread) == ("done", "Also seven.", 1, "t")
    assert first.cost_usd + second.cost_usd == sim.bill_usd and sim.requests[2].extends(sim.requests[1])
    assert sim.requests[2].user_texts[-1].startswith("And of B?")
    assert api == "openai-chat" or second.calls[0].cache_hit_rate > 0.9
    await rig.run("Who is this?", thread="other", profile="shop")
    assert sim.requests[-1].step == 0


async def test_a_turn_waits_for_the_one_before_it(rig, sim):
    sim.respond = script(Say(calls=[Call("wipe", {"table": "a"})]), "Wiped.", "Second.", "Third.")
    first = await rig.start().run("Wipe a", thread="t")
    second, third = [await rig.run(text, thread="t") for text in ("Two", "Three")]
    assert (first.status, second.status, third.status) == ("waiting", "deferred", "deferred")
    await rig.answer(first.id, True)
    assert [(await rig.finish(task.id)).answer for task in (second, third)] == ["Second.", "Third."]


async def test_a_turn_that_was_cut_short_leaves_a_history_that_providers_accept(rig, sim):
    sim.respond = script(Say(calls=[Call("wipe", {"table": "a"})]), Hang(), "Nothing was wiped.")
    first = await rig.start(api="anthropic").run("Wipe a", thread="t")
    await rig.cancel(first.id)
    unanswered = await rig.submit("Hello?", thread="t")
    await until(lambda: len(sim.requests) == 2)
    await rig.cancel(unanswered)
    assert (await rig.run("Well?", thread="t")).status == "done"
    assert sim.requests[-1].tool_results == ["Not run: the turn ended first."] and rig.effects == []
    with pytest.raises(Conflict, match="moved on"):
        await rig.resume(first.id)


async def test_turns_share_a_workspace_with_every_turns_attachments(rig, sim):
    read = [Call("Read", {"file_path": name}) for name in ("a.txt", "b.txt", "c.txt")]
    write = Call("Write", {"file_path": "b.txt", "content": "B"})
    sim.respond = script(Say(calls=[write]), "Saved.", Say(calls=read), "Three.")
    await rig.start().run("Save it", thread="t", files=[{"name": "a.txt", "content": "A"}])
    await rig.run("Read them", thread="t", files=[{"name": "c.txt", "content": "C"}])
    assert sim.requests[-1].tool_results[1:] == ["1\tA", "1\tB", "1\tC"]


async def test_a_workspace_is_kept_only_once_it_holds_something(rig, sim):
    stock, write = Call("stock", {"sku": "A"}), Call("Write", {"file_path": "b.txt", "content": "B"})
    sim.respond = script(Say(calls=[stock]), "Seven.", Say(calls=[write]), "Saved.")
    folder = rig.home.workspace((await rig.start().run(thread="t")).id)
    assert folder.parent.exists() and not folder.exists()
    await rig.run("Save it", thread="t")
    assert (folder / "b.txt").read_text() == "B"


async def test_a_long_thread_is_compacted_and_keeps_what_the_user_said(rig, sim):
    def respond(request):
        if "It will be" in request.blocks[-1].text:
            return Say(calls=[Call("Read", {"file_path": "big.txt", "offset": len(sim.requests)})])
        return "Noted."

    sim.respond = respond
    (work := rig.folder / "work").mkdir()
    (work / "big.txt").write_text("some words on a line\n" * 250)
    rig.start({"models": {"small": {"context_tokens": 16_000, "max_output_tokens": 500}}})
    turns = [
        await rig.run(f"It will be order AB-{7000 + n}, never send it.", thread="t", workspace=str(work))
        for n in range(14)
    ]
    assert {task.status for task in turns} == {"done"} and any(
        rig.events(task.id, "compacted") for task in turns
    )
    last = "\n".join(sim.requests[-1].user_texts)
    assert all(f"order AB-{7000 + n}, never send it." in last for n in range(14))


def looks_up(request):
    asked = request.blocks[-1].text.startswith("How many")
    return Say(calls=[Call("stock", {"sku": f"S{request.step}"})]) if asked else "Seven."


async def test_a_late_turn_reads_no_more_than_an_early_one(rig, sim, monkeypatch):
    sim.respond = looks_up
    applied = Mock(wraps=TaskState.apply)
    monkeypatch.setattr(TaskState, "apply", lambda state, event: applied(state, event))
    monkeypatch.setattr(calls, "_summary_of", summarised := Mock(wraps=calls._summary_of))
    rig.start({"policies": {"review": "off"}})
    work = []
    for turn in range(12):
        applied.reset_mock(), summarised.reset_mock()
        assert (await rig.run(f"How many of item {turn}?", thread="t")).steps == 2
        work.append((applied.call_count, summarised.call_count))
    assert work[11] == work[3] and sim.requests[-1].extends(sim.requests[-3])


async def test_the_turns_that_a_loop_keeps_are_those_in_the_journal(rig, sim):
    """Through compaction, and turns that stop with calls to run."""

    def respond(request):
        reads = [
            Call("Read", {"file_path": "big.txt", "offset": 4 * len(sim.requests) + n}) for n in range(4)
        ]
        if request.blocks[-1].text.startswith("Wipe"):
            return Say(calls=[Call("wipe", {"table": "a"})])
        return Say(calls=reads) if request.blocks[-1].text.startswith("Read") else "Noted."

    sim.respond = respond
    (work := rig.folder / "work").mkdir()
    (work / "big.txt").write_text("some words on a line\n" * 250)
    rig.start({"models": {"small": {"context_tokens": 8000, "max_output_tokens": 500}}})
    compacted = []
    for turn in range(12):
        task = await rig.run("Wipe a" if turn % 4 == 3 else f"Read {turn}", thread="t", workspace=str(work))
        await rig.cancel(task.id)
        compacted += rig.events(task.id, "compacted")
        kept = rig.host._services.threads.state_of(task.id)
        assert vars(kept) == vars(ThreadCache(rig.db).state_of(task.id))
    assert compacted


async def test_a_result_that_one_turn_shrinks_stays_whole_in_what_the_loop_keeps(rig, sim):
    sim.respond = looks_up
    rig.start()
    await rig.run("How many of A?", thread="t")
    task, threads = await rig.run("Thanks", thread="t"), rig.host._services.threads
    (state := threads.state_of(task.id)).apply(Compacted(0, "", "too long", rewrites=((1, 1, "Shrunk"),)))
    assert [result.shown for result in state.all_steps[0].results.values()] == ["Shrunk"]
    assert vars(threads.state_of(task.id)) == vars(ThreadCache(rig.db).state_of(task.id))


async def test_a_loop_keeps_few_threads_and_forgets_pruned_turns(rig, sim, monkeypatch):
    monkeypatch.setattr(thread_cache, "MAX_THREADS", 2)
    sim.respond = "Noted."
    rig.start()
    for name in "aabbcc":
        await rig.run("The password is swordfish", thread=name)
    assert len(rig.host._services.threads._threads) == 2
    await rig.ledger_service.change(Prune(math.inf))
    for _ in range(2):
        await rig.run("Hello again", thread="c")
    assert sim.requests[-1].step == 1 and "swordfish" not in str(sim.requests[-1].body)


async def test_an_answer_may_rest_on_a_turn_long_past(rig, sim):
    refund = Say(calls=[Call("refund", {"order": "A7"})])
    sim.respond = script(refund, "Done.", *["Noted."] * 12, "I have refunded order A7.")
    rig.start()
    for words in ("Refund order A7", *["Note this"] * 12, "What became of that order?"):
        task = await rig.run(words, thread="t")
    assert (task.status, task.steps) == ("done", 1)
