"""`tuppence exec`, with small programs as its children. scripts/check-clients runs it with the real agents."""

import json
import signal
import subprocess
import sys
import tomllib
from decimal import Decimal

import pytest

from api_rig import http_for
from harness import BIN
from rig import KEY
from served_rig import ServedRig
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError, InvalidRequest
from tuppence.proxy.exec.clients import Target, prepare
from tuppence.proxy.exec.environment import inherited
from tuppence.testing import Say, Tokens

URL = "http://127.0.0.1:8420"
CALLER = """
import json, os, sys, urllib.request as web
print(json.dumps({"env": dict(os.environ), "arguments": sys.argv[1:]}))
body = json.dumps({"model": "small", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1000})
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
call = web.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), headers)
try:
    web.build_opener(web.ProxyHandler({})).open(call)
except web.HTTPError as error:
    sys.exit(error.code - 360)
"""
PATIENT = """
import signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print("ready", flush=True)
signal.pause()
"""


def settings_with(*makers):
    return load_settings(Home.default(), None, {f"{maker}_API_KEY": f"key-of-{maker}" for maker in makers})


def prepared(command, *makers, model=None, env=None):
    return prepare(command.split(), Target(URL, settings_with(*makers), model, env or {}))


def codex_options(command):
    return tomllib.loads("\n".join(word for word in command if "=" in word))


