"""One running service, reached by HTTP, the CLI, the Python client and `ray job submit`."""

import json
import os
import pty
import signal
import subprocess
from contextlib import contextmanager
from decimal import Decimal

import httpx2
import psutil
import pytest

from harness import BIN, Service, eventually, survivors
from rig import KEY, QUICK, calls_then, keeps_working
from tuppence import AsyncClient, Client, TuppenceError
from tuppence.testing import Call, Hang, Say, SimulatedProvider

pytestmark = pytest.mark.service


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with SimulatedProvider() as sim:
        config = sim.config(api="anthropic") | QUICK | {"profiles": {"shop": {"tools": ["stock", "wipe"]}}}
        with Service(tmp_path_factory.mktemp("service"), config) as service:
            yield service.up(), sim


@pytest.fixture
def service(running):
    return running[0]


@pytest.fixture(autouse=True)
def sim(running):
    running[1].reset()
    running[1].respond = calls_then("Seven are in stock.", Call("stock", {"sku": "TENT-2"}))
    return running[1]


def read_events(service, task_id, query="", **headers):
    with service.http.stream("GET", f"/v1/tasks/{task_id}/events{query}", headers=headers) as response:
        return [event for event in httpx2.EventSource(response) if event.data]


@pytest.mark.core
def test_a_task_over_http(service, sim):
    before = Decimal(service.budget()["spent_usd"])
    task = service.wait(service.submit(profile="shop"))
    assert (
        task.items()
        >= {"status": "done", "answer": "Seven are in stock.", "verified": False, "steps": 2}.items()
    )
    promised = {"role", "model", "usage", "cost_usd", "presumed"}
    assert set(task["calls"][0]) == promised | {"task_id", "cache_hit_rate", "cache_miss", "route"}
    assert set(task["calls"][0]["usage"]) == {"input", "cache_write", "cache_read", "output"}
    assert Decimal(task["cost_usd"]) == sim.bill_usd == Decimal(service.budget()["spent_usd"]) - before
    assert (service.budget()["cap_usd"], service.budget()["month"]["cap_usd"]) == ("2.00", "62.00")


def test_the_journal_streams_and_resumes(service):
    task_id = service.submit()
    events = read_events(service, task_id)
    assert [int(event.id) for event in events] == list(range(1, len(events) + 1))
    assert (events[0].event, json.loads(events[-1].data)["status"]) == ("submitted", "done")
    assert read_events(service, task_id, **{"Last-Event-ID": "4"}) == events[4:]


def test_live_events_carry_the_text_as_it_arrives(service, sim):
    sim.respond = Say("One two three four five six seven eight nine ten.", delay_s=1, gap_s=0.1)
    events = read_events(service, service.submit(), "?live=true")
    text = "".join(json.loads(event.data)["text"] for event in events if event.event == "delta")
    assert text and sim.respond.text.startswith(text)


def test_the_console_is_served_and_lists_no_replica_without_a_local_tier(service):
    assert "Tuppence" in service.http.get("/console/").text
    assert service.http.get("/v1/health").json()["replicas"] == []


def test_an_idempotency_key_makes_one_task(service):
    def post(prompt):
        return service.http.post("/v1/tasks", json={"prompt": prompt}, headers={"Idempotency-Key": "k1"})

    assert post("hello").json()["id"] == post("hello").json()["id"]
    assert post("another").status_code == 409


def test_pages_cover_every_task_once(service):
    made = [service.wait(service.submit())["id"] for _ in range(3)]
    first = service.http.get("/v1/tasks", params={"limit": 2}).json()
    second = service.http.get("/v1/tasks", params={"limit": 1, "cursor": first["next"]}).json()
    assert [task["id"] for task in first["tasks"] + second["tasks"]] == made[::-1]


def test_every_route_that_carries_data_needs_the_token(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    assert {"/v1/tasks", "/v1/budget", "/v1/tasks/{task_id}/events"} <= set(paths)
    for path, methods in paths.items():
        for method in methods:
            body = {"secret": "wrong"} if path == "/v1/console/sessions" else None
            response = service.http.request(
                method, path, json=body, headers={"Authorization": "Bearer wrong"}
            )
            assert response.status_code == (200 if path == "/healthz" else 401), path


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"prompt": " \n"}, 422, "prompt: is empty"),
        ({"prompt": "x", "budget_usd": "-1"}, 422, "budget_usd: should be greater than or equal to 0"),
        ({"prompt": "x", "budget_usd": "NaN"}, 422, "budget_usd"),
        ({"prompt": "x", "profile": "shpo"}, 422, "did you mean 'shop'"),
        ({"prompt": "x", "kind": "summarize"}, 422, "did you mean 'summarise'"),
        ({"prompt": "x", "colour": "red"}, 422, "colour: unknown field"),
        ({"prompt": "x\ud800"}, 422, "prompt"),
        ({"prompt": "x", "files": [{"name": "../a", "content": ""}]}, 422, "plain file name"),
        ({"prompt": "x", "files": [{"name": "a", "content": "\0"}]}, 422, "is binary"),
        ({"prompt": "x", "workspace": "relative"}, 422, "absolute path"),
        ({"prompt": "x" * 2_000_001}, 413, "2,000,000 bytes"),
        ("{", 422, "JSON"),
        ("[" * 100_000, 422, "nest"),
    ],
    ids=lambda value: str(value)[:40].encode("ascii", "replace").decode(),
)
def test_bad_input_gets_its_cause_and_stores_nothing(service, body, status, cause):
    before = service.http.get("/v1/tasks").json()["tasks"]
    content = body if isinstance(body, str) else json.dumps(body)
    response = service.http.post("/v1/tasks", content=content, headers={"Content-Type": "application/json"})
    assert response.status_code == status and cause in response.json()["error"]["message"]
    assert len(service.http.get("/v1/tasks").json()["tasks"]) == len(before)


