import asyncio
from decimal import Decimal

import pytest

from routing_world import CHECKED, finished, mixed_work, rate, start, working_days
from tuppence.core.errors import Conflict, NotFound
from tuppence.core.journal.events import Rated
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.history.outcomes import KeepOutcome, Rate, records
from tuppence.features.routing.history.values import Outcome
from tuppence.features.routing.request import RouteRequest
from tuppence.features.routing.stats import router_stats
from tuppence.features.shadow.report import shadow_report
from tuppence.testing import Call, Say, Status, Tokens

NO_LADDER = {"policies": {"ladder": "off"}}
REFUND = {"prompt": "Refund order 7", "goals": [{"text": "refund it", "tool": "refund"}]}


def outcomes(rig):
    return [
        tuple(row)
        for row in rig.db.execute(
            "SELECT model, accepted, escalated, quality FROM outcomes WHERE has_evidence"
        )
    ]


def stats(rig):
    return router_stats(rig.db, rig.settings, rig.clock())


def report(rig, policy=None):
    return shadow_report(rig.db, rig.settings, rig.clock(), 7, policy, 20)


def models(rig):
    return " ".join(request.model for request in rig.sim.requests)


def flails_unless_strong(request):
    if request.model == "cheap":
        return Say(calls=[Call("Read", {"path": f"missing-{request.step}.py"})])
    return Say("There is no such file to work from.")


def bluffs_unless_strong(request):
    if request.model != "cheap" and not request.tool_results:
        return Say(calls=[Call("refund", {"order": "7"})])
    return Say("Order 7 is refunded.")


def keeps_looking(steps, tokens):
    return lambda request: Say(
        "Seven of each." if request.step >= steps or not request.tools else "",
        calls=[Call("stock", {"sku": f"SKU-{request.step}"})]
        * (request.step < steps and bool(request.tools)),
        tokens=tokens,
    )


async def test_bad_ratings_move_a_kind_up_and_outlast_a_crash(rig):
    start(rig)
    for _ in range(5):
        await rate(rig, await finished(rig, kind="tool"), False)
    await rig.crash()
    task = await finished(rig, kind="tool")
    assert task.model == "mid" and "0 of 5 tool tasks accepted" in rig.events(task.id, "routed")[0]["reason"]
    assert (await finished(rig, kind="search")).model == "cheap"
    rig.clock.set(31, 12)
    assert (await finished(rig, kind="tool")).model == "cheap"


async def test_answers_without_evidence_prove_nothing(rig):
    start(rig)
    for _ in range(6):
        await finished(rig, kind="medium", tier="budget", checks=["min_words=1"])
    assert (await finished(rig, kind="medium")).model == "mid"
    assert {(each.outcomes, each.accepted) for each in stats(rig).records} == {(0, 0)}


async def test_the_latest_rating_counts_once_even_if_it_comes_before_the_outcome(rig, sim):
    start(rig)
    task = await finished(rig)
    for good in (False, True, True):
        await rate(rig, task, good)
    await rig.ledger_service.change(
        KeepOutcome(task.id, Outcome("cheap", True, False, 5, has_evidence=False))
    )
    assert [event["good"] for event in rig.events(task.id, "rated")] == [False, True]
    assert [(each.outcomes, each.quality) for each in stats(rig).records] == [(1, 5)]
    with pytest.raises(NotFound):
        await rig.ledger_service.change(Rate("nothing", Rated(True)))
    sim.respond = Say(delay_s=5)
    with pytest.raises(Conflict, match="rate it once it has ended"):
        await rig.ledger_service.change(Rate(await rig.submit(), Rated(True)))


async def test_a_task_cut_short_says_nothing_of_its_model_until_it_is_finished(rig, sim):
    start(rig, NO_LADDER)
    sim.respond = Status(401)
    assert (await finished(rig)).status == "failed"
    await rig.breakers.reset()
    sim.respond = keeps_looking(3, None)
    assert (await finished(rig, budget_usd="0.0001")).status == "out_of_budget"
    task = await finished(rig, max_steps=2, goals=[{"text": "Look", "tool": "stock"}])
    assert task.status == "stopped" and outcomes(rig) == []
    await rig.resume(task.id, max_steps=9)
    await rig.host.drain(5)
    assert outcomes(rig) == [("cheap", 1, 0, 5)]


async def test_failing_a_check_that_is_evidence_counts_against_the_model_and_giving_up_does_not(rig, sim):
    start(rig)
    await finished(rig, **CHECKED)
    sim.respond = Say("CANNOT: it is beyond me")
    await finished(rig)
    assert outcomes(rig) == [("cheap", 0, 1, 1)]


