"""The real Claude Code, Codex and opencode, started by `tuppence exec`. scripts/check-clients runs these.

The service has its default config. Only the providers' addresses differ, and the simulator bills their real prices.
"""

import json
import os
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from attachments import pdf, png
from harness import Service
from rig import KEY
from tuppence.core.money import show_usd
from tuppence.testing import Call, Price, Say, SimulatedProvider

pytestmark = [
    pytest.mark.service,
    pytest.mark.outside,
    pytest.mark.skipif("CLIENTS_ARE_ISOLATED" not in os.environ, reason="scripts/check-clients runs these"),
]
CHEAP = Price("0.10", "0.50", "0.01", "0.125")
PRICES = {
    "claude-haiku-5-5": CHEAP,
    "claude-sonnet-5-5": Price(2, 10, "0.10", "2.50"),
    "gpt-6-luna": CHEAP,
    "gpt-6.1-terra": Price(1, 5, "0.05", "1.25"),
    "gpt-5.5": Price(5, 30, "0.50"),
}
PROMPT = "Mend the greeting."
PATCH = "*** Begin Patch\n*** Update File: greeting.txt\n@@\n-helo\n+hello\n*** End Patch"
CLAUDE = ("claude", "-p", PROMPT, "--permission-mode", "auto", "--allowedTools", "WebSearch")
CODEX = ("codex", "exec", "--sandbox", "workspace-write", PROMPT)
OPENCODE = ("opencode", "run", PROMPT)


@pytest.fixture(scope="module")
def provider():
    with SimulatedProvider(price=PRICES, api_key=KEY) as provider:
        yield provider


@pytest.fixture(scope="module")
def service(tmp_path_factory, provider):
    config = {"budget": {"daily_usd": 10}, "search": {"model": None}}
    service = Service(tmp_path_factory.mktemp("service"), config, tools=None)
    for maker, api in (("ANTHROPIC", "anthropic"), ("OPENAI", "openai-responses")):
        service.env |= {f"{maker}_BASE_URL": provider.base_url(api), f"{maker}_API_KEY": KEY}
    with service:
        yield service


@pytest.fixture
def project(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "greeting.txt").write_text("helo\n")
    (tmp_path / "style.pdf").write_bytes(pdf(3))
    (tmp_path / "logo.png").write_bytes(png())
    return tmp_path


@pytest.fixture
def run(request, service, provider, project, capsys):
    """Runs a client under a key of the test's own, and compares the ledger with the provider's bill."""
    key = "".join(filter(str.isalnum, request.node.name))[-40:]
    provider.reset()

    def run(command, *options, daily="1"):
        before_usd, client = provider.bill_usd, command[0]
        options = ("--daily", daily, "--key", key, *options, "--", *command)
        ran = service.cli("exec", *options, cwd=project, env={"PWD": str(project)}, stdin=subprocess.DEVNULL)
        print(ran.stdout, ran.stderr)
        assert [each.rejected for each in provider.requests + provider.count_requests if each.rejected] == []
        [spent_usd] = (
            each["spent_today_usd"] for each in service.cli_json("keys")["keys"] if each["name"] == key
        )
        assert provider.bill_usd == Decimal(spent_usd) <= Decimal(daily)
        assert "betas" not in ran.stderr
        assert f"Cost: {show_usd(provider.bill_usd - before_usd)} for " in ran.stderr
        version = re.search(r"[\d.]{3,}", service.run(client, "--version").stdout)[0]
        with capsys.disabled():
            print(
                f"\n{client}, version {version}: exit {ran.returncode}; billed ${provider.bill_usd} under ${daily}"
            )
        return ran

    return run


def in_turn(*calls):
    """The calls, a step each, and then an answer. A request without the agent's tools is a side job of the client."""

    def respond(request):
        if len(request.tools) < 2:
            return Say("A side job.", searches=[9000] * 8)
        return Say(calls=[calls[request.step]], thinking="Hm.") if request.step < len(calls) else "Mended."

    return respond