def test_a_large_body_of_unstated_length_is_refused(service):
    response = service.http.post("/v1/tasks", content=(b" " * 100_000 for _ in range(21)))
    assert response.json()["error"]["type"] == "too_large"


@contextmanager
def memory_capped(processes, room):
    """Past its present size and `room`, a process is refused memory by the kernel."""
    limits = {process: process.rlimit(psutil.RLIMIT_DATA) for process in processes}
    for process, (_, hard) in limits.items():
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + room, hard))
    try:
        yield
    finally:
        for process in survivors(processes):
            process.rlimit(psutil.RLIMIT_DATA, limits[process])


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_DATA"), reason="another process's limits cannot be set here")
@pytest.mark.parametrize("path", ["/v1/tasks", "/v1/chat/completions"])
def test_huge_and_deep_bodies_are_refused_under_a_cap_on_memory(service, path):
    def front():
        return {service.actors()["Api"]}

    def post(content, **headers):
        headers |= {"Content-Type": "application/json"}
        return service.http.post(path, content=content, headers=headers).status_code

    def gigabyte():
        return (b" " * 2**20 for _ in range(1024))

    before = front()
    with memory_capped(before, room=400 * 2**20):
        assert post(gigabyte(), **{"Content-Length": str(2**30)}) == 413
        assert post(gigabyte()) == 413
        assert post(b"[" * 400_000) == 422
        assert post(b"[" + b"{}," * 600_000 + b"{}]") == 413
        assert service.wait(service.submit())["status"] == "done"
    assert front() == before


@pytest.mark.parametrize("route", ["GET ", "GET /events", "POST /cancel", "POST /resume", "POST /approve"])
def test_an_unknown_task_is_404(service, route):
    method, path = route.split(" ")
    assert service.http.request(method, f"/v1/tasks/nothing{path}").json()["error"]["type"] == "not_found"


@pytest.mark.core
def test_run_puts_the_answer_on_stdout_and_the_rest_on_stderr(service, sim):
    result = service.cli("run", "-", "--profile", "shop", input="Is TENT-2 available?")
    assert (result.returncode, result.stdout) == (0, "Seven are in stock.\n")
    assert "stock {" in result.stderr and "small · 2 steps · $0.00" in result.stderr
    task_id = service.cli_json("tasks")["tasks"][0]["id"]
    assert "routed to small" in service.cli("show", task_id).stdout


def test_exit_codes_and_the_commands_that_take_a_task_on(service, sim):
    assert service.cli("run", "Anything?", "--budget", "0").returncode == 3

    sim.respond = keeps_working
    stopped = service.cli("run", "Anything?", "--max-steps", "1", "--json")
    assert stopped.returncode == 1
    sim.respond = "Enough."
    assert service.cli("resume", json.loads(stopped.stdout)["id"], "--max-steps", "2").stdout == "Enough.\n"

    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "logs"}))
    waiting = service.cli("run", "Clear the logs", "--json")
    assert (waiting.returncode, service.effects) == (4, [])
    assert service.cli("approve", json.loads(waiting.stdout)["id"]).stdout == "Wiped.\n"
    assert service.effects == ["wipe logs"]


def test_run_asks_for_an_approval_at_a_terminal(service, sim):
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "carts"}))
    keyboard, terminal = pty.openpty()
    command = [BIN / "tuppence", "run", "Clear the carts"]
    options = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=service.env | {"TERM": "xterm"}, **options) as cli:
        screen = b""
        while b"Allow it?" not in screen:
            screen += os.read(keyboard, 4096)
        assert b'wipe {"table": "carts"}' in screen and "wipe carts" not in service.effects
        os.write(keyboard, b"y\n")
        assert cli.communicate(timeout=60)[0] == b"Wiped.\n" and "wipe carts" in service.effects
    os.close(keyboard)
    os.close(terminal)


def test_a_runaway_stops_within_six_paid_calls(service, sim):
    sim.respond = lambda request: Say(calls=[Call("stock", {"sku": "A"})]) if request.tools else Say("Seven.")
    task = service.wait(service.submit(max_steps=100))
    assert (task["status"], task["answer"], len(sim.requests)) == ("stopped", "Seven.", 6)


