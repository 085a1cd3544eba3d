"""The real service, on real Ray, driven as a user drives it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
import yaml

from rig import KEY, SHOP_TOOLS, effects
from tuppence.config.home import Home
from tuppence.config.loader import merge
from tuppence.service.ports import free_port
from tuppence.service.processes import end_processes, is_alive
from tuppence.service.record import Record

BIN = Path(sys.executable).parent


def eventually(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


class Service:
    def __init__(self, folder, config, tools=SHOP_TOOLS, programs=BIN):
        self.programs = programs
        self.folder = folder
        self.home = Home(folder / "home")
        self.port = free_port()
        self.config = {
            "server": {
                "port": self.port,
                "dashboard_port": free_port(),
                "metrics_port": free_port(),
                "drain_s": 1,
            }
        }
        if tools:
            (folder / "shop_tools.py").write_text(textwrap.dedent(tools))
            self.config["tools"] = {"python": ["shop_tools.py"]}
        self.configure(config)
        self.env = os.environ | {
            "TUPPENCE_HOME": str(self.home.path),
            "TUPPENCE_CONFIG": str(folder / "config.yaml"),
            "SIM_KEY": KEY,
        }
        self.http = httpx2.Client(
            base_url=f"http://127.0.0.1:{self.port}",
            headers={"Authorization": f"Bearer {self.home.token()}"},
            timeout=150,
            trust_env=False,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.cli("down")
        if self.home.log.exists():
            print(self.home.log.read_text()[-5000:])

    def configure(self, config):
        self.config = merge(self.config, config)
        (self.folder / "config.yaml").write_text(yaml.safe_dump(self.config))

    def run(self, *command, env=None, **options):
        environment = self.env | (env or {})
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=280, **options
        )

    def cli(self, *arguments, **options):
        return self.run(self.programs / "tuppence", *arguments, **options)

    def cli_json(self, *arguments):
        result = self.cli(*arguments, "--json")
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def up(self, *arguments):
        self.status = self.cli_json("up", *arguments)
        return self

    def submit(self, prompt="Is TENT-2 available?", **fields):
        response = self.http.post("/v1/tasks", json={"prompt": prompt, **fields})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def wait(self, task_id):
        return self.http.get(f"/v1/tasks/{task_id}", params={"wait": 120}).json()

    def budget(self):
        return self.http.get("/v1/budget").json()

    @property
    def effects(self):
        return effects(self.folder)

    def processes(self):
        root = Record.read(self.home).process()
        return [root, *root.children(recursive=True)]

    def process(self, word):
        """The one of Ray's own processes whose program or script has this name."""
        return next(
            each
            for each in survivors(self.processes())
            if word in [Path(part).name for part in each.cmdline()[:3]]
        )

    def health(self):
        """The status of `/healthz`, or None while nothing listens."""
        with suppress(httpx2.TransportError):
            return self.http.get("/healthz").status_code
        return None

    def kill_everything(self):
        end_processes(self.processes())

    def ray_api(self, path):
        return json.loads(self.ray_text(path))

    def ray_text(self, path):
        token = Path(self.status["ray_env"]["RAY_AUTH_TOKEN_PATH"]).read_text()
        headers = {"Authorization": f"Bearer {token}"}
        response = httpx2.get(
            self.status["dashboard_url"] + path, headers=headers, trust_env=False, timeout=30
        )
        return response.raise_for_status().text

    def actors(self):
        """The living actors that Ray's dashboard shows, as processes by name."""
        rows = self.ray_api("/api/v0/actors?limit=10000")["data"]["result"]["result"]
        living = {row["name"]: row["pid"] for row in rows if row["state"] == "ALIVE" and row["name"]}
        return {name: psutil.Process(pid) for name, pid in living.items() if psutil.pid_exists(pid)}


def survivors(processes):
    return [process for process in processes if is_alive(process)]
