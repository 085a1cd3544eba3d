"""Tasks that share a thread are turns of one conversation."""

import pytest

from rig import until
from tuppence.core.errors import Conflict
from tuppence.testing import Call, Hang, Say, script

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