def test_overrides_from_the_command_line(service, sim):
    assert "did you mean 'stock'" in service.cli("override", "--disable-tool", "stok").stderr
    assert service.cli_json("override", "--pause", "--disable-tool", "stock")["overrides"]["paused"]
    held = service.cli("run", "Any tents?")
    assert held.returncode == 1 and "--unpause" in held.stderr and sim.requests == []
    assert "Disabled tools" in service.cli("status").stdout
    assert "No override" in service.cli("override", "--unpause", "--enable-tool", "stock", "--reset").stdout
    eventually(lambda: service.http.get("/v1/tasks").json()["tasks"][0]["status"] == "done")


def test_checks_and_a_schema_from_the_command_line(service, sim):
    (schema := service.folder / "schema.json").write_text('\ufeff{"required": ["units"]}')
    sim.respond = '{"units": 7}'
    task = json.loads(
        service.cli("run", "How many?", "--schema", schema, "--check", "max_chars=20", "--json").stdout
    )
    assert (task["answer"], task["checked"][0]["passed"]) == ('{"units": 7}', True)


def test_ctrl_c_cancels_the_task(service, sim):
    sim.respond = lambda request: Hang() if request.step else keeps_working(request)
    command = [BIN / "tuppence", "run", "Anything?", "--json"]
    with subprocess.Popen(command, env=service.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as cli:
        assert b"step 1" in cli.stderr.readline()
        cli.send_signal(signal.SIGINT)
        assert json.loads(cli.communicate(timeout=60)[0])["status"] == "cancelled"


def test_a_busy_service_names_how_it_differs_from_the_terminal(service, sim):
    sim.respond = Hang()
    task_id = service.submit()
    result = service.cli("run", "Anything?", env={"SIM_KEY": "another-key-0123"})
    assert result.returncode == 2 and "$SIM_KEY" in result.stderr and "another-key" not in result.stderr
    assert service.cli_json("cancel", task_id)["status"] == "cancelled"


async def test_the_python_clients(service):
    with Client(home=service.home.path) as client:
        task = client.run("Is TENT-2 in stock?", profile="shop")
        assert task.answer == "Seven are in stock." and task.cost_usd > 0
        with pytest.raises(TuppenceError, match="nothing to resume"):
            client.resume(task.id)
    async with AsyncClient(service.status["url"], service.home.token()) as client:
        task = await client.submit("Is TENT-2 in stock?")
        assert [event.type async for event in client.events(task.id)][-1] == "ended"
        assert (await client.wait(task.id)).status == "done" and (await client.budget()).spent_usd > 0


@pytest.mark.parametrize(("flags", "code"), [((), 0), (("--budget", "0"), 3)])
def test_a_ray_job_runs_a_task_and_ends_with_its_exit_code(service, sim, flags, code):
    before, name = Decimal(service.budget()["spent_usd"]), f"job-{code}"
    submit = (BIN / "ray", "job", "submit", "--submission-id", name, "--", "tuppence", "run", "Any tents?")
    result = service.run(*submit, *flags, env=service.status["ray_env"])
    assert service.ray_api(f"/api/jobs/{name}")["driver_exit_code"] == code, result.stdout
    assert (result.returncode == 0) == (code == 0) == ("Seven are in stock." in result.stdout)
    assert Decimal(service.budget()["spent_usd"]) - before == sim.bill_usd


@pytest.mark.core
def test_rays_dashboard_shows_the_actors_by_name_to_whoever_has_its_token(service):
    assert {"Ledger", "Supervisor", "Router", "Breakers", "RetrySemaphore", "Loop-1", "Loop-2"} <= set(
        service.actors()
    )
    assert httpx2.get(service.status["dashboard_url"] + "/api/jobs/", trust_env=False).status_code == 401


@pytest.mark.parametrize("victim", ["Ledger", "Supervisor", "Router", "Loop"])
def test_tasks_finish_though_an_actor_is_killed_under_them(service, sim, victim):
    sim.respond = lambda request: (
        Say("Done.") if request.step == 3 else Say(calls=keeps_working(request).calls, delay_s=0.3)
    )
    before = Decimal(service.budget()["spent_usd"])
    victims = [process for name, process in service.actors().items() if name.startswith(victim)]
    ids = [service.submit() for _ in range(4)]
    eventually(lambda: len(sim.requests) > 4)
    for process in victims:
        process.kill()
    ids.append(service.submit())
    assert [(task["status"], task["steps"]) for task in map(service.wait, ids)] == [("done", 4)] * 5
    spent = Decimal(service.budget()["spent_usd"]) - before
    assert sim.bill_usd <= spent if victim == "Loop" else sim.bill_usd == spent


def test_no_key_is_written_anywhere_in_the_home(service):
    service.wait(service.submit())
    files = [path for path in service.home.path.rglob("*") if path.is_file()]
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []
    assert (service.home.path / "token").stat().st_mode & 0o777 == 0o600
