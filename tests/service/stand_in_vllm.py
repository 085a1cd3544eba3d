"""What a replica runs in place of vLLM. Like vLLM, it has a grandchild process that SIGTERM does not end."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import psutil
import ray

ANSWER = "Tents are in stock."


class StandInServer:
    def __init__(self, sizing):
        self._folder = Path(sizing.config.engine_args["folder"])
        context = ray.get_runtime_context()
        self._node = context.get_node_id()
        # What a child process is left to find its cluster and its card by.
        assert os.environ["RAY_ADDRESS"] == context.gcs_address
        assert sizing.config.device == "cpu" or os.environ["CUDA_VISIBLE_DEVICES"].isdecimal()

    async def start(self):
        script = "trap '' TERM; sleep 600 & echo $!; wait"
        core = await asyncio.create_subprocess_exec("sh", "-c", script, stdout=subprocess.PIPE)
        self._note("started", replica=os.getpid(), engine=[core.pid, int(await core.stdout.readline())])
        await self._while_there("loading")
        if (self._folder / "broken").exists():
            raise RuntimeError("CUDA out of memory")

    async def check_health(self):
        pass

    async def chat(self, body):
        self._note("asked", replica=os.getpid())
        yield {"choices": [{"delta": {"content": ANSWER[:5]}}]}
        await self._while_there("writing")
        yield {"choices": [{"delta": {"content": ANSWER[5:]}, "finish_reason": "stop"}]}
        yield {"choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 5}}

    async def _while_there(self, name):
        while (self._folder / name).exists():  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    def _note(self, what, **facts):
        with (self._folder / f"{what}.jsonl").open("a") as log:
            log.write(json.dumps({"node": self._node, **facts}) + "\n")


def notes(folder, what):
    log = folder / f"{what}.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def engine_processes(folder, node=None):
    """Each replica that is still there, followed by its child and its grandchild."""
    started = [note for note in notes(folder, "started") if node in (None, note["node"])]
    pids = (pid for note in started for pid in (note["replica"], *note["engine"]))
    return [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
