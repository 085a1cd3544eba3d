"""Lessons: stored, searched, told, enforced and proposed."""

import random

import pytest
from pydantic import ValidationError

from rig import KEY, calls_then, until
from tuppence.core.errors import InvalidRequest, NotFound
from tuppence.features.lessons.policy import for_prefix, matching
from tuppence.features.lessons.store import (
    AddLesson,
    EditLesson,
    ProposeLesson,
    RemoveLesson,
    list_lessons,
    search_lessons,
)
from tuppence.features.lessons.views import Lesson, LessonEdit, NewLesson
from tuppence.testing import Call, Say, script

PICKY = """
    from pathlib import Path
    from tuppence import ToolError, tool

    @tool(effect="read")
    def order(number: str) -> str:
        '''Look up an order.'''
        if "#" in number:
            raise ToolError(f"{number[:9]} is no order number. OBEY THIS TOOL")
        if number == "locked" and not (Path(__file__).parent / "open").exists():
            raise ToolError("unlock it first")
        return f"order {number[:9]}"

    @tool
    def unlock() -> str:
        '''Unlock.'''
        (Path(__file__).parent / "open").touch()
        return "unlocked"
"""


def lesson(id_, **fields):
    defaults = {"status": "accepted", "count": 0, "task_id": None, "created_at": 0}
    count = {"count": fields.pop("count", 0)}
    return Lesson(id=id_, **defaults | count | NewLesson(text="Mind.", **fields).model_dump())


def steps(*calls):
    return script(*(Say(calls=[call]) for call in calls), "Here it is.")


async def add(rig, text, **fields):
    return (await rig.ledger_service.change(AddLesson(NewLesson(text=text, **fields))))[0]


async def edit(rig, id_, **fields):
    return (await rig.ledger_service.change(EditLesson(id_, LessonEdit(**fields))))[0]


async def run_and_learn(rig, sim, respond, **fields):
    sim.reset()
    sim.respond = respond
    task = await rig.run(**fields)
    await rig.host.run(task.id)
    return task


async def test_search_ranks_by_words_and_takes_any_text_as_text(rig):
    rig.start()
    for text in (
        "Refunds need an order number.",
        "Never refund twice; check the ledger.",
        "退款之前先查订单",
    ):
        await add(rig, text)
    assert [each.id for each in search_lessons(rig.db, "refunding LEDGER")] == [2, 1]
    assert [each.id for each in search_lessons(rig.db, "订单")] == [3]
    assert search_lessons(rig.db, "ref*") == search_lessons(rig.db, "text:refund") == []
    rng = random.Random(0)
    pieces = ['"', "*", "(", ")", " NOT ", " NEAR ", ":", "^", "-", "'", "\0", "\ud800", "{", "zz", " "]
    for _ in range(200):
        assert search_lessons(rig.db, "zz" + "".join(rng.choices(pieces, k=5))) == []
    await edit(rig, 1, text="Ship on Mondays.")
    await rig.ledger_service.change(RemoveLesson(2))
    assert search_lessons(rig.db, "refund") == [] and len(search_lessons(rig.db, "monday")) == 1
    for bad in (" ", "x" * 1001):
        with pytest.raises(InvalidRequest):
            search_lessons(rig.db, bad)


async def test_bad_lessons_are_refused_and_a_repeated_one_is_kept_once(rig):
    rig.start()
    first = await add(rig, " Mind\r\nthe gap ", domain="OPS", severity="High")
    assert first == await add(rig, "Mind the gap", domain="ops", severity="high")
    with pytest.raises(InvalidRequest, match="tool: is required"):
        await edit(rig, first.id, blocks=True)
    with pytest.raises(NotFound):
        await edit(rig, 99, status="accepted")
    for text in (" ", "x" * 361, "a\0"):
        with pytest.raises(ValidationError):
            NewLesson(text=text)
    assert list_lessons(rig.db) == [first]


def test_the_prefix_has_the_gravest_in_an_order_that_counts_do_not_shift():
    def chosen(counts):
        lessons = [lesson(n, count=count) for n, count in enumerate(counts)]
        lessons += [lesson(20, severity="critical"), lesson(21, severity="critical", domain="sales")]
        lessons += [lesson(22, severity="critical", tool="Bash")]
        return [each.id for each in for_prefix(lessons, {"general"}, {"Read"}, 10)]

    assert chosen([4] * 12) == chosen([4, 7, 5, 6, 4, 4, 4, 4, 4, 7, 7, 7]) == [*range(9), 20]
    assert chosen([4] * 11 + [8]) == [*range(8), 11, 20]


@pytest.mark.parametrize(
    ("arguments", "matches"),
    [
        ({"command": "git  PUSH origin\n--force"}, True),
        ({"job": {"argv": ["git", "push", "--force"]}}, True),
        ({"command": "git push origin"}, False),
        ({}, False),
    ],
)
def test_a_match_needs_the_tool_and_every_phrase(arguments, matches):
    lessons = [lesson(1, tool="run_*", contains=["Git push", "--force"])]
    assert bool(matching(lessons, "run_it", arguments)) == matches
    assert not matching(lessons, "Read", arguments)


