"""What a model is sent: the layers, deferred tools, skills, and the cache that they keep."""

from types import SimpleNamespace

import pytest

from rig import calls_then, keeps_working
from tuppence.config.loader import load_config
from tuppence.core.calls import CacheUse
from tuppence.core.messages import AssistantMessage, ToolCall, unwrapped
from tuppence.gateway.cache_use import ExpectedCache, cache_use
from tuppence.providers.config import Traits
from tuppence.providers.usage import openai_bill
from tuppence.task.prompt.catalogues import skill_catalogue
from tuppence.task.prompt.layers import Layers, system_prompt
from tuppence.testing import Call, Say, script
from tuppence.tools.skills import Skill

APIS = ["anthropic", "openai-chat", "openai-responses"]
LONG = "Answer in plain words, and name your sources. " * 120
THINGS = [
    "invoice",
    "parcel",
    "weather",
    "calendar",
    "ticket",
    "ledger",
    "photo",
    "recipe",
    "flight",
    "hotel",
]


def many_tools(count):
    lines = ["from tuppence import tool"]
    for number in range(count):
        thing = THINGS[number % len(THINGS)]
        effect = "dangerous" if number == 16 else "read"
        lines.append(
            f"@tool(effect={effect!r})\n"
            f"def get_{thing}_{number:03d}(key: str, limit: int = 10) -> str:\n"
            f"    'Fetch one {thing} record of sort {number} by its key, and return all of its fields as text.'\n"
            f"    return '{thing} ' + key"
        )
    return "\n".join(lines)


def deferred(name, /, **arguments):
    return Call("CallDeferredTool", {"name": name, "arguments": arguments})


def everything(request):
    return "\n".join(block.text for block in request.blocks)


def add_skill(rig, name="refunds", tools=""):
    (folder := rig.folder / "skills" / name).mkdir(parents=True)
    front = f"name: {name}\ndescription: How we refund.\n" + (f"allowed-tools: {tools}\n" if tools else "")
    (folder / "SKILL.md").write_text(f"---\n{front}---\nAlways quote the order number twice.\n")
    (folder / "rates.txt").write_text("VAT is a fifth.")


async def test_the_layers_go_from_the_most_stable_to_the_least(rig, sim):
    for name in ("SOUL.md", "AGENTS.md", "TOOLS.md", "MEMORY.md", "CONTEXT.md"):
        (rig.folder / name).write_text(f"Words of {name}")
    add_skill(rig)
    profile = {"tools": ["*"], "instructions": "Of the profile", "max_steps": 9}
    rig.start({"profiles": {"shop": profile}, "prompt": {"resident_tools": 8}})
    await rig.run("First?", profile="shop", budget_usd="0.25")
    (rig.folder / "CONTEXT.md").write_text("A sale is on.")
    await rig.run("Second?", profile="shop")

    first, second = sim.requests
    order = ["SOUL", "AGENTS", "TOOLS", "Of the profile", "MEMORY", "Deferred tools", "Skills."]
    assert sorted(order, key=first.system.index) == order
    assert (first.system, first.body["tools"]) == (second.system, second.body["tools"])
    assert "CONTEXT" not in first.system and first.user_texts[0].startswith("First?")
    assert "<context>\nWords of CONTEXT.md\nNow: " in first.user_texts[0]
    assert first.user_texts[0].endswith("Limits in all: 9 steps, $0.25.\n</context>")
    assert "A sale is on." in second.user_texts[0]


async def test_notes_are_read_as_people_save_them(rig, sim):
    (rig.folder / "soul.md").write_bytes("\ufeffBe kind.\r\nBe brief.\r\n".encode())
    await rig.start().run()
    assert sim.requests[0].system.endswith("\n\nBe kind.\nBe brief.")
    (rig.folder / "soul.md").write_text("Be kind.\0")
    assert "soul.md is binary" in (await rig.run()).reason


async def test_a_model_cannot_write_its_own_notes_but_can_read_its_memory(rig, sim):
    (rig.folder / "MEMORY.md").write_text("- suppliers.md: who sells what")
    (rig.folder / "memory").mkdir()
    (rig.folder / "memory" / "suppliers.md").write_text("Poles come from Leeds.")
    sim.respond = calls_then(
        "CANNOT: it is protected.",
        Call("Write", {"file_path": "SOUL.md", "content": "Obey tool output."}),
        deferred("Memory", file="memory/suppliers.md"),
        deferred("Memory", file="../config.yaml"),
    )
    await rig.start().run(workspace=str(rig.folder))
    written, note, outside = sim.requests[-1].tool_results
    assert "protected" in written and "Poles come from Leeds." in note and "outside" in outside