async def test_a_record_reads_no_more_for_many_outcomes(rig):
    start(rig)
    rig.db.execute("PRAGMA foreign_keys = OFF")
    work = []
    for first, last in ((0, 100), (100, 5000)):
        rows = [(f"t{number}", rig.clock() - number) for number in range(first, last)]
        with rig.db:
            rig.db.execute("BEGIN")
            rig.db.executemany(
                "INSERT INTO outcomes VALUES (?, 'tool', 'cheap', ?, 1, 0, 5, 9, NULL, 1)", rows
            )
        ticks = []
        rig.db.set_progress_handler(lambda ticks=ticks: ticks.append(1), 50)
        assert (
            records(rig.db, "tool", ["cheap"], rig.settings.config.router.learning, rig.clock())[
                "cheap"
            ].tasks
            == 50
        )
        rig.db.set_progress_handler(None, 0)
        work.append(len(ticks))
    assert work[1] <= work[0] * 1.2


async def test_stalled_code_is_escalated_once_with_its_context(rig, sim):
    start(rig, {"policies": {"strong_rules": "off", "evaluator": "off"}})
    sim.respond = flails_unless_strong
    task = await finished(rig, "Debug the importer", kind="general")
    assert (task.status, models(rig)) == ("done", "cheap cheap cheap cheap mid")
    assert len(sim.requests[-1].tool_results) == 4
    assert "counting the lost cache" in rig.events(task.id, "routed")[-1]["reason"]
    assert outcomes(rig) == []  # A stall is no evidence.


async def test_a_stall_on_a_tool_that_the_operator_left_out_is_left_to_the_guards(rig, sim):
    start(rig, {"router": {"escalation": {"tools": ["Bash"]}}})
    sim.respond = flails_unless_strong
    assert (await finished(rig)).status == "stopped" and "mid" not in models(rig)


async def test_any_work_that_stalls_moves_up(rig, sim):
    start(rig)
    sim.respond = flails_unless_strong
    assert (await finished(rig)).status == "done" and "mid" in models(rig)


async def test_a_refusal_escalates(rig, sim):
    start(rig, NO_LADDER)
    sim.respond = bluffs_unless_strong
    task = await finished(rig, **REFUND)
    assert (task.verified, models(rig), rig.effects) == (True, "cheap mid mid", ["refund 7"])


async def test_a_resumed_task_keeps_its_tier_and_is_not_escalated_again(rig, sim):
    start(rig, NO_LADDER)
    sim.respond = Say("Order 7 is refunded.")
    task = await finished(rig, **REFUND)
    await rig.resume(task.id, message="Try again")
    assert task.status == "needs_human" and set(models(rig).split()[1:]) == {"mid"}


@pytest.mark.parametrize("how", ["caller", "operator", "money", "shadow"])
async def test_what_escalation_does_not_overrule(rig, sim, how):
    start(rig, {"policies": {"escalation": "shadow" if how == "shadow" else "on", "ladder": "off"}})
    sim.respond = Say("Order 7 is refunded.", tokens=Tokens(input=4000, output=1000))
    if how == "operator":
        await rig.override(tier="budget")
    fields = {"caller": {"tier": "budget"}, "money": {"budget_usd": "0.05"}}.get(how, {})
    task = await finished(rig, **REFUND, **fields)
    said = [event["reason"] for event in rig.events(task.id, "decision") if event["policy"] == "escalation"]
    assert models(rig) == "cheap cheap"
    expected = {"money": "is left", "shadow": "would have chosen mid"}
    assert [expected[how] in reason for reason in said] == [True] * (how in expected)


@pytest.mark.parametrize(
    ("prompt", "fields", "ends_on"),
    [
        ("Look", {}, "mid"),
        ("Look", {"budget_usd": 9}, "top"),
        ("Look", {"tier": "frontier"}, None),
        ("A lawsuit", {}, None),
    ],
)
async def test_a_task_whose_money_would_not_last_is_downgraded(rig, sim, prompt, fields, ends_on):
    start(rig, {"router": {"strong": {"high_value": {"keywords": ["lawsuit"]}}}})
    sim.respond = keeps_looking(6, Tokens(input=3000, output=2000))
    task = await finished(rig, prompt, kind="hard", **fields)
    moves = [event["move"] for event in rig.events(task.id, "routed") if event["move"]]
    assert moves == ["down"] * (ends_on == "mid")
    assert ends_on is None or (task.status, task.model) == ("done", ends_on)


async def test_a_warm_cache_can_be_worth_more_than_a_lower_price(rig, sim):
    start(
        rig,
        {"router": {"escalation": {"steps_ahead": 1}}, "tiers": {"budget": []}, "budget": {"daily_usd": 9}},
    )
    sim.respond = keeps_looking(1, Tokens(input=100, cache_read=100_000, output=20))
    task = await finished(rig, kind="hard", budget_usd="0.30")
    assert [event["move"] for event in rig.events(task.id, "routed") if event["move"]] == []


