"""The manual's three walk-throughs, typed as they are written, on the real service."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml
from openpyxl import load_workbook

from harness import BIN, Service, eventually
from rig import KEY
from tuppence.testing import Call, Price, Say, SimulatedProvider

pytestmark = pytest.mark.service

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"(?ms)(?:Save this as `(\S+)`:\n\n)?^```\w+\n(.*?)^```")
CLAUDE = """
import anthropic

try:
    reply = anthropic.Anthropic().messages.create(
        model="claude-haiku-5-5", max_tokens=1000, messages=[{"role": "user", "content": "Say hello"}]
    )
    print(reply.content[0].text)
except anthropic.APIStatusError as error:
    raise SystemExit(error.message)
"""


def model(request):
    """Does what each walk-through's prompts ask, from what it is sent."""
    asked, results = " ".join(request.user_texts), request.tool_results
    if invoice := re.search(r"Invoice from ([\w ]+), (\d+) (\w+) 2026\. Total due: (\d+\.\d+)", asked):
        supplier, day, month, total = invoice.groups()
        date = f"2026-{11 if month == 'November' else 12}-{day:0>2}"
        return json.dumps({"supplier": supplier, "date": date, "total": float(total)})
    if "Say hello" in asked:
        return "Hello."
    if "Refund order 1042" in asked:
        return results[0] if results else Say(calls=[Call("refund", {"order_id": 1042})])
    if not results:
        return Say(calls=[Call("stock", {})])
    if "new order" in asked and len(results) == 1:
        return Say(calls=[Call("Ask", {"question": "What shall I offer?"})])
    return f"I found this: {results[-1]}"


class Reader:
    """Follows a page in one terminal: saves its files, and types its commands a block at a time."""

    def __init__(self, service, page):
        self.service = service
        self.blocks = BLOCK.findall((DOCS / page).read_text())
        self.folder = service.folder / Path(page).stem
        self.folder.mkdir()
        self.exports = service.folder / f"{page}.exports"
        self.exports.touch()

    def type_next(self, task_id="ID", code=0):
        name, text = self.blocks.pop(0)
        if name:
            # The only change: ports that are free.
            ports = yaml.safe_dump(self.service.config) if name == "config.yaml" else ""
            (self.folder / name).write_text(text + ports)
            return self.type_next(task_id, code)
        text = re.sub(r"\bID\b", task_id, text).replace(":8420", f":{self.service.port}")
        script = f". '{self.exports}'\n{text}export -p > '{self.exports}'"
        result = self.service.run("sh", "-ec", script, cwd=self.folder, input="")
        assert result.returncode == code, result.stdout + result.stderr
        return result.stdout + result.stderr


@pytest.fixture(scope="module")
def provider():
    with SimulatedProvider(model, price=Price(input="0.1", output="0.5")) as sim:
        yield sim


@pytest.fixture(scope="module")
def service(tmp_path_factory, provider):
    """Whichever walk-through comes first starts it."""
    folder = tmp_path_factory.mktemp("manual")
    (claude := folder / "claude").write_text(f"#!{sys.executable}{CLAUDE}")
    claude.chmod(0o755)
    with Service(folder, {}, tools=None) as service:
        Path(service.env.pop("TUPPENCE_CONFIG")).rename(service.home.path / "config.yaml")
        service.env |= {
            "PATH": os.pathsep.join([str(folder), str(BIN), os.environ["PATH"]]),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": provider.base_url("anthropic"),
            "no_proxy": "127.0.0.1",
        }
        yield service


def task_in(service, output):
    """The task whose id a command printed, once it rests."""
    tasks = eventually(lambda: service.http.get("/v1/tasks").json()["tasks"])
    (task_id,) = (task["id"] for task in tasks if task["id"] in output)
    return service.wait(task_id)


def test_a_shop_runs_itself(service):
    reader = Reader(service, "shop.md")
    digest = task_in(service, started := reader.type_next())
    assert "A month" in started and digest["status"] == "done" and "TENT-2" in digest["answer"]

    order = task_in(service, reader.type_next())
    assert (order["status"], order["question"]["type"]) == ("waiting", "ask")
    assert "What shall I offer?" in reader.type_next(order["id"])
    order = service.wait(order["id"])
    assert order["status"] == "done" and "Offer a refund." in order["answer"]

    refund, refunds = task_in(service, reader.type_next()), reader.folder / "refunds.txt"
    assert (refund["status"], refund["question"]["type"], refunds.exists()) == ("waiting", "approval", False)
    reader.type_next(refund["id"])
    assert (service.wait(refund["id"])["status"], refunds.read_text()) == ("done", "1042\n")
    assert reader.blocks == []

    service.cli("down")
    assert f"last ran with {reader.folder / 'config.yaml'}" in service.cli("up").stderr
    again = service.run("sh", "-ec", ". ./shop.env && tuppence up && tuppence schedules", cwd=reader.folder)
    assert "digest" in again.stdout and "warning" not in again.stderr


def test_a_coding_agent_is_capped(service, provider):
    reader = Reader(service, "coding-agent.md")
    assert re.search(r"Hello\.\n.*Cost: \$0\.\d+ for 1 call", reader.type_next(), re.DOTALL)
    assert re.search(r"exec .*\$1\.00.*\$2\.00", reader.type_next(), re.DOTALL)
    sent = len(provider.requests)
    refusal = reader.type_next(code=1)
    assert "$0.0001 a day" in refusal and "resets" in refusal and len(provider.requests) == sent
    assert reader.blocks == []


def test_a_folder_becomes_a_table(service, provider):
    reader = Reader(service, "documents.md")

    def table():
        header, *rows = load_workbook(reader.folder / "invoices.xlsx").active.values
        columns = [header.index(name) for name in ("supplier", "total", "status")]
        return sorted(tuple(row[column] for column in columns) for row in rows)

    reader.type_next()
    reader.type_next()
    assert table() == [("Ridgeline", 412.5, "done"), ("Stoveworks", 96, "done")]
    sent = len(provider.requests)
    reader.type_next()
    assert table()[0] == ("Pegs Ltd", 18.2, "done") and len(table()) == 3
    assert len(provider.requests) == sent + 1 and reader.blocks == []