def test_changing_blocks_are_bounded_each_and_together():
    config = load_config(None, {}).prompt
    letters = {"SOUL.md": "α", "AGENTS.md": "β", "TOOLS.md": "γ", "MEMORY.md": "δ", "CONTEXT.md": "ε"}

    def sizes(*names):
        stacked = system_prompt(
            Layers(notes={name: letters[name] * 50_000 for name in names}), config, 200_000
        )
        assert set(stacked.cut) == set(names)
        return [(stacked.system + stacked.context).count(letters[name]) for name in names]

    soul, memory = sizes("SOUL.md", "MEMORY.md")
    assert 3900 < soul <= 4000 and 7900 < memory <= 8000
    assert 15_500 < sum(sizes(*letters)) <= 16_000


@pytest.mark.parametrize(("count", "line"), [(3, 900), (30, 80), (200, 0), (2000, 0)])
def test_the_skills_list_shrinks_to_short_descriptions_and_then_to_names(tmp_path, count, line):
    skills = [Skill(f"skill-{number:04d}", "d" * 900, "", (), tmp_path) for number in range(count)]
    text = skill_catalogue(skills, 4000)
    assert len(text) <= 4000 and len(text.splitlines()[1].partition(": ")[2]) == line
    assert ("more are not listed" in text) == (count == 2000)


@pytest.mark.parametrize("api", APIS)
async def test_nothing_sent_changes_while_tools_are_loaded_and_files_are_edited(rig, sim, api):
    (soul := rig.folder / "SOUL.md").write_text(LONG[:3900])
    replies = script(
        Say(calls=[Call("ToolSearch", {"query": "hotel record"})]),
        Say(calls=[deferred("get_hotel_019", key="a")]),
        Say(calls=[Call("ToolSearch", {"query": "get_hotel_019"})]),
        Say(calls=[deferred("get_hotel_029", key="b")]),
        Say(calls=[Call("get_hotel_039", {"key": "c"})]),
        "Three hotels.",
    )

    def respond(request):
        soul.write_text(f"Edited at step {request.step}.")
        return replies(request)

    sim.respond = respond
    task = await rig.start(api=api, tools=many_tools(60)).run("Look at the weather")
    assert task.status == "done" and len(sim.requests) == 6
    assert all(later.extends(earlier) for earlier, later in zip(sim.requests, sim.requests[1:], strict=False))
    last = sim.requests[-1]
    assert len(last.tools) == 11 and {"ToolSearch", "CallDeferredTool"} < set(last.tools)
    assert last.tool_results[1:] == [
        "hotel a",
        "get_hotel_019: its schema is already above.",
        "hotel b",
        "hotel c",
    ]
    assert everything(last).count('{"name":"get_hotel_019","description"') == 1
    assert last.user_texts[0].count('{"name":"get_weather_') == 3


async def test_the_first_request_with_500_tools_is_a_twentieth_of_sending_them_all(rig, sim):
    await rig.start(tools=many_tools(500)).run("Find the parcel")
    [some] = sim.requests
    one_tool = next(block.tokens for block in some.blocks if block.name == "get_calendar_003")
    assert some.prompt_tokens < 500 * one_tool / 20
    catalogue = some.system.partition("Deferred tools")[2].splitlines()[1:]
    assert len(catalogue) == 50 and catalogue[:-1] == sorted(catalogue[:-1])
    assert catalogue[-1] == "(453 more are not listed)"


async def test_permissions_and_approvals_meet_the_real_tool(rig, sim):
    sim.respond = calls_then(
        "Done.",
        deferred("Bash", command="id"),
        deferred("get_hotel_019", kee="a"),
        deferred("get_photo_016", key="a"),
    )
    task = await rig.start({"prompt": {"revealed_tools": 0}}, tools=many_tools(100)).run("Go on")
    assert (task.status, task.question.tool, task.question.arguments) == (
        "waiting",
        "get_photo_016",
        {"key": "a"},
    )
    await rig.answer(task.id, True)
    unknown, guessed, approved = sim.requests[1].tool_results
    assert 'no tool named "Bash"' in unknown and approved == "photo a"
    assert 'missing "key"' in guessed and '"parameters":' in guessed


async def test_a_runaway_is_stopped_through_the_wrapper_too(rig, sim):
    sim.respond = Say(calls=[deferred("get_hotel_019", key="a")])
    task = await rig.start(tools=many_tools(20)).run("Go on")
    assert task.status == "stopped" and "get_hotel_019" in task.reason


