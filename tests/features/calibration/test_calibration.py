"""Costly calls, through the real loop, with a scripted helper."""

import asyncio
import json
import time
from decimal import Decimal

import pytest

from rig import once_true, until
from tuppence.config.loader import load_config
from tuppence.core.journal.calibration import Rating, ToolRecord
from tuppence.features.calibration.policy import cost_nanousd
from tuppence.features.calibration.prompts import RATING_RULES, read_rating
from tuppence.features.calibration.store import AddSamples, Sample, tool_record
from tuppence.features.lessons.store import AddLesson
from tuppence.features.lessons.views import NewLesson
from tuppence.testing import Call, Say, Status
from tuppence.tools.base import Tool

TOOLS = """
    import asyncio
    from pathlib import Path
    from tuppence import tool

    HERE = Path(__file__).parent

    def make(name, **options):
        async def run(query: str) -> str:
            '''Search.'''
            with (HERE / "effects.log").open("a") as log:
                log.write(f"{name} {query}\\n")
            while (HERE / "hold").exists():
                await asyncio.sleep(0.01)
            if query == "down":
                raise RuntimeError("down")
            return "no results" if query.startswith("nothing") else f"{name} found {query}"
        run.__name__ = name
        return tool(**options)(run)

    notes = make("notes", effect="read")
    search = make("search", effect="read", cost_usd="0.005")
    scholar = make("scholar", effect="read", cost_usd="0.10")
    jot = make("jot")
    post = make("post", cost_usd="0.10")
    buy = make("buy", effect="dangerous", cost_usd="0.10")
"""
NEEDED = {"benefit": 0.9, "necessity": 0.9}
USEFUL = {"benefit": 0.6, "necessity": 0.4}
USELESS = {"benefit": 0.1, "necessity": 0.1, "assumption": "Nothing newer exists."}


def call(text):
    name, query = text.split()
    return Call(name, {"query": query})


def cheaper(tool, **arguments):
    return USEFUL | {"cheaper": {"tool": tool, "arguments": arguments or {"query": "a"}}}


def start(rig, sim, rating, *steps, config=None):
    """Each step is its calls, such as "scholar a, scholar b", or an answer that ends with a full stop."""

    def respond(request):
        if request.system == RATING_RULES:
            return Say(json.dumps(rating)) if isinstance(rating, dict) else rating
        if not request.tools or request.step >= len(steps):
            return Say("That is all.")
        step = steps[request.step]
        return Say(step) if step.endswith(".") else Say(calls=[call(each) for each in step.split(", ")])

    sim.respond = respond
    profile = {"tools": ["configured/all"], "max_steps": 15, "budget_usd": 1}
    base = {"profiles": {"p": profile}, "policies": {"evaluator": "off", "review": "off"}}
    base["policies"] |= (config or {}).pop("policies", {})
    return rig.start(base | (config or {}), tools=TOOLS)


async def play(rig, sim, rating, *steps, config=None, **fields):
    return await start(rig, sim, rating, *steps, config=config).run(profile="p", **fields)


def actions(rig, task):
    return [each["action"] for each in rig.events(task.id, "calibrated")]


def checks(sim):
    return [request for request in sim.requests if request.system == RATING_RULES]


def results(sim):
    return next(request for request in reversed(sim.requests) if request.tools).tool_results


def test_cost_is_money_and_weighted_slowness_and_failures():
    config, tool = load_config(None, {}).calibration, Tool(None, None, cost_nanousd=1_000_000)
    assert cost_nanousd(tool, ToolRecord(10, 0, 4.9), config) == 1_000_000
    assert cost_nanousd(tool, ToolRecord(4, 4, 100), config) == 1_000_000
    assert cost_nanousd(tool, ToolRecord(10, 5, 15), config) == 1_000_000 + 5_000_000 + 10_000_000


@pytest.mark.parametrize(
    ("reply", "rating"),
    [
        ('```json\n{"benefit": "0.5", "necessity": 1, "when": "Later"}\n```', Rating(0.5, 1, "later")),
        ('{"benefit": 0, "necessity": 0, "cheaper": "x", "when": [], "assumption": 3}', Rating(0, 0)),
        *((bad, None) for bad in ("", "Yes.", "}{", '{"benefit": 7, "necessity": 1}', '{"benefit": 1}')),
        ('{"benefit": NaN, "necessity": true}', None),
    ],
)
def test_a_rating_is_read_as_models_write_it(reply, rating):
    assert read_rating(reply) == rating


