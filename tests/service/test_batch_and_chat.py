"""Batches, chat, the compatible endpoints and the examples, on the real service."""

import csv
import json
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from document_files import pdf, word, workbook
from harness import BIN, Service, eventually
from rig import calls_then
from served_rig import ServedRig
from tuppence.testing import Call, Price, Say, SimulatedProvider, Status, script

EXAMPLES = Path(__file__).parents[2] / "examples"
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@contextmanager
def world(folder, kind):
    shutil.copytree(EXAMPLES / "skills/skills", folder / "skills")
    with SimulatedProvider() as sim, SimulatedProvider(price=Price(0, 0)) as local:
        config, own = sim.config(), local.config(model="own", tier="local")
        config["providers"]["own"] = own["providers"]["sim"]
        config["models"]["own"] = own["models"]["own"] | {"provider": "own"}
        config["tiers"] |= own["tiers"]
        config |= {"search": {"model": None}, "budget": {"daily_usd": 50, "surge_calls": 100_000}}
        with kind(folder, config | yaml.safe_load((EXAMPLES / "logs/config.yaml").read_text())) as service:
            service.sim, service.local = sim, local
            yield service.up()


@pytest.fixture(scope="module")
def on_ray(tmp_path_factory):
    with world(tmp_path_factory.mktemp("batches"), Service) as service:
        yield service


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    with world(tmp_path_factory.mktemp("batches"), ServedRig) as service:
        yield service


@pytest.fixture
def service(request):
    world = request.getfixturevalue("on_ray" if request.node.get_closest_marker("service") else "in_process")
    world.sim.reset()
    world.sim.respond = lambda request: Say(f"About {first_line(request)}", output_tokens=200)
    return world


def first_line(request):
    """A local model is told the time first."""
    return request.user_texts[0].split("</context>\n\n")[-1].partition("\n")[0]


def command(tmp_path, prompts, *flags):
    (tmp_path / "in.csv").write_text("id,prompt\n" + "".join(f"{n:03d},{text}\n" for n, text in prompts))
    return "batch", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.jsonl"), *flags


def numbered(rows):
    return [(n, f"thing {n}") for n in range(rows)]


def results(tmp_path):
    return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]


def assert_each_was_paid_once(service, tmp_path, rows):
    assert [(row["id"], row["answer"]) for row in results(tmp_path)] == [
        (f"{n:03d}", f"About {text}") for n, text in numbered(rows)
    ]
    assert set(Counter(map(first_line, service.sim.requests)).values()) == {1}
    assert sum(Decimal(row["cost_usd"]) for row in results(tmp_path)) == service.sim.bill_usd


def test_rows_keep_their_order_and_a_mended_file_pays_only_for_what_changed(service, tmp_path):
    answer = service.sim.respond
    service.sim.respond = lambda request: Say(answer(request).text, delay_s=first_line(request) == "thing 0")
    rows = numbered(12)
    ran = service.cli(*command(tmp_path, [*rows[:5], (5, ""), *rows[6:]]))
    assert (
        ran.returncode == 1
        and "line 7: its 'prompt' is empty" in ran.stderr
        and "11 rows to run, 1 bad: about $" in ran.stderr
    )
    assert [row["status"] for row in results(tmp_path)] == ["done"] * 5 + ["bad_row"] + ["done"] * 6
    assert service.cli(*command(tmp_path, rows)).returncode == 0
    assert_each_was_paid_once(service, tmp_path, 12)
    (tmp_path / "out.jsonl").unlink()
    assert service.cli(*command(tmp_path, rows)).returncode == 0 and len(service.sim.requests) == 24