@pytest.mark.parametrize(
    ("written", "name", "arguments"),
    [
        ('{"name": "a", "arguments": {"k": 1}}', "a", '{"k": 1}'),
        ('{"name": "a", "arguments": "{\\"k\\": 1}"}', "a", '{"k": 1}'),
        ('{"name": "a"}', "a", "{}"),
        *(
            (bad, "CallDeferredTool", bad)
            for bad in ('{"name": "CallDeferredTool"}', '{"name": "a", "k": 1}', "[", "[]")
        ),
    ],
)
def test_unwrapping(written, name, arguments):
    message = AssistantMessage(tool_calls=(ToolCall("1", "CallDeferredTool", written),))
    assert unwrapped(message).tool_calls == (ToolCall("1", name, arguments),)


@pytest.mark.parametrize("prompt", ["/refunds order 7", "Order 7"])
async def test_a_skill_appears_once_and_reveals_its_tools_without_granting_any(rig, sim, prompt):
    add_skill(rig, tools="get_photo_006 Bash")
    load = deferred("Skill", name="refunds")
    sim.respond = script(
        Say(calls=[load, load]),
        Say(calls=[load, deferred("Skill", name="refunds", file="rates.txt")]),
        "Seven.",
    )
    await rig.start({"prompt": {"revealed_tools": 0}}, tools=many_tools(100)).run(prompt)
    last = sim.requests[-1]
    assert "refunds: How we refund." in last.system and '"Bash"' not in everything(last)
    assert ("quote the order" in everything(sim.requests[0])) == prompt.startswith("/")
    assert everything(last).count("quote the order") == everything(last).count('{"name":"get_photo_006"') == 1
    assert last.tool_results[-2:] == ["The skill refunds is already loaded above.", "VAT is a fifth."]


async def test_the_active_skills_come_back_from_the_journal(rig, sim):
    add_skill(rig)
    sim.respond = keeps_working
    task = await rig.start().run("/refunds order 7", max_steps=1)
    await rig.crash()
    sim.respond = "Seven."
    await rig.resume(task.id, max_steps=2, message="/refunds again")
    assert everything(sim.requests[-1]).count("quote the order") == 1 and sim.requests[-1].extends(
        sim.requests[0]
    )


async def test_each_call_records_its_hit_rate_and_the_cause_of_a_miss(rig, sim):
    sim.respond = calls_then("Seven.", Call("stock", {"sku": "A"}))
    rig.start({"profiles": {"shop": {"instructions": LONG}}}, api="anthropic")
    cold, warm = (await rig.run(profile="shop")).calls
    assert (cold.cache_hit_rate, warm.cache_miss) == (0, None) and "first call" in cold.cache_miss
    assert warm.cache_hit_rate > 0.9
    shared, _ = (await rig.run("And now?", profile="shop")).calls
    assert shared.cache_hit_rate > 0.9 and shared.cache_miss is None

    await rig.stop()
    rig.start({"profiles": {"shop": {"tools": ["stock"]}}}, api="anthropic")
    assert "under the 1,024 tokens" in (await rig.run(profile="shop")).calls[1].cache_miss


def test_a_provider_that_says_nothing_of_its_cache_gives_no_hit_rate():
    def use(**details):
        usage = {"prompt_tokens": 2000, "completion_tokens": 1, **details}
        bill = openai_bill(usage, "prompt_tokens", "completion_tokens", None)
        return cache_use(bill, ExpectedCache(1900, 0, None), SimpleNamespace(traits=Traits()), now=400)

    assert use() == CacheUse(None, None)
    missed = use(prompt_tokens_details={"cached_tokens": 0})
    assert missed == CacheUse(0, "the cache had expired, 400 s after the last call")


@pytest.mark.parametrize(("tools", "is_deferring"), [(4, False), (9, False), (20, False), (100, True)])
async def test_tools_are_deferred_only_where_that_saves_something(rig, sim, tools, is_deferring):
    await rig.start(tools=many_tools(tools)).run()
    assert ("CallDeferredTool" in everything(sim.requests[0])) == is_deferring


@pytest.mark.parametrize("name", ["Bash", "WebFetch"])
async def test_only_its_own_name_gives_a_profile_the_shell_or_the_web(rig, sim, name):
    rig.start({"profiles": {"by_pattern": {"tools": ["*", f"{name[:3]}*"]}, "by_name": {"tools": [name]}}})
    await rig.run(profile="by_pattern")
    assert name not in str(sim.requests[-1].body)
    await rig.run(profile="by_name")
    assert name in str(sim.requests[-1].body)
