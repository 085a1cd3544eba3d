from dataclasses import replace
from decimal import Decimal

import pytest

from deadline_rig import DAY_S, HOUR_S, NOON, decisions, finish_all, park, start, start_packaged
from rig import calls_then, keeps_working
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.durations import parse_duration_s
from tuppence.features.deadline.policy import Prospect, Work, choose
from tuppence.testing import Call, Price, text_of_tokens

KEYS = {"ANTHROPIC_API_KEY": "k" * 9, "OPENAI_API_KEY": "k" * 9, "OPENROUTER_API_KEY": "k" * 9}
ONE_CALL = Work(prompt=2000, output=300)
LOOP = Work(prompt=40_000, output=300, steps=8, growth=800, caches=True)
AT_PEAK = NOON - 5 * HOUR_S


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return load_settings(Home(tmp_path_factory.mktemp("home")), None, KEYS).models


@pytest.mark.parametrize(
    ("model", "work", "within_s", "chances", "route"),
    [
        ("claude-sonnet-5-5", ONE_CALL, HOUR_S, {}, "batch"),
        ("claude-sonnet-5-5", ONE_CALL, 1800, {}, "batch"),
        ("claude-sonnet-5-5", ONE_CALL, 1200, {}, "ordinary"),
        ("claude-sonnet-5-5", ONE_CALL, -5, {}, "ordinary"),
        ("claude-sonnet-5-5", LOOP, DAY_S, {}, "ordinary"),
        ("claude-sonnet-5-5", replace(LOOP, prompt=1000, output=4000), DAY_S, {}, "batch"),
        ("claude-sonnet-5-5", replace(LOOP, steps=1, cached=39_000), DAY_S, {}, "ordinary"),
        ("claude-sonnet-5-5", replace(LOOP, steps=1), DAY_S, {}, "batch"),
        ("gpt-6.1-terra", ONE_CALL, DAY_S, {}, "batch"),
        ("gpt-6.1-terra", ONE_CALL, DAY_S, {"batch": 0.6}, "background_8h"),
        ("gpt-6.1-terra", ONE_CALL, 3 * HOUR_S, {"batch": 0.5}, "background_2h"),
        ("gpt-6.1-terra", ONE_CALL, 2 * HOUR_S, {"batch": 0}, "ordinary"),
        ("anthropic/claude-haiku-5.5", ONE_CALL, DAY_S, {}, "ordinary"),
    ],
)
def test_the_arithmetic_chooses_the_route(models, model, work, within_s, chances, route):
    assert choose(models[model], work, Prospect(NOON, NOON + within_s, chances=chances)).route == route


@pytest.mark.parametrize("model", ["claude-haiku-5-5", "claude-sonnet-5-5", "gpt-6.1-terra"])
def test_a_first_step_that_may_be_the_only_one_waits_even_for_an_hour(models, model):
    work = Work(prompt=2500, output=500, steps=6, growth=1000, caches=True)
    assert choose(models[model], work, Prospect(NOON, NOON + HOUR_S)).route == "batch"


def test_time_is_left_for_the_cancellation_and_for_the_rows_ahead(models):
    alone, behind = (
        choose(models["claude-haiku-5-5"], ONE_CALL, Prospect(0, 2 * HOUR_S, queue_s)) for queue_s in (0, 500)
    )
    assert HOUR_S < alone.send_by < alone.give_up_at < 2 * HOUR_S - 600 - 240
    assert behind.give_up_at == alone.give_up_at - 500


def test_a_gateway_that_only_has_a_sellers_name_gets_none_of_its_routes(tmp_path):
    (path := tmp_path / "config.yaml").write_text(
        "providers: {anthropic: {base_url: 'https://gateway.example'}}\n"
        "models: {own: {provider: anthropic, usd_per_mtok: {input: 1, output: 5}}}\n"
        "tiers: {budget: [own]}"
    )
    assert load_settings(Home(tmp_path), path, KEYS).models["own"].traits.slow_routes == {}


async def test_a_loop_over_a_large_prompt_keeps_its_cache(rig, sim, clock):
    start(rig, clock)
    sim.respond = keeps_working
    task = await rig.run(text_of_tokens(20_000), kind="tool", deadline_s=DAY_S, max_steps=8, budget_usd=1)
    assert {request.route for request in sim.requests} == {"ordinary"}
    assert "without the cache" in decisions(rig, task.id)[0]