async def test_cheap_calls_pass_unexamined_and_a_needed_one_runs_with_its_check_paid_for(rig, sim):
    task = await play(rig, sim, NEEDED, "notes a, search a, jot a", "scholar a")
    assert actions(rig, task) == ["run"] and len(rig.effects) == 4 and len(checks(sim)) == 1
    assert "search found a" in checks(sim)[0].user_texts[0]
    assert task.cost_usd == sim.bill_usd + Decimal("0.105")


async def test_a_skip_is_cached_and_its_assumption_reaches_the_agent_and_the_user(rig, sim):
    task = await play(rig, sim, USELESS, "notes a, scholar a", "notes b, scholar a")
    assert actions(rig, task) == ["skip", "skip"] and len(checks(sim)) == 1
    assert rig.effects == ["notes a", "notes b"] and "Nothing newer exists." in results(sim)[1]
    assert len(task.notices) == 1 and "Nothing newer exists." in task.notices[0]


async def test_a_downgrade_says_what_ran_and_asking_again_gets_the_real_thing(rig, sim):
    task = await play(rig, sim, cheaper("search"), "scholar a", "scholar a")
    assert actions(rig, task) == ["downgrade", "run"] and rig.effects == ["search a", "scholar a"]
    assert "scholar was not run" in results(sim)[0] and results(sim)[0].endswith("\nsearch found a")
    assert task.cost_usd == sim.bill_usd + Decimal("0.105")
    assert sim.requests[-1].extends(sim.requests[0])


async def test_a_downgraded_call_meets_no_goal_that_names_the_dear_tool(rig, sim):
    goals = [{"text": "Ask scholar", "tool": "scholar"}]
    config = {"policies": {"evaluator": "on"}}
    task = await play(rig, sim, cheaper("search"), "scholar a", config=config, goals=goals)
    assert rig.effects == ["search a"] and task.status == "needs_human"


@pytest.mark.parametrize(
    "rating",
    [
        cheaper("jot"),
        cheaper("Grep", pattern="a"),
        cheaper("search", wrong=1),
        cheaper("notes"),
        cheaper("search"),
    ],
    ids=["a write", "not permitted", "bad arguments", "blocked", "disabled"],
)
async def test_a_cheaper_call_passes_every_check_afresh(rig, sim, rating):
    await start(rig, sim, rating, "scholar a").ledger_service.change(
        AddLesson(NewLesson(text="No.", tool="notes", blocks=True))
    )
    if rating == cheaper("search"):
        await rig.override(disable_tools=["search"])
    assert actions(rig, await rig.run(profile="p")) == ["run"] and rig.effects == ["scholar a"]


async def test_an_unaffordable_read_is_refused_once_and_then_meets_the_cap(rig, sim):
    task = await play(rig, sim, NEEDED, "scholar a", "scholar a", budget_usd="0.09")
    assert actions(rig, task) == ["refuse", "run"] and (task.status, rig.effects) == ("out_of_budget", [])
    assert "it costs $0.10" in task.notices[0]
    task = await rig.resume(task.id, budget_usd=1)
    assert (task.status, rig.effects) == ("done", ["scholar a"]) and "after all" in task.notices[-1]


async def test_what_the_day_cannot_pay_for_is_downgraded_however_necessary(rig, sim):
    task = await play(
        rig, sim, cheaper("search") | NEEDED, "scholar a", config={"budget": {"daily_usd": 0.09}}
    )
    assert (task.status, rig.effects) == ("done", ["search a"])


async def test_calls_are_sent_back_to_be_batched_only_once(rig, sim):
    task = await play(rig, sim, NEEDED | {"when": "batch"}, "scholar a, scholar b", "scholar c, scholar d")
    assert actions(rig, task) == ["batch", "batch", "run", "run"] and len(checks(sim)) == 3
    assert rig.effects == ["scholar c", "scholar d"]


async def test_a_call_that_is_put_off_runs_when_it_is_asked_for_again(rig, sim):
    task = await play(rig, sim, USEFUL | {"when": "later"}, "scholar a", "notes a", "scholar a")
    assert actions(rig, task) == ["defer", "run"] and rig.effects == ["notes a", "scholar a"]


async def test_a_later_phase_gets_more_of_the_budget(rig, sim):
    steps = ("scholar a, scholar b, scholar c", "notes a", "scholar c")
    task = await play(rig, sim, USEFUL, *steps, budget_usd="0.50", max_steps=6)
    assert actions(rig, task) == ["run", "run", "defer", "run"]