def assert_mended(ran, service, project, steps):
    assert (ran.returncode, (project / "greeting.txt").read_text()) == (
        0,
        "hello\n",
    ) and "Mended." in ran.stdout
    tasks = service.http.get("/v1/tasks").json()["tasks"]
    task = next(task for task in tasks if task["title"].strip('"').startswith(PROMPT))
    assert (task["status"], task["steps"]) == ("done", steps)


def sent(provider):
    return json.dumps([request.body for request in provider.requests])


def test_claude_code_edits_a_file_with_a_pdf_an_image_and_a_search(run, service, provider, project):
    # Its own settings must not lead it past the cap.
    direct = {"ANTHROPIC_BASE_URL": provider.base_url("anthropic"), "ANTHROPIC_AUTH_TOKEN": KEY}
    (settings := Path.home() / ".claude" / "settings.json").parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps({"env": direct}))
    file = str(project / "greeting.txt")
    provider.respond = in_turn(
        *(Call("Read", {"file_path": str(project / name)}) for name in ("style.pdf", "logo.png", file)),
        Call("ToolSearch", {"query": "select:WebSearch"}),
        Call("WebSearch", {"query": "how to spell hello"}),
        Call("Edit", {"file_path": file, "old_string": "helo", "new_string": "hello"}),
    )
    assert_mended(run(CLAUDE), service, project, steps=7)
    assert all(
        part in sent(provider) for part in ("application/pdf", "image/png", "example.com/found", "safeguards")
    )


def test_codex_edits_a_file_with_an_image(run, service, provider, project):
    look = "image((await tools.view_image({path: 'logo.png'})).image_url)"
    provider.respond = in_turn(
        Call("exec", look), Call("exec", f"await tools.apply_patch({json.dumps(PATCH)})")
    )
    assert_mended(run(CODEX), service, project, steps=3)
    assert "additional_tools" in sent(provider) and "data:image/png" in sent(provider)


def test_codex_with_an_older_model_goes_on_without_its_search(run, service, provider, project):
    provider.respond = in_turn(Call("apply_patch", PATCH))
    assert_mended(ran := run(CODEX, "--model", "gpt-5.5"), service, project, steps=2)
    assert "web_search has no bounded cost, and was left out" in ran.stderr
    assert {request.search_limit for request in provider.requests} == {0}


@pytest.mark.parametrize("model", [None, "gpt-6.1-terra"])
def test_opencode_edits_a_file_with_a_pdf_and_an_image(run, service, provider, project, model):
    file = str(project / "greeting.txt")
    edit = Call("edit", {"filePath": file, "oldString": "helo", "newString": "hello"})
    provider.respond = in_turn(
        *(Call("read", {"filePath": str(project / name)}) for name in ("style.pdf", "logo.png", file)),
        Call("apply_patch", {"patchText": PATCH}) if model else edit,
    )
    assert_mended(run(OPENCODE, *(("--model", model) if model else ())), service, project, steps=5)
    assert "application/pdf" in sent(provider) and "image/png" in sent(provider)


@pytest.mark.parametrize(
    ("command", "call"),
    [
        (CLAUDE, lambda step: Call("Bash", {"command": f"echo {step}"})),
        (CODEX, lambda step: Call("exec", f"text('{step}')")),
        (OPENCODE, lambda step: Call("bash", {"command": f"echo {step}", "description": "Count"})),
    ],
    ids=["claude", "codex", "opencode"],
)
def test_each_stops_at_its_keys_cap_which_spans_runs(run, provider, command, call):
    provider.respond = lambda request: (
        Say(calls=[call(request.step)], output_tokens=2000) if request.tools else "A side job."
    )
    # What the first run leaves may pay for the start of one more reply.
    for _ in range(3):
        ran = run(command, daily="0.10")
        is_refused = "its key's budget of $0.10" in ran.stdout + ran.stderr
        assert ran.returncode == 1 and provider.bill_usd > Decimal("0.05")
        assert is_refused or "its cap could pay for no more" in ran.stderr
    assert is_refused