async def test_a_long_loop_that_says_little_waits_for_its_first_step_alone(rig, sim, clock):
    start(rig, clock)
    sim.respond, costs = keeps_working, []
    for deadline_s in (None, DAY_S):
        sim.reset()
        await rig.finish(await rig.submit(kind="tool", deadline_s=deadline_s, max_steps=12, budget_usd=1))
        costs.append(sim.bill_usd)
    assert [request.route for request in sim.requests[:12]] == ["batch", *["ordinary"] * 11]
    assert costs[1] < costs[0] * Decimal("1.2")


async def test_a_loop_like_those_that_said_little_does_not_wait(rig, sim, clock):
    start(rig, clock)
    sim.respond = keeps_working
    for _ in range(3):
        await rig.run(kind="tool", max_steps=8, budget_usd=1)
    await rig.finish(await rig.submit(kind="tool", deadline_s=DAY_S, max_steps=8, budget_usd=1))
    assert {request.route for request in sim.requests} == {"ordinary"}


async def test_tasks_that_have_proved_short_wait_at_every_step(rig, sim, clock):
    start(rig, clock)
    sim.respond = calls_then("Seven.", Call("stock", {"sku": "A"}))
    for _ in range(3):
        await rig.run(kind="tool")
    task = await rig.finish(
        await rig.submit(text_of_tokens(20_000), kind="tool", deadline_s=DAY_S, budget_usd=1)
    )
    assert [call.route for call in task.calls if call.role == "main"] == ["batch", "batch"]


async def test_rows_that_are_known_to_read_most_of_their_prompt_from_the_cache_go_at_once(rig, sim, clock):
    start(rig, clock, models={"small": {"traits": {"cache_min_tokens": 512}}})
    row = {"kind": "general", "batch": "b", "tier": "budget"}
    first = await rig.finish(await rig.submit(deadline_s=DAY_S, **row))
    assert [call.route for call in first.calls] == ["batch"]
    for number in range(4):
        await rig.run(f"Row {number}.", **row)
    last = await rig.run("The last row.", deadline_s=DAY_S, **row)
    assert [call.route for call in last.calls] == ["ordinary"]
    assert last.cost_usd < first.cost_usd


async def test_in_shadow_mode_it_only_says_what_it_would_do(rig, sim, clock):
    start(rig, clock, policies={"deadline": "shadow"})
    (task,) = await finish_all(rig, await park(rig, 1))
    assert [call.route for call in task.calls] == ["ordinary"]
    assert [each["applied"] for each in rig.events(task.id, "decision") if each["policy"] == "deadline"] == [
        False
    ]


@pytest.mark.parametrize(
    ("within_h", "route", "output_price"), [(4, "off_peak", "0.60"), (2, "ordinary", "1.20")]
)
async def test_a_task_waits_for_off_peak_hours_that_begin_in_time(
    rig, sim, clock, within_h, route, output_price
):
    start_packaged(rig, clock, "DEEPSEEK", "openai-chat", "tiers: {budget: [deepseek-flash]}")
    clock.set(AT_PEAK)
    sim.price = Price(input=float(output_price) / 4, output=output_price)
    (task_id,) = await park(rig, 1, within_h * HOUR_S)
    if route == "off_peak":
        assert 0 < rig.reader.task(task_id).wakes_at.timestamp() - (AT_PEAK + 3 * HOUR_S) < 60
        assert sim.requests == []
        clock.offset_s += 3 * HOUR_S + 60
    (task,) = await finish_all(rig, [task_id])
    assert [call.route for call in task.calls] == [route]


@pytest.mark.parametrize("text", ["5400", " 5400.0 ", "90m", "90 min", "1.5H", "1h30m", "1 hour 30 minutes"])
def test_a_deadline_is_read_as_people_type_it(text):
    assert parse_duration_s(text) == 5400


@pytest.mark.parametrize("text", ["", "soon", "-5", "1h30", "1,5h", "2 months", "nan", "12:30"])
def test_an_unclear_deadline_is_refused(text):
    with pytest.raises(ValueError, match="give seconds"):
        parse_duration_s(text)
