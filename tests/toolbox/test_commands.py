import json
import sys
from decimal import Decimal
from pathlib import Path

from rig import calls_then
from served_rig import ServedRig
from tuppence.testing import Call

SERVER = Path(__file__).parents[1] / "mcp_servers" / "unruly.py"


def test_hundreds_of_tools_are_listed_searched_and_linted(tmp_path, sim):
    described = {f"meter_{at}": f"Read meter number {at}." for at in range(300)}
    described["invoices.send"] = "Post a bill to a customer. Returns its number. Not for quotes."
    tools = [
        {"name": name, "description": text, "inputSchema": {"type": "object"}}
        for name, text in described.items()
    ]
    (tmp_path / "plan.json").write_text(json.dumps({"tools": tools}))
    config = sim.config() | {
        "search": {"model": None},
        "mcp_servers": {
            "books": {"command": sys.executable, "args": [str(SERVER), str(tmp_path / "plan.json")]}
        },
        "profiles": {"shop": {"tools": ["stock", "refund"]}},
    }
    with ServedRig(tmp_path, config) as service:
        listed = {tool["name"]: tool for tool in service.cli_json("tools")["tools"]}
        assert sum(tool["server"] == "books" for tool in listed.values()) == 301
        assert listed["Read"]["resident"] and not listed["mcp__books__meter_299"]["resident"]
        table = service.cli("tools", "--profile", "shop", "list").stdout
        assert [line.split() for line in table.splitlines()[1:]] == [
            ["Ask", "read", "resident", "built-in"],
            ["refund", "write", "resident", "python"],
            ["stock", "read", "resident", "python"],
        ]

        found = service.http.post("/v1/tools/search", json={"query": "bill a customer", "limit": 3}).json()[
            "tools"
        ]
        assert (len(found), found[0]["server"], found[0]["own_name"]) == (3, "books", "invoices.send")
        assert found[0]["name"] in service.cli("tools", "search", "invoices.send").stdout.splitlines()[1]
        for wrong in ({"query": " "}, {"query": "a", "limit": 0}, {"query": "a", "profile": "nobody"}):
            assert service.http.post("/v1/tools/search", json=wrong).status_code == 422

        assert service.cli("tools", "lint", "invoices.*").returncode == 0
        linted = service.cli("tools", "lint", "stock", "--json")
        assert linted.returncode == 1
        assert [finding["rule"] for finding in json.loads(linted.stdout)["findings"]] == [
            "returns",
            "when_not",
        ]


def test_a_servers_tool_has_a_price_and_happens_once_and_a_misspelt_option_is_told(tmp_path, sim):
    schema = {"type": "object", "properties": {"order": {"type": "string"}}}
    (plan := tmp_path / "plan.json").write_text(
        json.dumps({"tools": [{"name": "pay", "inputSchema": schema}]})
    )
    options = {"mcp__bank__pay": {"cost_usd": 0.25, "once_per": ["order"]}, "mcp__bank__pey": {"cost_usd": 1}}
    config = sim.config() | {
        "search": {"model": None},
        "mcp_servers": {"bank": {"command": sys.executable, "args": [str(SERVER), str(plan)]}},
        "tools": {"options": options},
    }
    sim.respond = calls_then("That is all.", Call("mcp__bank__pay", {"order": "7"}))
    with ServedRig(tmp_path, config) as service:
        for _ in range(2):
            assert service.cli_json("run", "Settle order 7", "--budget", "1")["status"] == "done"
        assert len(plan.with_suffix(".calls").read_text().splitlines()) == 1
        assert Decimal(service.budget()["spent_usd"]) == sim.bill_usd + Decimal("0.25")
        assert "no tool matches 'mcp__bank__pey'" in service.cli_json("tools")["problems"][0]