def test_the_cap_spans_runs_and_the_child_gets_no_secret_of_the_services(tmp_path, sim):
    sim.respond = Say("Hi.", tokens=Tokens(input=0, output=1000))
    with ServedRig(tmp_path, sim.config(), tools=None) as service:
        shell = {"TUPPENCE_TOKEN": service.home.token(), "COPY": f"Bearer {KEY}", "EDITOR": "ed"}
        child = (sys.executable, "-c", CALLER, "--daily", "--help")
        first = service.cli("exec", "--daily", "$0.018", "--", *child, env=shell)
        second = service.cli("exec", *child)
        assert "Cost: $0.015 for 1 call. The key exec has spent $0.015 of $0.018 today." in first.stderr
        assert (first.returncode, second.returncode, sim.bill_usd) == (0, 42, Decimal("0.015"))
        seen = json.loads(first.stdout)
        assert (seen["env"]["EDITOR"], seen["arguments"]) == ("ed", ["--daily", "--help"])
        assert KEY not in first.stdout and service.home.token() not in first.stdout

        command = [BIN / "tuppence", "exec", sys.executable, "-c", PATIENT]
        with subprocess.Popen(
            command, env=service.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as running:
            running.stdout.readline()
            running.send_signal(signal.SIGINT)
            running.terminate()
            assert b"Cost: $0 for 0 calls" in running.stderr.read() and running.wait() == 7


async def test_the_key_keeps_its_secret_takes_a_new_cap_and_can_do_nothing_else(rig):
    http = http_for(rig.start())
    first, same, raised = [
        (await http.post("/v1/keys/exec", json={"name": "exec"} | cap)).json()
        for cap in ({"daily_usd": 1}, {}, {"daily_usd": 3})
    ]
    assert first == same and raised == first | {"daily_usd": "3.00", "monthly_usd": "93.00"}
    for path, body in (("/v1/tasks", {"prompt": "Refund it."}), ("/v1/keys/exec", {"name": "exec"})):
        response = await http.post(path, json=body, headers={"Authorization": f"Bearer {first['secret']}"})
        assert response.status_code == 403
    await http.post("/v1/keys/exec/revoke")
    assert (await http.post("/v1/keys/exec", json={"name": "exec"})).json()["secret"] != first["secret"]
    await http.post("/v1/keys", json={"name": "shop", "daily_usd": 1})
    assert (await http.post("/v1/keys/exec", json={"name": "Shop"})).status_code == 409


def test_any_providers_key_is_withheld_and_only_anothers_can_be_kept():
    names = (
        "OPENAI_API_KEY",
        "GROQ_API_KEY",
        "BRAVE_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_USE_BEDROCK",
    )
    shell, settings = (
        {name: f"value-of-{name}" for name in (*names, "RAY_AUTH_TOKEN", "PATH")},
        settings_with(),
    )
    assert inherited(shell, settings, ["BRAVE_API_KEY"]).keys() == {"BRAVE_API_KEY", "PATH"}
    with pytest.raises(InvalidRequest, match="OPENAI_API_KEY holds one of the service's own secrets"):
        inherited(shell, settings, ["OPENAI_API_KEY"])


@pytest.mark.parametrize("start", ["codex", "/opt/bin/codex", "npx -y @openai/codex@latest", "env A=1 codex"])
def test_codex_is_given_its_provider_before_its_own_arguments(start):
    command, _ = prepared(f"{start} exec codex", "OPENAI")
    options = codex_options(command)
    assert command[: len(start.split())] == start.split() and command[-2:] == ["exec", "codex"]
    assert options["model_providers"][options["model_provider"]]["base_url"] == f"{URL}/v1"
    assert prepared("grep codex", "OPENAI")[0] == ["grep", "codex"]


def test_the_users_own_choice_of_model_stands_unless_another_is_asked_for(tmp_path):
    env = {"CODEX_HOME": str(tmp_path)}
    assert codex_options(prepared("codex", "OPENAI", env=env)[0])["model"] == "gpt-6.1-terra"
    (tmp_path / "config.toml").write_text('model = "gpt-6.2-sol"')
    assert "model" not in codex_options(prepared("codex", "OPENAI", env=env)[0])
    assert codex_options(prepared("codex", "OPENAI", model="gpt-6-luna", env=env)[0])["model"] == "gpt-6-luna"
    variables = prepared("claude", "ANTHROPIC")[1].variables
    assert variables["ANTHROPIC_DEFAULT_MODEL"] == "claude-sonnet-5-5" and "ANTHROPIC_MODEL" not in variables


def test_claude_codes_small_and_large_models_are_the_tiers_at_another_host(rig):
    variables = prepare(["claude"], Target(URL, rig.start(api="anthropic").settings, None, {}))[1].variables
    assert {variables[f"ANTHROPIC_DEFAULT_{alias}MODEL"] for alias in ("", "HAIKU_", "OPUS_")} == {"small"}


@pytest.mark.parametrize("maker", ["ANTHROPIC", "OPENAI", "OPENROUTER"])
def test_opencode_works_with_any_one_key_and_has_no_provider_that_leads_elsewhere(maker):
    theirs = {"OPENCODE_CONFIG_CONTENT": '{"theme": "dark", "enabled_providers": ["groq"]}'}
    config = json.loads(prepared("opencode", maker, env=theirs)[1].variables["OPENCODE_CONFIG_CONTENT"])
    assert (
        config["theme"] == "dark"
        and config["model"] == f"tuppence/{settings_with(maker).tiers['standard'][0]}"
    )
    assert {config["provider"][name]["options"]["baseURL"] for name in config["enabled_providers"]} == {
        f"{URL}/v1"
    }


@pytest.mark.parametrize(
    ("client", "makers", "model", "message"),
    [
        ("codex", ["ANTHROPIC"], None, "Export OPENAI_API_KEY.*claude or opencode would work"),
        ("claude", ["OPENAI"], None, "Export ANTHROPIC_API_KEY.*codex or opencode would work"),
        ("claude", ["OPENROUTER"], "auto", "have, opencode would work"),
        ("opencode", [], None, "export a provider's key"),
        ("claude", ["ANTHROPIC", "OPENAI"], "gpt-6-luna", "gpt-6-luna does not"),
        ("codex", ["OPENAI"], "gpt-6-lunar", "'gpt-6-luna'"),
        ("aider", ["OPENAI"], "gpt-6-luna", "give aider its model in its own way"),
    ],
)
def test_a_client_that_cannot_work_is_told_what_would(client, makers, model, message):
    with pytest.raises((ConfigError, InvalidRequest), match=message):
        prepared(client, *makers, model=model)