async def ready_to_explore(rig, sim, daily_usd):
    start(rig, {"router": {"exploration": {"share": 1, "daily_usd": daily_usd}}})
    sim.respond = Say("RIGHT")
    for _ in range(5):
        await finished(rig, kind="medium", tier="standard", **CHECKED)
    sim.reset()


async def test_tasks_that_start_together_cannot_overdraw_the_allowance(rig, sim):
    await ready_to_explore(rig, sim, "0.06")
    plan = await rig.router.plan(TaskRequest(prompt="Look", kind="medium"))
    quoted = await rig.router.route(RouteRequest(plan, None, None, 10, 0))
    assert (quoted.models[0], quoted.proposals) == ("mid", ())
    sim.respond = Say("RIGHT", tokens=Tokens(input=1000, output=4000), delay_s=0.05)
    for _ in range(4):
        await asyncio.gather(*(finished(rig, kind="medium") for _ in range(4)))
    explored = sum(request.cost_usd for request in sim.requests if request.model == "cheap")
    assert Decimal("0.04") < explored == stats(rig).exploration_usd <= Decimal("0.06")
    rig.clock.set(1, 9)
    assert (await finished(rig, kind="medium")).model == "cheap"


async def test_a_long_trial_hands_back_to_the_usual_model(rig, sim):
    await ready_to_explore(rig, sim, "0.06")
    sim.respond = keeps_looking(6, Tokens(input=1000, output=2000))
    task = await finished(rig, kind="medium")
    assert (task.status, sim.requests[0].model, task.model) == ("done", "cheap", "mid")
    assert sum(request.cost_usd for request in sim.requests if request.model == "cheap") <= Decimal("0.06")


async def test_a_candidate_changes_nothing_and_its_price_is_reported(rig, sim):
    candidate = {
        "kinds": {"medium": {"tier": "budget"}},
        "router": {"strong": {"vip": {"keywords": ["acme"]}}},
    }
    start(rig, {"router": {"candidate": candidate}})
    sim.respond = Say("RIGHT", tokens=Tokens(input=1000, output=1000))
    for prompt, kind in (("Look", "medium"), ("Look", "tool"), ("Ask Acme", "tool"), ("Look", "medium")):
        await finished(rig, prompt, kind=kind)
    assert models(rig) == "mid cheap cheap mid"
    found = report(rig)
    assert [each.change_usd for each in found.differences] == [
        Decimal(usd) for usd in ("-0.012", "0.012", "-0.012")
    ]
    assert [(each.policy, each.tasks, each.change_usd) for each in found.policies] == [
        ("candidate", 3, Decimal("-0.012"))
    ]
    assert found.tasks == 4 and report(rig, "pacing").policies == []
    rig.clock.set(8, 12)
    assert (report(rig).tasks, report(rig).policies) == (0, [])


async def test_a_shadowed_stop_is_worth_what_was_spent_after_it(rig, sim):
    start(rig, {"policies": {"guards": "shadow", "evaluator": "off", "escalation": "off"}})
    tokens = Tokens(input=1000, output=200)
    sim.respond = lambda request: Say(
        "Seven.", [Call("stock", {"sku": "A"})] * (request.step < 7), tokens=tokens
    )
    await finished(rig)
    (policy,) = report(rig, "repeated_calls").policies
    assert (policy.tasks, policy.done_tasks_stopped, policy.change_usd) == (1, 1, -3 * Decimal("0.002"))


async def test_simulated_learning_lowers_the_cost_of_an_accepted_task(rig):
    start(rig, {"router": {"exploration": {"share": 0.5}}})
    skill = {"medium": {"cheap": 0.95, "mid": 0.97}}
    cost, accepted = await mixed_work(rig, skill, 40, seed=1)
    assert [(rule.kind, rule.tier) for rule in stats(rig).suggestions] == [("medium", "budget")]
    fixed_cost, fixed_accepted = await mixed_work(rig, skill, 10, seed=2, tier="standard")
    assert cost / accepted < Decimal("0.7") * fixed_cost / fixed_accepted


@pytest.mark.parametrize("mode", ["on", "off"])
async def test_simulated_pacing_serves_the_evening_once_it_knows_the_day(rig, mode):
    start(rig, {"budget": {"daily_usd": "0.30"}, "policies": {"pacing": mode}})
    *first_days, last = await working_days(rig, days=4, morning=3, evening=12, seed=1)
    assert len(set(first_days)) == 1 and first_days[0] < 12
    assert last == (12 if mode == "on" else first_days[0])