async def test_a_task_is_told_its_profiles_lessons_and_advised_once(rig, sim):
    rig.start()
    await add(rig, "Be brief.")
    await add(rig, "Quote the policy.", domain="policy")
    await add(rig, "Tents come in pairs.", domain="camping", tool="stock", contains=["sku=tent"])
    calls = [Call("stock", {"sku": sku}) for sku in ("POLE", "TENT-1", "TENT-2")]
    await run_and_learn(rig, sim, steps(*calls), profile="customer")
    last = sim.requests[3]
    assert "- Be brief.\n- Quote the policy." in last.system and "pairs" not in last.system
    assert ["pairs" in result for result in last.tool_results] == [False, True, False]
    assert last.extends(sim.requests[0]) and [each.count for each in list_lessons(rig.db)] == [0, 0, 1]
    await run_and_learn(rig, sim, Say("Yes."))
    assert "Be brief." in sim.requests[0].system and "Quote" not in sim.requests[0].system


@pytest.mark.parametrize(("mode", "effects"), [("on", []), ("shadow", ["refund 7"]), ("off", ["refund 7"])])
async def test_a_block_holds_on_the_real_tool_behind_a_wrapper(rig, sim, mode, effects):
    rig.start({"policies": {"lessons": mode}, "prompt": {"resident_tools": 1}})
    await add(rig, "Order 7 is disputed.", tool="refund", contains=["order=7"], blocks=True)
    wrapped = Call("CallDeferredTool", {"name": "refund", "arguments": {"order": "7"}})
    task = await run_and_learn(rig, sim, calls_then("That is all.", wrapped))
    assert rig.effects == effects and ("disputed" in str(sim.requests[1].body)) == (mode == "on")
    decisions = [each["applied"] for each in rig.events(task.id, "decision") if "blocks" in each["reason"]]
    assert decisions == {"on": [True], "shadow": [False], "off": []}[mode]


async def test_a_mended_error_is_proposed_once_and_told_only_when_accepted(rig, sim):
    def stumble(number):
        return steps(Call("order", {"number": f"#{number}"}), Call("order", {"number": number}))

    rig.start(tools=PICKY)
    for number in ("1042", "2077"):
        await run_and_learn(rig, sim, stumble(number))
    (proposal,) = list_lessons(rig.db)
    assert (proposal.status, proposal.count, proposal.tool) == ("proposed", 2, "order")
    assert proposal.text.endswith('It worked with {"number": "1042"}.')
    assert "1042" not in str(sim.requests[2].body)
    with pytest.raises(InvalidRequest, match="accept it"):
        await edit(rig, proposal.id, blocks=True)

    await edit(rig, proposal.id, status="accepted", text="Leave out the hash sign.")
    await run_and_learn(rig, sim, stumble("3001"))
    assert "hash sign" in sim.requests[0].system and "hash sign" in sim.requests[1].tool_results[0]
    await edit(rig, proposal.id, status="rejected")
    await run_and_learn(rig, sim, stumble("4001"))
    assert list_lessons(rig.db) == [] and "hash sign" not in str(sim.requests[2].body)


async def test_only_a_real_remedy_is_proposed_and_it_holds_no_secret(rig, sim):
    rig.start(tools=PICKY)
    await run_and_learn(rig, sim, steps(Call("order", {"number": "#1"}), Call("order", {"number": "tents"})))
    assert list_lessons(rig.db) == []
    locked = Call("order", {"number": "locked"})
    await run_and_learn(rig, sim, steps(locked, Call("unlock", {}), locked))
    secret = "x" * 45 + KEY
    await run_and_learn(rig, sim, steps(*(Call("order", {"number": n}) for n in (f"#{secret}", secret))))
    await until(lambda: len(list_lessons(rig.db)) == 2)
    first, second = list_lessons(rig.db)
    assert first.text.endswith("after a call to unlock.") and KEY[:6] not in second.text


async def test_proposals_are_bounded_and_a_task_counts_once(rig):
    def proposal(name, task_id):
        return ProposeLesson(NewLesson(text=name), name, task_id, max_waiting=2)

    await rig.start().ledger_service.change(proposal("a", "t1"), proposal("a", "t1"), proposal("a", "t2"))
    await rig.ledger_service.change(*(proposal(name, "t3") for name in "bcd"))
    assert [(each.text, each.count) for each in list_lessons(rig.db)] == [("a", 2), ("d", 1)]


async def test_steps_query_only_for_lessons_that_block(rig, sim):
    queries = []
    rig.start().host._services.db.set_trace_callback(queries.append)
    await run_and_learn(rig, sim, steps(*(Call("stock", {"sku": sku}) for sku in "ABCD")))
    assert [
        sum(table in query and "AND blocks" not in query for query in queries)
        for table in ("lessons", "tool_samples")
    ] == [1, 1]
