"""Reports, invoices, retention, backups and the console's guards, over the in-process service."""

import csv
import io
import json
import time
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from api_rig import http_for
from rig import Rig, calls_then, until
from tuppence.cli.main import app
from tuppence.core.errors import Conflict, InvalidRequest
from tuppence.doctor.upkeep import prices
from tuppence.ledger.reports import report
from tuppence.messaging.background import _prune
from tuppence.store.database import migrations, open_database
from tuppence.testing import Call, CutOff, Say, script
from tuppence.upkeep.backups import back_up, restore
from tuppence.upkeep.retention import Prune

FORMULA = "=HYPERLINK(1)"
ALL_TIME = (date.min, date.max)


def cli(rig, *arguments):
    env = {"TUPPENCE_HOME": str(rig.home.path), "TUPPENCE_CONFIG": str(rig.folder / "config.yaml")}
    return CliRunner().invoke(app, arguments, env=env, catch_exceptions=False).stdout


async def with_presumed(rig, sim, config=None):
    sim.respond = script(CutOff(), CutOff(), Say(calls=[Call("scholar", {"query": "a"})]), "Found.")
    task = await rig.start(
        {"profiles": {FORMULA: {}}, "policies": {"calibration": "off"}, **(config or {})}
    ).run(profile=FORMULA)
    assert rig.budget.presumed_usd > 0
    return task


async def test_every_grouping_adds_up_to_the_ledger_also_in_a_new_zone(rig, sim):
    await with_presumed(rig, sim, {"budget": {"timezone": "Pacific/Kiritimati"}})
    await rig.run()
    spent, presumed = rig.budget.spent_usd, rig.budget.presumed_usd
    await rig.stop()
    rig.start({"budget": {"timezone": "Pacific/Pago_Pago"}})
    for by in ("day", "model", "profile", "role", "key"):
        total = json.loads(cli(rig, "report", "--by", by, "--json"))["total"]
        assert (Decimal(total["cost_usd"]), Decimal(total["presumed_usd"]), total["calls"]) == (
            spent,
            presumed,
            len(sim.requests) + 1,
        )
    assert len(report(rig.db, "day", *ALL_TIME).lines) == 1
    rows = [*csv.reader(io.StringIO(cli(rig, "report", "--by", "Profile", "--csv")))]
    assert [row[0] for row in rows] == ["profile", f"'{FORMULA}", "(none)"]
    overview = (await http_for(rig).get("/v1/overview")).json()
    assert Decimal(overview["pace"]["spent_usd"][-1]) == Decimal(overview["days"][-1]["cost_usd"]) == spent
    assert (overview["done"], overview["usd_per_verified"], overview["local_share"]) == (2, None, 0)


def test_an_older_ledger_is_summed_when_it_is_upgraded(tmp_path):
    with closing(open_database(tmp_path / "db", migrations()[:10])) as db:
        db.executescript(
            "INSERT INTO tasks (id, title, kind, budget, max_steps, created_at, updated_at)"
            " VALUES ('t', '', '', 9, 1, 0, 0);"
            "INSERT INTO attempts (id, task_id, role, model, day, held_at, hold, basis, widening, output_limit,"
            " state, cost) VALUES ('a', 't', 'main', 'm', '1970-01-01', 0, 9, '', 1, 1, 'presumed', 9)"
        )
    with closing(open_database(tmp_path / "db")) as db:
        assert report(db, "model", *ALL_TIME).total.presumed_usd == Decimal("9e-9")


async def test_an_invoice_corrects_presumed_charges_and_keeps_what_they_were(rig, sim):
    task, http = await with_presumed(rig, sim), http_for(rig)
    presumed = rig.budget.presumed_usd

    def invoice(billed):
        fields = {"provider": "sim", "since": "2020-01-01", "until": "2999-01-01", "billed_usd": str(billed)}
        return http.post("/v1/invoices", json=fields)

    assert "cannot explain" in (await invoice(5)).text and rig.budget.presumed_usd == presumed
    assert (await invoice(sim.bill_usd)).json()["calls"] == 2
    whole = sim.bill_usd + Decimal("0.04")
    assert (
        rig.budget.spent_usd
        == rig.reader.task(task.id).cost_usd
        == report(rig.db, "day", *ALL_TIME).total.cost_usd
        == whole
    )
    assert rig.budget.presumed_usd == 0 and "nothing is presumed" in (await invoice(sim.bill_usd)).text
    assert rig.db.execute("SELECT sum(presumed) FROM corrections").fetchone()[0] == presumed * 10**9


async def test_retention_removes_words_and_keeps_money_and_unfinished_work(rig, sim):
    sim.respond = script(
        Say(calls=[Call("Task", {"goal": "Count pelicans"})]), "Pelicans: 7.", "Seven pelicans.", "Hi."
    )
    old = await rig.start().run("How many pelicans?", thread="old")
    stopped = await rig.run("More pelicans?", budget_usd=0)
    kept = await rig.run("Hello", thread="live")
    sim.respond = Say(calls=[Call("wipe", {"table": "a"})])
    waiting = await rig.run("Wipe a", thread="live")
    spent = rig.budget.spent_usd
    assert await rig.ledger_service.change(Prune(time.time() - 60)) == [[]]
    assert await rig.ledger_service.change(Prune(time.time() + 1)) == [[old.id, stopped.id]]
    assert "elican" not in "".join(rig.db.iterdump())
    assert (rig.budget.spent_usd, rig.reader.task(old.id).calls) == (spent, old.calls)
    assert rig.reader.task(kept.id) == kept and rig.reader.task(waiting.id) == waiting
    assert "(removed)" in cli(rig, "show", old.id)
    with pytest.raises(Conflict, match="transcript has been removed"):
        await rig.resume(stopped.id, budget_usd=1)
    sim.respond = Say("Hello.")
    assert (await rig.run(thread="old")).status == "done" and sim.requests[-1].step == 0


