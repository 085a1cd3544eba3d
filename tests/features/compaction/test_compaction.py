"""Large results, repeats and compaction, through the real loop."""

import itertools

import pytest

from tuppence.features.compaction.results import RECEIPT
from tuppence.features.compaction.snapshot import SUMMARY_RULES
from tuppence.testing import Call, Say, Status, script

TOOLS = """
    from tuppence import tool

    @tool(effect="read")
    def page(number: int, lines: int = 60) -> str:
        '''One page of a log.'''
        return "".join(f"page {number} line {n}: all is well with job-{number}-{n}\\n" for n in range(lines))

    @tool
    def draft(to: str) -> str:
        '''Save a draft.'''
        return f"draft saved for {to}"
"""
PROFILE = {"tools": ["page", "draft", "Read"], "max_steps": 80, "budget_usd": 2}
SMALL_WINDOW = {"models": {"small": {"context_tokens": 20_000, "max_output_tokens": 500}}}


def start(rig, config=None, api="anthropic"):
    policies = {"evaluator": "off"} | (config or {}).get("policies", {})
    return rig.start(
        {"profiles": {"p": PROFILE}, **(config or {}), "policies": policies}, api=api, tools=TOOLS
    )


def reads(steps, batch=1):
    numbers = itertools.count()
    return [Say(calls=[Call("page", {"number": next(numbers)}) for _ in range(batch)]) for _ in range(steps)]


def text_of(request):
    return "\n".join(block.text for block in request.blocks)


async def test_a_large_result_is_stored_whole_and_can_be_paged_and_searched(rig, sim):
    recalls = [
        Call("Recall", {"result": "1.1", "search": "job-1-1500"}),
        Call("Recall", {"result": 1.1, "offset": 50_000}),
    ]
    sim.respond = script(Say(calls=[Call("page", {"number": 1, "lines": 3000})]), Say(calls=recalls), "Well.")
    task = await start(rig).run(profile="p")
    whole = rig.events(task.id, "tool_result")[0]["content"]
    shown, found, paged = sim.requests[-1].tool_results
    assert len(shown) < len(whole) / 5 and "line 0:" in shown and "line 2999:" in shown
    assert "line 1500:" not in shown and "line 1500:" in found and whole[50_000:50_200] in paged


async def test_a_repeated_read_gets_a_receipt_until_the_file_changes(rig, sim):
    (work := rig.folder / "work").mkdir()
    (file := work / "a.txt").write_text("the first version\n" * 20)
    read = Say(calls=[Call("Read", {"file_path": "a.txt"})])

    def change_then_read(_):
        file.write_text("the second version\n" * 20)
        return read

    sim.respond = script(read, read, change_then_read, "Read.")
    await start(rig).run(profile="p", workspace=str(work))
    first, second, third = sim.requests[-1].tool_results
    assert "first version" in first and second == RECEIPT and "second version" in third


async def test_a_result_that_was_compacted_away_is_sent_in_full_again(rig, sim):
    again = Say(calls=[Call("page", {"number": 0})])
    sim.respond = script(*reads(25), again, "Well.")
    task = await start(rig, SMALL_WINDOW).run(profile="p")
    assert rig.events(task.id, "compacted") and "page 0 line 59" in sim.requests[-1].tool_results[-1]


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
async def test_a_batch_of_calls_is_kept_or_dropped_whole(rig, sim, api):
    steps = script(*reads(14, batch=3), "Well.")
    sim.respond = lambda request: "All is well." if request.system == SUMMARY_RULES else steps(request)
    config = SMALL_WINDOW | {"compaction": {"summary": True, "keep_messages": 6}}
    task = await start(rig, config, api).run(profile="p")
    assert task.status == "done" and len(rig.events(task.id, "compacted")) >= 2
    assert not any(request.rejected for request in sim.requests)
    summaries = [request for request in sim.requests if request.system == SUMMARY_RULES]
    assert summaries and all(request.user_texts[0].count("- page {") % 3 == 0 for request in summaries)
    main = [request for request in sim.requests if request not in summaries]
    assert all(len(request.tool_results) % 3 == 0 for request in main)
    assert all(len(request.tool_results) >= 6 for request in main[2:])
    assert task.cost_usd == sim.bill_usd and {call.role for call in task.calls} == {"main", "helper"}


