import pytest

from tuppence.core.calls import Failure
from tuppence.core.errors import InvalidRequest
from tuppence.testing import Status, script

OWN = {"models": {"own": {"provider": "ollama", "usd_per_mtok": 0}}, "tiers": {"local": ["own"]}}
LABELS = {"kind": "classify", "checks": ["labels=refund,other"]}
SCHEMA = {"type": "object", "properties": {"units": {"type": "integer"}}, "required": ["units"]}


async def test_local_tries_are_one_free_step_and_a_check_passes_the_answer(rig, sim):
    rig.engine.answers = ["I am not sure.", "Refund", "Refund"]
    task = await rig.start(OWN).run("I want my money back", **LABELS)
    assert (task.answer, task.checked[0].passed, task.steps, task.model, task.cost_usd) == (
        "refund",
        True,
        1,
        "own",
        0,
    )
    assert len(task.calls) == 1 and len(rig.engine.prompts) == 3 and sim.requests == []


async def test_a_local_answer_that_still_fails_is_escalated_to_a_paid_model(rig, sim):
    rig.engine.answers, sim.respond = ["I am not sure."], "refund"
    task = await rig.start(OWN).run("I want my money back", **LABELS)
    assert (task.answer, task.status, task.steps) == ("refund", "done", 1)
    assert [call.model for call in task.calls] == ["own", "small"] and task.cost_usd == sim.bill_usd
    assert "refund" in sim.requests[0].user_texts[0] and "not sure" not in str(sim.requests[0].body)


async def test_without_the_money_to_escalate_it_goes_to_a_person(rig, sim):
    rig.engine.answers = ["I am not sure."]
    task = await rig.start(OWN).run("I want my money back", budget_usd=0, **LABELS)
    assert (task.status, task.answer, task.verified, sim.requests) == (
        "needs_human",
        "I am not sure.",
        False,
        [],
    )
    assert "fails its checks" in task.reason and len(rig.engine.prompts) == 4


@pytest.mark.parametrize("cause", ["unreachable", "busy", "too_long"])
async def test_a_local_tier_that_cannot_serve_hands_over_at_once(rig, sim, cause):
    rig.engine.answers = [Failure(cause, "no")]
    task = await rig.start(OWN).run("It rained.", kind="summarise")
    assert (task.status, task.model, task.cost_usd) == ("done", "small", sim.bill_usd)
    assert "retry" not in {event["policy"] for event in rig.events(task.id, "decision")}


async def test_a_text_task_whose_cloud_models_are_down_goes_local(rig, sim):
    sim.respond = Status(503)
    rig.start(OWN)
    text, tools = await rig.run("It rained.", kind="summarise", tier="budget"), await rig.run()
    assert (text.status, text.model, tools.status) == ("done", "own", "deferred")


async def test_a_priced_model_in_the_local_tier_gets_one_try_and_is_charged(rig, sim):
    task = await rig.start({"tiers": {"local": ["small"], "budget": []}}).run("It rained.", kind="summarise")
    assert (len(sim.requests), task.cost_usd, rig.engine.prompts) == (1, sim.bill_usd, [])


@pytest.mark.parametrize(
    ("second", "passes"), [('```json\n{"units": 7}\n```', True), ("Seven, I said.", False)]
)
async def test_a_paid_answer_that_breaks_its_schema_is_sent_back_once(rig, sim, second, passes):
    sim.respond = script('{"units": "seven"}', second)
    task = await rig.start().run(output_schema=SCHEMA)
    assert (task.status, task.steps) == ("done" if passes else "needs_human", 2)
    assert task.answer == ('{"units": 7}' if passes else second) and "units" in sim.requests[1].user_texts[1]


async def test_a_preset_and_the_operators_own_check_apply(rig, sim):
    (rig.folder / "rules.py").write_text(
        "from tuppence import check\n@check\ndef calm(text): return '!' not in text"
    )
    rig.start({"refine": {"python": ["rules.py"]}})
    sim.respond = script("x" * 281, "Tents are back!", "Tents are back.")
    assert (await rig.run(preset="social-x", checks=["calm"])).status == "needs_human"
    assert (await rig.run(preset="social-x", checks=["calm"])).status == "done"
    for wrong, near in (({"preset": "social-y"}, "social"), ({"checks": ["clam"]}, "calm")):
        with pytest.raises(InvalidRequest, match=f"did you mean '{near}"):
            await rig.submit(**wrong)