async def test_a_backup_of_a_live_home_restores_whole_and_repeats_no_write(rig, sim, tmp_path_factory):
    sim.respond = calls_then("Saved.", Call("Write", {"file_path": "a.txt", "content": "A"}))
    done = await rig.start().run("Keep a note")
    sim.respond = lambda _: Say(calls=[Call("refund", {"order": "A7"})], delay_s=0.5)
    running = await rig.submit("Refund A7")
    await until(lambda: len(sim.requests) == 3)
    archive, before = rig.folder / cli(rig, "backup", str(rig.folder)).strip(), rig.budget
    await until(lambda: rig.effects)
    assert archive.stat().st_mode & 0o777 == 0o600

    other = Rig(tmp_path_factory.mktemp("other"), sim)
    assert restore(archive, other.home) == 1
    other.start()
    try:
        assert other.reader.task(done.id) == done and other.home.token() == rig.home.token()
        assert (other.home.workspace(done.id) / "a.txt").read_text() == "A"
        assert other.budget.spent_usd == before.spent_usd + before.held_usd
        assert other.reader.task(running).status == "needs_human" and (await other.run()).status == "deferred"
        assert other.effects == []
    finally:
        await other.stop()


async def test_a_backup_overwrites_nothing_and_a_broken_one_restores_nothing(rig, sim, tmp_path_factory):
    await rig.start().run()
    back_up(rig.home, archive := rig.folder / "b.tar.gz")
    for again in (lambda: back_up(rig.home, archive), lambda: restore(archive, rig.home)):
        with pytest.raises(InvalidRequest, match="exists"):
            again()
    archive.write_bytes(archive.read_bytes()[:-300])
    home = Rig(tmp_path_factory.mktemp("other"), sim).home
    with pytest.raises(InvalidRequest, match="not a whole backup"):
        restore(archive, home)
    assert [*home.path.iterdir()] == []


def test_the_doctor_names_old_prices_and_retired_models(rig):
    models = {name: {"provider": "anthropic"} for name in ("claude-opus-4-5", "claude-sonnet-4-0")}
    rig.env["ANTHROPIC_API_KEY"] = "not-a-real-key"
    rig.start({"models": models, "tiers": {"budget": [*models]}})
    today = date(2026, 12, 26)
    assert [each.state for each in prices(rig.settings, today)] == ["ok", "note", "problem"]
    assert [each.state for each in prices(rig.settings, today + timedelta(days=3650))] == [
        "note",
        "problem",
        "problem",
    ]


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/console/", {}, 200),
        ("/console/", {"Host": "rebound.example"}, 403),
        ("/v1/budget", {"Host": "rebound.example:8420"}, 403),
        ("/v1/budget", {"Host": "Box.Example:8420", "Origin": "https://box.example"}, 200),
        ("/v1/budget", {"Origin": "http://127.0.0.1"}, 200),
        ("/v1/budget", {"Origin": "http://127.0.0.1:9000"}, 403),
        ("/v1/budget", {"Origin": "null"}, 403),
        ("/v1/budget", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("/v1/overview", {"Authorization": ""}, 401),
        ("/console/..%2Fapi.py", {}, 404),
    ],
)
async def test_foreign_hosts_and_other_sites_are_refused(rig, path, headers, status):
    http = http_for(rig.start({"server": {"allowed_hosts": "box.example"}}))
    assert (await http.get(path, headers=headers)).status_code == status


async def test_a_session_comes_only_from_a_ticket_and_is_less_than_the_token(rig):
    http = http_for(rig.start())
    ticket = (await http.post("/v1/console/tickets")).json()
    session = (await http.post("/v1/console/sessions", json=ticket)).json()["secret"]

    async def status(secret, path="/v1/overview"):
        return (await http.get(path, headers={"Authorization": f"Bearer {secret}"})).status_code

    assert [await status(session), await status(session, "/v1/keys")] == [200, 200]
    for path in ("/v1/keys", "/v1/keys/exec", "/v1/keys%0A", "/v1/console/tickets", "/v1/service/restart"):
        assert (await http.post(path, headers={"Authorization": f"Bearer {session}"})).status_code == 403
    assert [await status(ticket["secret"]), await status(session.replace("session.", "session.9"))] == [
        401,
        401,
    ]
    assert (await http.post("/v1/console/sessions", json={"secret": session})).status_code == 401


async def test_retention_leaves_nothing_of_a_workspace(rig, sim):
    sim.respond = calls_then("Seven.", Call("stock", {"sku": "A"}))
    folder = rig.home.workspace((await rig.start().run(files=[{"name": "a.txt", "content": "A"}])).id)
    assert len([*folder.parent.iterdir()]) == 2
    await _prune(rig.settings, rig.ledger_service, days=-1)
    assert not any(folder.parent.iterdir())
