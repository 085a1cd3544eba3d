"""The check on "done", and review afterwards, through the real loop."""

import json

import pytest

from rig import calls_then, until
from tuppence.features.review.store import read_review, read_reviews
from tuppence.testing import Call, Say, script

HOTEL = """
    from tuppence import tool

    @tool(effect="read")
    def search_rooms(city: str) -> str:
        '''List free rooms.'''
        return "room 12 at $80, room 14 at $95"

    @tool
    def book_room(room: int) -> str:
        '''Book a room.'''
        if room == 13:
            raise ValueError("there is no room 13; ask ann@example.com")
        return f"room {room} is booked, confirmation BK-{room}07"
"""
ASK = "Compare the rooms in Porto and book one."
SEARCH, BOOK = (
    Say(calls=[Call("search_rooms", {"city": "Porto"})]),
    Say(calls=[Call("book_room", {"room": 12})]),
)
CLAIM = "Room 12 is the cheaper, and I have booked it."
GOAL = {"text": "A room is booked", "tool": "book_room", "pattern": r"BK-\d+"}
ESSAY = "A long and thoughtful essay on the matter, with reasons. " + " ".join(
    f"Point {n} holds." for n in range(60)
)
PASS = {"missing": [], "completeness": 0.9, "accuracy": 0.9, "constraints": 1, "verdict": "pass"}
FAIL = {"missing": ["the risks"], "completeness": 0.4, "accuracy": 0.9, "constraints": 1, "verdict": "fail"}


async def test_a_booking_that_no_result_backs_goes_to_a_person_after_two_refusals(rig, sim):
    sim.respond = script(SEARCH, CLAIM)
    task = await rig.start(tools=HOTEL).run(ASK)
    assert (task.status, task.verified, len(sim.requests)) == ("needs_human", False, 3)
    assert "book_room" in sim.requests[-1].user_texts[-1] and "refused 2 answers" in task.reason


@pytest.mark.parametrize(("goals", "verified"), [([], False), ([GOAL], True)])
async def test_an_agent_that_is_sent_back_can_finish(rig, sim, goals, verified):
    sim.respond = script(SEARCH, CLAIM, BOOK, CLAIM)
    task = await rig.start(tools=HOTEL).run(ASK, goals=goals)
    assert (task.status, task.verified, task.steps) == ("done", verified, 4)
    assert sim.requests[-1].extends(sim.requests[0])


@pytest.mark.parametrize(("mode", "recorded"), [("shadow", 1), ("off", 0)])
async def test_in_shadow_mode_the_refusal_is_only_recorded(rig, sim, mode, recorded):
    sim.respond = script(SEARCH, CLAIM)
    task = await rig.start({"policies": {"evaluator": mode}}, tools=HOTEL).run(ASK)
    shadowed = [each for each in rig.events(task.id, "decision") if each["policy"] == "evaluator"]
    assert (task.status, task.verified, len(shadowed)) == ("done", False, recorded)


@pytest.mark.parametrize(
    ("prompt", "steps", "answer", "status"),
    [
        ("Which room in Porto is cheapest?", [SEARCH], "12", "done"),
        ("Draft a note to Ann saying that the room is booked.", [], "Dear Ann, the room is booked.", "done"),
        (ASK, [SEARCH, BOOK], "Booked, with confirmation BK-1207.", "done"),
        (ASK, [SEARCH, BOOK], "Booked, with confirmation BK-9999.", "needs_human"),
        (ASK, [Say(calls=[Call("book_room", {"room": 13})])], "All set!", "needs_human"),
        (ASK, [SEARCH], "I will now book room 12.", "needs_human"),
        ("Describe Porto in under 5 words.", [], "Porto is a hilly city on the river Douro.", "needs_human"),
    ],
)
async def test_the_rules(rig, sim, prompt, steps, answer, status):
    sim.respond = script(*steps, answer)
    assert (await rig.start(tools=HOTEL).run(prompt)).status == status


async def test_a_goal_needs_its_pattern_in_its_own_tools_result(rig, sim):
    sim.respond = script(SEARCH, BOOK, "It is BK-1207, at $80.")
    task = await rig.start(tools=HOTEL).run(ASK, goals=[GOAL | {"pattern": r"\$80"}])
    assert task.status == "needs_human" and "no result of book_room matches" in task.reason


async def test_a_goal_that_can_never_be_met_costs_nothing(rig, sim):
    task = await rig.start(tools=HOTEL).run(ASK, goals=[GOAL | {"tool": "book_rom"}])
    assert (task.status, sim.requests) == ("needs_human", []) and "book_room" in task.reason


