"""The real service as an operator watches it: Prometheus, Ray's logs and the bot."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import httpx2
import pytest
import yaml

from bot_api import TOKEN, Outside
from harness import Service, eventually
from rig import calls_then
from tuppence.service.ports import free_port
from tuppence.testing import Call, SimulatedProvider, Status, script

EXAMPLE = Path(__file__).parents[2] / "examples/monitoring"
WHISPER = os.environ.get("VOICE_CHECK_MODEL")
pytestmark = [pytest.mark.service, pytest.mark.outside]
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with SimulatedProvider() as sim, Outside() as outside:
        config = (
            sim.config()
            | outside.telegram
            | {"search": {"model": None}, "voice": {"model": WHISPER or "tiny"}}
        )
        with Service(tmp_path_factory.mktemp("watched"), config) as service:
            service.env["TELEGRAM_BOT_TOKEN"] = TOKEN
            yield sim, outside, service.up()


@needs_prometheus
def test_prometheus_finds_every_series_that_the_dashboard_and_the_rules_use(world, tmp_path):
    sim, _, service = world
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    shutil.copy(service.home.ray_token, tmp_path / "ray_token")
    target = httpx2.URL(service.status["metrics_url"]).netloc.decode()
    config = tmp_path / "prometheus.yml"
    config.write_text(config.read_text().replace("127.0.0.1:8421", target).replace("15s", "1s"))
    subprocess.run(["promtool", "check", "config", config], check=True)
    sim.respond = script(Status(503), calls_then("Seven.", Call("stock", {"sku": "A"})))
    task = service.wait(service.submit())

    address = f"127.0.0.1:{free_port()}"
    flags = [
        f"--config.file={config}",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address={address}",
    ]
    http = httpx2.Client(
        base_url=f"http://{address}", transport=httpx2.HTTPTransport(retries=8), trust_env=False
    )

    def values(query):
        reply = http.get("/api/v1/query", params={"query": query.replace("$__rate_interval", "1m")})
        return [float(row["value"][1]) for row in reply.json()["data"]["result"]] if reply.is_success else []

    with subprocess.Popen(["prometheus", *flags], stderr=subprocess.DEVNULL) as prometheus:
        try:
            spent = [pytest.approx(float(task["cost_usd"]))]
            eventually(lambda: values('ray_tuppence_budget_usd{period="day", part="spent"}') == spent)
            eventually(lambda: values("sum(ray_tuppence_spend_usd_total)") == spent)
            for panel in json.loads((EXAMPLE / "grafana.json").read_text())["panels"]:
                eventually(lambda query=panel["targets"][0]["expr"]: values(query), 20)
            assert values("ray_tuppence_retries_total") == [1] and values(
                "ray_tuppence_undelivered_messages"
            ) == [0]
        finally:
            prometheus.terminate()


@needs_prometheus
def test_each_rule_fires_when_it_should(tmp_path):
    series = {
        'ray_tuppence_budget_usd{period="day", part="cap"}': "2x59",
        'ray_tuppence_budget_usd{period="day", part="spent"}': "1x19 1.7x19 2.1x19",
        'ray_tuppence_breaker_open{target="model:a"}': "0x19 1x39",
        'ray_tuppence_tasks{state="queued"}': "100x19 101x39",
        "ray_tuppence_undelivered_messages": "0x19 1x39",
    }
    checks = [
        {
            "expr": 'count(ALERTS{alertstate="firing"}) or vector(0)',
            "eval_time": at,
            "exp_samples": [{"value": firing}],
        }
        for at, firing in (("19m", 0), ("21m", 1), ("39m", 4), ("59m", 5), ("80m", 1))
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {
        "rule_files": [str(EXAMPLE / "alerts.yml")],
        "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump(test))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)


def test_a_button_resumes_a_task_which_rays_dashboard_then_shows_in_its_loops_log(world):
    sim, outside, service = world
    outside.sent.clear()
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "a"}))
    outside.say("Wipe table a")
    outside.press(eventually(lambda: outside.sent)[0], "Approve")
    eventually(lambda: any(text.startswith("Wiped.") for text in outside.texts))
    task_id = service.http.get("/v1/tasks").json()["tasks"][0]["id"]
    actors = service.ray_api("/api/v0/actors?limit=1000")["data"]["result"]["result"]
    logs = [
        service.ray_text(f"/api/v0/logs/file?actor_id={actor['actor_id']}&suffix=err")
        for actor in actors
        if actor["name"].startswith("Loop-")
    ]
    assert service.effects == ["wipe a"] and f"task {task_id}: done after 2 steps" in "".join(logs)


@pytest.mark.skipif(not WHISPER, reason="scripts/check-voice runs it")
def test_real_speech_becomes_a_finished_task_and_a_minutes_outage_loses_no_alert(world, tmp_path):
    import av

    sim, outside, service = world
    sim.respond = script("Seven.")
    subprocess.run(
        [
            "espeak-ng",
            "-s",
            "130",
            "-v",
            "en-us",
            "-w",
            tmp_path / "a.wav",
            "What is the weather like today?",
        ],
        check=True,
    )
    with av.open(tmp_path / "a.wav") as source, av.open(tmp_path / "a.ogg", "w") as note:
        stream = note.add_stream("libopus", 48_000)
        for frame in (*source.decode(audio=0), None):
            note.mux(stream.encode(frame))
    outside.say("/new")
    outside.speak((tmp_path / "a.ogg").read_bytes())
    eventually(lambda: any(text.startswith("Seven.") for text in outside.texts), 120)
    assert "weather" in sim.requests[-1].user_texts[0].lower()

    outside.down = True
    stopped = service.wait(service.submit(budget_usd=0))
    time.sleep(60)
    assert service.cli_json("alerts")["undelivered"][0]["tries"] >= 3  # The waits double.
    outside.down = False
    eventually(lambda: not service.cli_json("alerts")["undelivered"])
    assert sum(stopped["id"] in text for text in outside.texts) == 1