def test_rows_that_failed_are_explained_and_tried_again(service, tmp_path):
    answer = service.sim.respond
    service.sim.respond = Status(400, message="no such model")
    ran = service.cli(*(arguments := command(tmp_path, numbered(3), "--tier", "budget")))
    assert ran.returncode == 1 and "3 failed" in ran.stderr
    assert "The first failure: " in ran.stderr and "no such model" in ran.stderr
    service.sim.respond = answer
    ran = service.cli(*arguments)
    assert ran.returncode == 0 and "3 done" in ran.stderr and "failure" not in ran.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_batch_goes_on_and_pays_for_no_row_twice(service, tmp_path, how):
    answer = service.sim.respond
    service.sim.respond = lambda request: Say(answer(request).text, delay_s=0.2)
    arguments = command(tmp_path, numbered(40), "--at-once", "4")
    with subprocess.Popen([BIN / "tuppence", *arguments], env=service.env) as first:
        eventually(lambda: len(service.sim.requests) >= 12)
        first.send_signal(how)
    assert first.returncode != 0 and len(service.sim.requests) < 40
    if how == signal.SIGINT:
        assert [results(tmp_path)[at]["status"] for at in (0, 39)] == ["done", "not_run"]
    assert service.cli(*arguments).returncode == 0
    assert_each_was_paid_once(service, tmp_path, 40)


def test_a_batch_stops_at_its_budget_and_goes_on_with_more(service, tmp_path):
    arguments = command(tmp_path, numbered(60))
    ran = service.cli(*arguments, "--budget", "$0.10")
    assert ran.returncode == 3 and "its batch's budget of $0.10" in ran.stderr
    assert Decimal("0.06") < service.sim.bill_usd <= Decimal("0.10")
    assert service.cli(*arguments).returncode == 3 and service.sim.bill_usd <= Decimal("0.10")
    assert service.cli(*arguments, "--budget", "1").returncode == 0
    assert_each_was_paid_once(service, tmp_path, 60)


def test_a_batch_replaces_no_file_that_it_did_not_write(service, tmp_path):
    (tmp_path / "out.jsonl").write_text("precious")
    ran = service.cli(*command(tmp_path, numbered(1)))
    assert (ran.returncode, (tmp_path / "out.jsonl").read_text()) == (
        2,
        "precious",
    ) and "--fresh" in ran.stderr


@pytest.mark.service
def test_a_batch_runs_as_a_ray_job(service, tmp_path):
    job = ("job", "submit", "--", "tuppence", *command(tmp_path, numbered(5)))
    assert service.run(BIN / "ray", *job, env=service.status["ray_env"]).returncode == 0
    assert_each_was_paid_once(service, tmp_path, 5)


def test_chat_keeps_its_history_and_takes_a_skill_and_an_approval_inline(service):
    service.sim.respond = script("Hello.", Say(calls=[Call("wipe", {"table": "a"})]), "Wiped.", "Busy files.")
    chat = service.cli("chat", input="Hi\nEmpty table a\ny\n/budget\n/git-history What changes most?\n")
    requests = service.sim.requests
    assert chat.stdout.splitlines() == ["Hello.", "Wiped.", "Busy files."] and "wipe a" in service.effects
    assert chat.stderr.count(" so far") == 3 and "busiest.sh" in requests[-1].user_texts[-1]
    assert all(later.extends(earlier) for earlier, later in pairwise(requests))
    service.cli("chat", "--thread", chat.stderr.split()[-1], input="And now?\n")
    assert requests[-1].step == 4


@pytest.mark.service
def test_the_inbox_example_is_sorted_on_the_local_tier(service, tmp_path):
    service.local.respond = lambda request: (
        "billing" if "charged twice" in request.user_texts[0] else "question"
    )
    ran = service.run(EXAMPLES / "inbox/triage", tmp_path / "out.csv", env={"PATH": f"{BIN}:/usr/bin:/bin"})
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = [(row["id"], row["answer"], row["verified"]) for row in csv.DictReader(file)]
    assert (ran.returncode, len(rows), service.sim.requests) == (0, 6, [])
    assert rows[:2] == [("007", "question", "false"), ("008", "billing", "false")]


def test_the_logs_example_sends_a_subagent_to_each_log(service):
    def respond(request):
        if not (goal := first_line(request)).startswith("Goal: "):
            briefs = [
                Call("Task", {"goal": name, "type": "explore"}) for name in ("web.log", "db.log", "jobs.log")
            ]
            return calls_then("The archive job locked the orders table.", *briefs)(request)
        return request.tool_results[0] if request.step else Say(calls=[Call("Read", {"file_path": goal[6:]})])

    service.sim.respond = service.local.respond = respond
    task = service.cli_json(
        "run", "Why did checkout fail at 14:02?", "--profile", "logs", "--workspace", EXAMPLES / "logs/var"
    )
    assert task["status"] == "done" and [each["status"] for each in task["subagents"]] == ["done"] * 3
    assert "exclusive lock" in service.sim.requests[-1].tool_results[1]