async def test_goals_are_parsed_confirmed_and_then_enforced(rig, sim):
    parsed = json.dumps({"goals": [{"text": "Book", "tool": "book_room"}]})
    sim.respond = script(parsed, BOOK, CLAIM)
    task = await rig.start(tools=HOTEL).run(ASK, confirm_goals=True)
    assert task.status == "waiting" and task.question.arguments["goals"][0]["tool"] == "book_room"
    task = await rig.answer(task.id, True)
    assert task.verified and [call.role for call in task.calls] == ["extract", "main", "main"]


async def test_a_later_turn_may_speak_of_what_an_earlier_one_did(rig, sim):
    sim.respond = script(BOOK, CLAIM, "Yes, I have booked it, with confirmation BK-1207.")
    await rig.start(tools=HOTEL).run(ASK, thread="t")
    assert (await rig.run("Did you book it?", thread="t")).status == "done"


async def test_an_earlier_turns_booking_is_not_the_one_asked_for_now(rig, sim):
    sim.respond = script(BOOK, CLAIM, "I have booked room 14.")
    await rig.start(tools=HOTEL).run(ASK, thread="t")
    assert (await rig.run("Book room 14 too.", thread="t")).status == "needs_human"


def with_judges(rig, sim, *verdicts, **config):
    judging = script(*map(json.dumps, verdicts))
    sim.respond = lambda request: judging(request) if "You judge" in request.system else ESSAY
    small = sim.config()["models"]["small"]
    prices = {"mid": 4, "top": 5}
    models = {
        name: small | {"id": name, "usd_per_mtok": small["usd_per_mtok"] | {"input": price}}
        for name, price in prices.items()
    }
    tiers = {"budget": ["small"], "standard": ["mid"], "frontier": ["top"]}
    judged = {"evaluator": {"judge": {"kinds": ["medium"]}}, "policies": {"escalation": "off"}}
    return rig.start({"models": models, "tiers": tiers, **judged, **config}, tools=None)


@pytest.mark.parametrize(
    ("verdicts", "judges", "status", "passed"),
    [
        ([PASS], ["mid"], "done", True),
        ([FAIL, PASS], ["mid", "mid"], "done", True),
        ([FAIL], ["mid", "mid"], "needs_human", False),
        ([FAIL | {"verdict": "pass"}, PASS], ["mid", "top"], "done", True),
        (["no scores"], ["mid"], "done", False),
    ],
)
async def test_another_model_judges_open_ended_work(rig, sim, verdicts, judges, status, passed):
    task = await with_judges(rig, sim, *verdicts).run("Discuss tents.", kind="medium", tier="budget")
    assert [call.model for call in task.calls if call.role == "judge"] == judges
    assert (task.status, task.verified) == (status, False)
    assert any(each.by == "judge" and each.passed for each in task.checked) == passed


async def test_by_default_only_a_goal_without_a_marker_is_judged(rig, sim):
    with_judges(rig, sim, PASS, evaluator={})
    for goals, judges in (([], 0), ([{"text": "Tents are discussed"}], 1)):
        task = await rig.run("Discuss tents.", kind="medium", tier="budget", goals=goals)
        assert (task.status, [call.role for call in task.calls].count("judge")) == ("done", judges)


async def test_a_short_answer_is_not_judged(rig, sim):
    with_judges(rig, sim, FAIL)
    sim.respond = Say("42")
    task = await rig.run("What is it?", kind="medium", tier="budget")
    assert (task.status, task.verified, len(sim.requests)) == ("done", False, 1)


async def test_a_bad_run_keeps_a_redacted_bundle_and_a_good_one_is_only_sampled(rig, sim):
    rig.start({"review": {"sample": 0}}, tools=HOTEL)
    sim.respond = script(BOOK, CLAIM)
    await rig.run(ASK)
    sim.respond = calls_then("All set!", Call("book_room", {"room": 13}))
    bad = await rig.run(ASK)
    await until(lambda: read_reviews(rig.db, 10, False).reviews)
    assert [review.task_id for review in read_reviews(rig.db, 10, False).reviews] == [bad.id]
    stored = read_review(rig.db, bad.id).model_dump_json()
    assert "no room 13" in stored and "ann@example.com" not in stored


async def test_a_models_review_is_a_task_of_its_own_within_its_allowance(rig, sim):
    rig.start({"review": {"sample": 1, "daily_usd": 0.01, "each_usd": 0.01}}, tools=None)
    sim.respond = Say("Seven.")
    first, second = await rig.run(), await rig.run()
    await until(lambda: len(read_reviews(rig.db, 10, False).reviews) == 2)
    review = await rig.finish(f"review-{first.id}")
    assert 0 < review.cost_usd <= 0.01 and rig.reader.task(first.id).cost_usd == first.cost_usd
    assert second.status == "done" and rig.budget.spent_usd - first.cost_usd - second.cost_usd <= 0.01
