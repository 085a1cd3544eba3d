"""The skill example, and what tasks may do to skills and to the file of MCP servers."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tuppence.testing import Call, Say, script
from tuppence.tools.builtin.shell.sandbox import sandbox_problem

EXAMPLE = Path(__file__).parents[2] / "examples/skills"


@pytest.mark.skipif(sandbox_problem() is not None, reason="needs bubblewrap")
@pytest.mark.parametrize("place", [".", "home"])
async def test_the_example_skill_runs_its_script_in_the_sandbox(rig, sim, place):
    shutil.copytree(EXAMPLE / "skills", rig.folder / place / "skills")
    folder = (rig.folder / place / "skills/git-history").resolve()
    (repository := rig.folder / "repository").mkdir()
    setup = "git init -q && touch a.txt && git add . && git -c user.name=A -c user.email=a@example.com commit -qm A"
    subprocess.run(setup, shell=True, cwd=repository, check=True)  # noqa: ASYNC221
    commands = [f"sh {folder}/scripts/busiest.sh", f"touch {folder}/new", f"ls {rig.home.path}"]
    sim.respond = script(
        *(Say(calls=[Call("Bash", {"command": each})]) for each in commands), "a.txt. Two commands failed."
    )
    rig.start(yaml.safe_load((EXAMPLE / "config.yaml").read_text()))
    task = await rig.run("/git-history What changes most?", profile="repo", workspace=str(repository))
    busiest, touched, home = sim.requests[-1].tool_results
    assert task.status == "done" and str(folder) in str(sim.requests[0].body)
    assert busiest.split() == ["1", "a.txt"] and "Read-only" in touched and "tuppence.db" not in home


async def test_file_tools_cannot_change_a_skill_or_the_servers_file(rig, sim):
    shutil.copytree(EXAMPLE / "skills", rig.folder / "skills")
    (rig.folder / "mcp.json").write_text('{"mcpServers": {}}')
    paths = ("mcp.json", "skills/new/SKILL.md")
    sim.respond = script(Say(calls=[Call("Write", {"file_path": p, "content": "x"}) for p in paths]), "No.")
    await rig.start({"mcp_servers": "mcp.json"}).run("Write the files.", workspace=str(rig.folder))
    assert ["protected" in result for result in sim.requests[-1].tool_results] == [True, True]
