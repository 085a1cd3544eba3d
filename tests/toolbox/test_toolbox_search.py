import pytest

from rig import until
from tuppence.core.errors import InvalidRequest
from tuppence.testing import Call, Say
from tuppence.toolbox.views import ToolQuery
from tuppence.tools.search.uses import stored_uses

DEFERRED = {"prompt": {"resident_tools": 1, "revealed_tools": 0}}


async def first(rig, query):
    return (await rig.toolbox.find(ToolQuery(query=query, limit=1))).tools[0].name


async def test_a_profile_limits_what_is_listed_and_found(rig):
    rig.start(DEFERRED | {"profiles": {"shop": {"tools": ["stock", "w*", "Read"]}}})
    listed = await rig.toolbox.tools("shop")
    assert [(tool.name, tool.effect, tool.resident, tool.source) for tool in listed.tools] == [
        ("Ask", "read", True, "built-in"),
        ("Read", "read", False, "built-in"),
        ("stock", "read", True, "python"),
        ("wipe", "dangerous", False, "python"),
    ]
    found = await rig.toolbox.find(ToolQuery(query="refund the units", profile="shop"))
    assert [tool.name for tool in found.tools if tool.name != "Ask"] == ["stock", "Read", "wipe"]
    with pytest.raises(InvalidRequest, match="did you mean 'shop'"):
        await rig.toolbox.tools("shops")


async def test_a_call_that_worked_teaches_the_search_for_good(rig, sim):
    rig.start(DEFERRED)
    replies = (
        Say(calls=[Call("ToolSearch", {"query": "academic literature"})]),
        Say(calls=[Call("CallDeferredTool", {"name": "scholar", "arguments": {"query": "tents"}})]),
        Say("There is one paper."),
    )
    sim.respond = lambda request: replies[request.step]
    assert await first(rig, "literature") != "scholar"
    assert (await rig.run("Look up what is known of tents.")).status == "done"
    await until(lambda: stored_uses(rig.db))
    await rig.crash()
    assert await first(rig, "literature") == "scholar"


@pytest.mark.parametrize(("kept", "expected"), [(0, []), (2, ["parcel", "post it"])])
async def test_stored_uses_are_bounded_and_a_repeat_changes_nothing(rig, kept, expected):
    rig.start({"search": {"uses_per_tool": kept}})
    for _ in range(2):
        await rig.toolbox.learn(
            [(query, "ship") for query in ("courier", "parcel", "post\n it", "ship", " ")]
        )
    assert stored_uses(rig.db) == [(query, "ship") for query in expected]


async def test_a_missing_model_is_reported_with_the_answer(rig):
    rig.start({"search": {"model": "./gone"}})
    found = await rig.toolbox.find(ToolQuery(query="papers", limit=1))
    assert [tool.name for tool in found.tools] == ["scholar"]
    assert f"{rig.folder / 'gone'} does not exist" in found.problems[0]