def test_the_existing_agent_example_runs_under_a_keys_cap(service):
    service.sim.respond = calls_then("Seven are in stock.", Call("stock", {"sku": "TENT-2"}))
    key = service.cli("keys", "create", "my-agent", "--daily", "0.50").stdout.strip()
    env = {"OPENAI_BASE_URL": f"{service.status['url']}/v1", "OPENAI_API_KEY": key}
    assert (
        service.run(sys.executable, EXAMPLES / "existing_agent.py", env=env).stdout == "Seven are in stock.\n"
    )
    assert Decimal(service.cli_json("keys", "list")["keys"][0]["spent_today_usd"]) == service.sim.bill_usd


@pytest.mark.service
def test_a_caller_that_hangs_up_or_whose_server_dies_is_still_settled(service):
    service.sim.respond = Say("Some words, " * 30, gap_s=0.05)
    body = {"model": "small", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    before = Decimal(service.budget()["spent_usd"])
    with service.http.stream("POST", "/v1/chat/completions", json=body) as response:
        assert next(response.iter_lines()).startswith("data: ") and service.budget()["held_usd"] != "0.00"
    eventually(lambda: service.budget()["held_usd"] == "0.00")
    assert Decimal(service.budget()["spent_usd"]) - before == service.sim.bill_usd

    with service.http.stream("POST", "/v1/chat/completions", json=body) as response:
        next(response.iter_lines())
        service.actors()["Api"].kill()
    eventually(lambda: service.http.get("/v1/budget").is_success and service.budget()["held_usd"] == "0.00")
    assert Decimal(service.budget()["presumed_usd"]) > 0


def test_a_folder_becomes_one_table_and_only_a_mended_file_is_paid_for_again(service, tmp_path):
    def respond(request):
        total = re.search(r"Total\W+(\d+)", request.user_texts[0])[1]
        return Say(json.dumps({"total": total, "status": "=1+1", "payer": "Zoë"}))

    service.sim.respond = respond
    (folder := tmp_path / "post" / "May").mkdir(parents=True)
    files = {
        "a.pdf": pdf("Total 1", encrypt="secret"),
        "b.docx": word("Total 2"),
        "cœur.xlsx": workbook(["Total", "=1+2"]),
        "d.doc": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "~$b.docx": b"lock",
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    fields = dict.fromkeys(("total", "status", "payer"), {"type": "string"})  # noqa: RUF024
    (schema := folder / "schema.json").write_text(json.dumps({"type": "object", "properties": fields}))
    arguments = (
        "batch",
        str(folder.parent),
        "--out",
        str(out := folder / "out.csv"),
        "--schema",
        str(schema),
    )

    def table():
        with out.open(encoding="utf-8", newline="") as file:
            return [*csv.DictReader(file)]

    ran = service.cli(*arguments)
    assert ran.returncode == 1 and "a.pdf is protected by a password" in ran.stderr, ran.stderr
    rows = table()
    assert [*rows[0]][:6] == ["id", "file", "total", "answer_status", "payer", "status"]
    assert [(row["file"], row["total"], row["status"]) for row in rows] == [
        *(("May/a.pdf", "", "bad_row"), ("May/b.docx", "2", "done")),
        *(("May/cœur.xlsx", "3", "done"), ("May/d.doc", "", "bad_row")),
    ]
    assert not any(request.tools for request in service.sim.requests)
    assert "old Office format" in rows[3]["reason"] and rows[1]["answer_status"] == "'=1+1"
    (folder / "a.pdf").write_bytes(pdf("Total 1"))
    (folder / "d.doc").unlink()
    assert service.cli(*arguments, env=ASCII_LOCALE).returncode == 0
    assert [row["total"] for row in table()] == ["1", "2", "3"] and len(service.sim.requests) == 3


def test_what_is_not_ascii_is_taken_and_printed_in_an_ascii_locale(service):
    ran = service.cli("run", "Zoë’s 5 €", env=ASCII_LOCALE)
    assert ran.stdout == "About Zoë’s 5 €\n", ran.stderr
