import asyncio
import json
import textwrap
from dataclasses import replace

import psutil
import pytest

from tuppence.core.messages import ToolCall
from tuppence.tools.base import ToolContext, ToolLimits, ToolOutcome
from tuppence.tools.call import check_call, run_tool
from tuppence.tools.registry import load_tools

PRELUDE = "from tuppence.tools.python.decorator import current_call, tool\n"


class Bench:
    """Calls tools the way the loop does: check, then run."""

    def __init__(self, folder):
        self.folder = folder
        self.workspace = folder / "workspace"
        self.workspace.mkdir()
        self.context = ToolContext("task-1", "key-1", self.workspace)
        self.load()

    def load(self, *files, **limits):
        self.limits = ToolLimits(**limits)
        self.registry = load_tools(files, self.limits)
        return self.registry

    def source(self, text, name="shop.py"):
        """Write a tools file. Its own text starts on line 2."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(PRELUDE + textwrap.dedent(text).lstrip("\n"))
        return path

    def define(self, text, **limits):
        return self.load(self.source(text), **limits)

    def put(self, name, content=""):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def set(self, **fields):
        self.context = replace(self.context, **fields)

    async def call(self, name, /, **arguments):
        checked = check_call(ToolCall("call-1", name, json.dumps(arguments)), self.registry.tools)
        if isinstance(checked, str):
            return ToolOutcome(checked, "error")
        return await run_tool(*checked, self.context, self.limits.max_output_chars)

    async def ok(self, name, /, **arguments):
        outcome = await self.call(name, **arguments)
        assert outcome.status == "ok", outcome
        return outcome.content

    async def error(self, name, /, **arguments):
        outcome = await self.call(name, **arguments)
        assert outcome.status == "error", outcome
        return outcome.content

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    def processes(self):
        """The live processes, sandboxed or not, whose current folder is the workspace."""
        found = []
        for process in psutil.process_iter(["cwd", "status"]):
            if process.info["cwd"] == str(self.workspace) and process.info["status"] != psutil.STATUS_ZOMBIE:
                found.append(process)
        return found


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path.resolve())