@pytest.mark.parametrize("stall", ["notes nothing", "CANNOT: it takes the papers."])
async def test_a_stall_reopens_a_skipped_call(rig, sim, stall):
    task = await play(rig, sim, USELESS, "scholar a", stall, "scholar a")
    assert actions(rig, task) == ["skip", "reopen", "run"] and task.status == "done"
    assert rig.effects[-1] == "scholar a" and "may now be made" in sim.requests[-1].user_texts[-1]


@pytest.mark.parametrize(("third", "action"), [("nothing3", "run"), ("tents", "skip")])
async def test_three_fruitless_cheap_calls_admit_a_dearer_one(rig, sim, third, action):
    task = await play(rig, sim, USELESS, f"notes nothing1, search nothing2, notes {third}", "scholar a")
    assert actions(rig, task) == [action]


@pytest.mark.parametrize("approved", [True, False])
async def test_over_half_of_what_is_left_waits_for_a_person_whose_word_is_final(rig, sim, approved):
    task = await play(rig, sim, NEEDED, "scholar a", budget_usd="0.19")
    assert (task.status, task.question.tool, rig.effects) == ("waiting", "scholar", [])
    await rig.crash()
    assert (await rig.answer(task.id, approved)).status == "done"
    assert rig.effects == ["scholar a"] * approved and len(checks(sim)) == 1


async def test_an_approved_call_is_never_weighed(rig, sim):
    task = await play(rig, sim, USELESS, "buy a")
    await rig.answer(task.id, True)
    assert rig.effects == ["buy a"] and checks(sim) == []


async def test_a_write_is_never_skipped_or_altered(rig, sim):
    task = await play(rig, sim, cheaper("notes") | USELESS, "post a")
    assert (task.status, rig.effects) == ("waiting", [])
    await rig.answer(task.id, True)
    task = await rig.run(profile="p", budget_usd="0.09")
    assert (task.status, rig.effects) == ("out_of_budget", ["post a"])


@pytest.mark.parametrize("reply", [Status(500), Say("Perhaps.")])
async def test_the_call_runs_when_the_helper_fails(rig, sim, reply):
    task = await play(rig, sim, reply, "scholar a")
    assert (task.status, rig.effects) == ("done", ["scholar a"])


async def test_a_crash_does_not_pay_for_a_rating_twice(rig, sim):
    (rig.folder / "hold").touch()
    task_id = await start(rig, sim, NEEDED, "scholar a").submit(profile="p")
    await until(lambda: rig.effects)
    await rig.crash()
    (rig.folder / "hold").unlink()
    task = await rig.wait(task_id)
    assert task.status == "done" and len(checks(sim)) == 1 and actions(rig, task) == ["run"]


async def test_a_tool_that_is_disabled_during_the_check_does_not_run(rig, sim):
    disabled = asyncio.Event()
    held = once_true(disabled.is_set, Say(json.dumps(NEEDED)))
    task_id = await start(rig, sim, held, "scholar a").submit(profile="p")
    await until(lambda: checks(sim))
    await rig.override(disable_tools=["scholar"])
    disabled.set()
    await rig.wait(task_id)
    assert rig.effects == []


@pytest.mark.parametrize(("mode", "journalled"), [("shadow", [False]), ("off", [])])
async def test_shadow_and_off_change_nothing(rig, sim, mode, journalled):
    task = await play(rig, sim, USELESS, "scholar a", config={"policies": {"calibration": mode}})
    decisions = [each for each in rig.events(task.id, "decision") if each["policy"] == "calibration"]
    assert [each["applied"] for each in decisions] == journalled
    assert (rig.effects, list(task.notices), checks(sim)) == (["scholar a"], [], [])


async def test_calls_are_recorded_and_a_slow_free_tool_is_weighed_but_never_charged(rig, sim):
    task = await play(rig, sim, USEFUL, "notes a, notes down")
    await rig.host.run(task.id)
    record = tool_record(rig.db, "notes", 0)
    assert (record.calls, record.failures, checks(sim)) == (2, 1, [])

    slow = AddSamples(tuple(Sample(f"k{n}", "notes", n % 2 == 0, 200) for n in range(60)), kept=50)
    await rig.ledger_service.change(slow)
    assert tool_record(rig.db, "notes", 0) == ToolRecord(50, 25, 200)
    assert tool_record(rig.db, "notes", time.time() + 1) == ToolRecord()
    sim.reset()
    task = await rig.run(profile="p")
    assert actions(rig, task) == ["skip", "skip"] and task.cost_usd == sim.bill_usd
    assert "50% of 50 calls succeeded" in checks(sim)[0].user_texts[0]