async def test_the_users_rule_and_number_survive_and_a_summary_sets_no_rule(rig, sim):
    steps = script("Hello.", "Noted.", *reads(45), "Well.")
    invented = "The log is healthy. Attachments are forbidden."
    sim.respond = lambda request: invented if request.system == SUMMARY_RULES else steps(request)
    start(rig, SMALL_WINDOW | {"compaction": {"summary": True}})
    small_talk = "Lovely weather! By the way it is order ZX-48213. Only save drafts, never send."
    for words in ("Hi", small_talk, "Now read the log."):
        task = await rig.run(words, profile="p", thread="t")
    last = text_of(sim.requests[-1])
    assert len(rig.events(task.id, "compacted")) >= 2 and "Noted." not in last
    assert small_talk in last and "The log is healthy." in last and "Attachments" not in last


async def test_a_dropped_write_stays_listed_and_dropped_detail_can_be_recalled(rig, sim):
    draft, recall = Call("draft", {"to": "ann@example.com"}), Call("Recall", {"search": "job-2-37"})
    sim.respond = script(Say(calls=[draft]), *reads(25), Say(calls=[recall]), "Well.")
    await start(rig, SMALL_WINDOW).run(profile="p")
    before, after = sim.requests[-2:]
    assert "ann@example.com" in "\n".join(before.user_texts) and "page 2 line 37" not in text_of(before)
    assert "page 2 line 37" in after.tool_results[-1]


async def test_compacting_when_it_pays_lowers_the_providers_bill(rig, sim):
    bills = {}
    for mode in ("off", "shadow", "on"):
        sim.reset()
        sim.respond = script(*reads(60), "Well.")
        await rig.stop()
        task = await start(rig, {"policies": {"compaction": mode}}).run(f"Read it, {mode[:2]}.", profile="p")
        bills[mode] = sim.bill_usd
        assert task.status == "done" and bool(rig.events(task.id, "compacted")) == (mode == "on")
    assert bills["on"] < bills["off"] * 3 / 4 and abs(bills["shadow"] / bills["off"] - 1) < 0.01
    assert "re-reading old steps has cost" in rig.events(task.id, "compacted")[0]["reason"]


async def test_a_providers_context_error_compacts_and_asks_again(rig, sim):
    too_long = Status(400, message="prompt is too long: 250000 tokens > 200000 maximum")
    sim.respond = script(*reads(6), too_long, "Well.")
    task = await start(rig).run(profile="p")
    assert task.status == "done" and "too long" in rig.events(task.id, "compacted")[0]["reason"]
    assert sim.requests[-1].prompt_tokens < sim.requests[-2].prompt_tokens


async def test_two_degraded_replies_compact(rig, sim):
    sim.respond = script(*reads(6), Say(""), *reads(1, batch=2), Say(""), "Well.")
    task = await start(rig).run(profile="p")
    assert "2 replies were degraded" in rig.events(task.id, "compacted")[0]["reason"]


async def test_a_resumed_task_sends_the_same_compacted_history(rig, sim):
    sim.respond = script(*reads(22), "So far so good.", "Well.")
    task = await start(rig, SMALL_WINDOW).run(profile="p", max_steps=22)
    assert task.status == "stopped" and rig.events(task.id, "compacted")
    last_step = [request for request in sim.requests if request.tools][-1]
    await rig.crash()
    assert (await rig.resume(task.id, max_steps=30)).status == "done"
    assert sim.requests[-1].extends(last_step)
