import json
import sys
from pathlib import Path

import yaml

from tuppence.config.home import Home
from tuppence.doctor.commands import examine
from tuppence.service.ports import free_port

UNRULY = str(Path(__file__).parents[1] / "mcp_servers/unruly.py")


def test_each_server_and_skill_is_reported_with_its_fix(tmp_path):
    tools = [{"name": "get", "annotations": {"readOnlyHint": True}}, {"name": "put"}]
    (tmp_path / "plan.json").write_text(json.dumps({"tools": tools}))
    server = {"command": sys.executable, "args": ["-IS", UNRULY, "plan.json"]}
    servers = {
        "absent": {"command": "no-such-server"},
        "crashing": server | {"cwd": "skills"},
        "good": server | {"autoApprove": []},
        "keyless": {"command": "x", "env": {"KEY": "${NO_SUCH_VARIABLE}"}},
        "misspelt": server | {"effects": {"ptu": "dangerous"}},
    }
    (tmp_path / "config.yaml").write_text(
        yaml.safe_dump({"server": {"port": free_port()}, "mcp_servers": servers})
    )
    for name, text in {"good": "---\ndescription: A\n---\nB", "empty": "---\ndescription: A\n---\n"}.items():
        (tmp_path / "skills" / name).mkdir(parents=True)
        (tmp_path / "skills" / name / "SKILL.md").write_text(text)

    found = [each for each in examine(Home(tmp_path)) if each.check in ("mcp", "skills")]
    assert [each.fix for each in found if each.state == "problem"] == [
        "export NO_SUCH_VARIABLE",
        "install it, or correct its command",
        f"see {tmp_path}/mcp/crashing.log",
        "use the server's own name for the tool",
        "write them below the second ---",
    ]
    assert [each.detail for each in found if each.state == "ok"] == [
        "good: 2 tools (1 read, 1 write); keys that only other clients read: autoApprove",
        "1 skill: good",
    ]
    assert "FileNotFoundError" in (tmp_path / "mcp/crashing.log").read_text()
