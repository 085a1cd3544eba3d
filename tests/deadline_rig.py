"""What the tests of slow routes share."""

from datetime import UTC, datetime
from unittest.mock import patch

from rig import KEY, until
from tuppence.config.resolver import load_settings
from tuppence.features.deadline import courier
from tuppence.store import parking
from tuppence.testing import Price

HOUR_S, DAY_S = 3600, 86_400
NOON = datetime(2027, 3, 10, 12, tzinfo=UTC).timestamp()
SMALL = Price(input="0.10", output="0.50", cache_read="0.01", cache_write="0.125")
APIS = ("anthropic", "openai-responses", "openai-chat")


def start(rig, clock, api="anthropic", **config):
    clock.set(NOON)
    config["budget"] = {"timezone": "UTC", **config.get("budget", {})}
    return rig.start(config, api=api, clock=clock)


def start_packaged(rig, clock, maker, api, config="budget: {timezone: UTC}"):
    """With the packaged models, prices and routes, found by the provider's usual variables."""
    clock.set(NOON)
    rig.sim.price = SMALL
    (path := rig.folder / "config.yaml").write_text(f"search: {{model: null}}\n{config}")
    env = {f"{maker}_API_KEY": KEY, f"{maker}_BASE_URL": rig.sim.base_url(api)}
    return rig.start_with(load_settings(rig.home, path, env), clock=clock)


async def park(rig, rows, deadline_s=2 * HOUR_S, **fields):
    """All are parked before the first wave goes."""
    fields = {"kind": "summarise", "tier": "budget", "deadline_s": deadline_s, **fields}
    with patch.multiple(courier, QUIET_S=1e9, GATHER_S=1e9):
        ids = [await rig.submit(f"row {number:02} is to be summarised", **fields) for number in range(rows)]
        for task_id in ids:
            await rig.wait(task_id)
    return ids


async def in_a_wave(rig):
    await until(lambda: any(wave.is_sure and not wave.outcome for wave in parking.open_waves(rig.db)))


async def finish_all(rig, ids):
    """Also checks that nothing stays held or stored, and that the ledger is the bill."""
    tasks = [await rig.finish(task_id) for task_id in ids]
    await until(lambda: not parking.has_work(rig.db))
    assert rig.budget.month.held_usd == rig.budget.held_usd == 0
    assert rig.db.execute("SELECT max(held), max(parked) FROM accounts").fetchone()[:] in (
        (0, 0),
        (None, None),
    )
    assert rig.sim.slow.files == {}
    assert sum(rig.reader.task(task_id).cost_usd for task_id in ids) == rig.sim.bill_usd
    return tasks


def billed(sim):
    """Each billed request's row and route."""
    return sorted((request.user_texts[0][:6], request.route) for request in sim.requests if request.tokens)


def each_once(rows, route="batch"):
    return [(f"row {number:02}", route) for number in range(rows)]


def decisions(rig, task_id):
    return [each["reason"] for each in rig.events(task_id, "decision") if each["policy"] == "deadline"]
