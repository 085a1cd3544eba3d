"""The manual's examples and links are real."""

import re
import shlex
from decimal import Decimal
from pathlib import Path
from typing import get_args, get_origin

import pytest
import typer
import yaml

from api_rig import app_for
from rig import KEY
from tuppence.agent.hooks import BEFORE_TOOL
from tuppence.cli.main import app
from tuppence.config import schema
from tuppence.config.keys import walk
from tuppence.config.loader import load_config, merge, packaged
from tuppence.config.reference import all_keys
from tuppence.config.resolver import _MAKERS
from tuppence.config.values import Api
from tuppence.core.requests import TaskRequest
from tuppence.core.views import Task
from tuppence.providers.client import WIRES
from tuppence.proxy.request import PATHS
from tuppence.testing import Call, Say, script

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LINKING = [*PAGES, ROOT / "CHANGELOG.md", *sorted((ROOT / "examples").rglob("README.md"))]
UNIT = ROOT / "examples" / "tuppence.service"
COMMAND = typer.main.get_command(app)
KEYS = {*walk(), *all_keys()}


def blocks(language):
    found = [
        (page, text)
        for page in PAGES
        for text in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
    ]
    return [pytest.param(text, id=page.stem) for page, text in found if not text.startswith("# configs/")]


def example(file):
    """The block in extending.md that opens with this file's name."""
    return re.search(rf"(?ms)^# {file}\n(.*?)^```", (ROOT / "docs" / "extending.md").read_text())[1]


def is_key(name):
    """The keys of a mapping such as `policies` or `vllm.engine_args` are not in the schema."""
    path = name.split(".")
    return any(
        key.is_at(path) or (get_origin(key.field.annotation) is dict and key.is_at(path[:-1])) for key in KEYS
    )


@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_config_example_loads(tmp_path, text):
    (path := tmp_path / "config.yaml").write_text(text)
    assert load_config(path, {}).model_fields_set >= yaml.safe_load(text).keys()


@pytest.mark.parametrize("page", LINKING, ids=lambda page: page.stem)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_dotted_key_is_in_the_schema(page):
    sections = "|".join(schema.Config.model_fields)
    named = re.findall(rf"`((?:{sections})(?:\.[\w-]+)+)[`:]", page.read_text())
    files = (".json", ".log", ".md", ".py", ".yaml")
    assert [name for name in named if not (is_key(name) or name.endswith(files))] == []


def unknown_words(line):
    """The commands and options in a line such as `run --file a.txt` that `tuppence` does not have."""
    command, unknown = COMMAND, []
    for word in shlex.split(line, comments=True):
        if word in ("--", "|", "&&"):
            break
        if word.startswith("--"):
            options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
            unknown += [] if word in {*options, "--help"} else [word]
        elif hasattr(command, "commands") and word.islower():
            if word not in command.commands:
                return [*unknown, word]
            command = command.commands[word]
    return unknown


def options_of(command):
    own = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def test_a_wrong_command_or_option_is_noticed():
    lines = ("schedules resume NAME --monthly 5", "exec --day 1 -- claude --any", "keys burn")
    assert [*map(unknown_words, lines)] == [[], ["--day"], ["burn"]]


@pytest.mark.parametrize(
    "page", [UNIT, *(page for page in LINKING if page.stem != "CHANGELOG")], ids=lambda page: page.stem
)
def test_each_command_and_option_exists(page):
    text = page.read_text().replace("\\\n", "")
    lines = re.findall(r"(?m)(?:^ *|`|-- |bin/)tuppence ([^`\n]+)", text)
    assert [word for line in lines for word in unknown_words(line)] == []
    if page.stem not in ("architecture", "benchmarks"):  # These name the options of scripts too.
        vllms_own = {"--enable-auto-tool-choice", "--tool-call-parser"}
        assert {*re.findall(r"`(--[a-z][a-z-]*)", text)} - options_of(COMMAND) - vllms_own <= {"--help"}


def test_the_commands_page_names_each_command_and_each_option_of_run():
    named = re.findall(r"`([a-z-]+)", (ROOT / "docs" / "cli.md").read_text())
    options = [each.opts[0] for each in COMMAND.commands["run"].params if each.opts[0].startswith("--")]
    assert {*COMMAND.commands, *options} - {*named} == set()


async def test_the_api_page_names_each_route_and_field(rig):
    text = re.sub(r"\{\w+\}", "{}", (ROOT / "docs" / "api.md").read_text())
    rows = [re.findall(r"`(?:[A-Z]+ )?(/[^`?]*)", row) for row in text.splitlines()]
    # A row may give a route by its end alone, after one that begins alike.
    named = {
        "/".join(first.split("/")[:depth]) + path
        for row in rows
        for first in row
        for path in row
        for depth in range(1, 6)
    }
    routes = {re.sub(r"\{\w+\}", "{}", path) for path in app_for(rig.start()).openapi()["paths"]}
    assert routes - named == set()
    fields = {*TaskRequest.model_fields, *Task.model_fields, *Task.model_computed_fields}
    assert fields - {*re.findall(r"`(\w+)`", text)} == set()


def test_the_config_page_names_each_policy_and_predefined_provider():
    named = re.findall(r"`(\w+)`", (ROOT / "docs" / "config.md").read_text())
    assert {*schema.POLICIES, *packaged("models")["providers"]} - {*named} == set()


async def test_the_provider_example_is_spoken_to_by_its_rule(rig, sim, monkeypatch):
    traits, added = packaged("traits"), yaml.safe_load(example("configs/traits.yaml"))
    monkeypatch.setitem(traits, "dialects", traits["dialects"] | added["dialects"])
    monkeypatch.setitem(traits, "rules", traits["rules"] + added["rules"])
    here = {"providers": {"acme": {"base_url": sim.base_url("openai-chat")}}}
    rig.env["ACME_KEY"] = KEY
    task = await rig.start(merge(yaml.safe_load(example("config.yaml")), here)).run()
    (body,) = (request.body for request in sim.requests)
    assert (task.status, body["model"], body["reasoning_effort"]) == ("done", "acme-small", "low")
    assert "max_completion_tokens" in body and "max_tokens" not in body


def test_each_protocol_is_in_the_tables_that_the_manual_names():
    assert {*get_args(Api)} == WIRES.keys() == _MAKERS.keys() == PATHS.keys()


def refunds(*amounts):
    return script(Say(calls=[Call("refund", {"order_id": 7, "usd": usd}) for usd in amounts]), "That is all.")


async def test_the_tool_example_runs_and_is_charged(rig, sim):
    sim.respond = refunds(0, 20)
    task = await rig.start(tools=example("refunds.py")).run()
    refusal, receipt = sim.requests[1].tool_results
    assert "usd must be above 0." in refusal and receipt == "Refunded $20.00 of order 7."
    assert task.cost_usd == sim.bill_usd + Decimal("0.02")


@pytest.mark.parametrize(
    ("mode", "result", "applied"),
    [
        ("on", "Not run: a refund over $100 is for a manager to make.", [True]),
        ("shadow", "Refunded $149.00 of order 7.", [False]),
        ("off", "Refunded $149.00 of order 7.", []),
    ],
)
async def test_the_policy_example_obeys_its_mode(rig, sim, monkeypatch, mode, result, applied):
    exec(example("src/tuppence/features/refunds/policy.py"), module := {})
    monkeypatch.setitem(BEFORE_TOOL, "large_refunds", module["large_refunds"])
    monkeypatch.setattr(schema, "POLICIES", (*schema.POLICIES, "large_refunds"))
    sim.respond = refunds(20, 149)
    task = await rig.start({"policies": {"large_refunds": mode}}, tools=example("refunds.py")).run()
    assert sim.requests[1].tool_results == ["Refunded $20.00 of order 7.", result]
    verdicts = [each for each in rig.events(task.id, "decision") if each["policy"] == "large_refunds"]
    assert [each["applied"] for each in verdicts] == applied


async def test_the_shop_example_refunds_once_approved(rig, sim):
    shop = ROOT / "examples" / "shop"
    config = yaml.safe_load((shop / "config.yaml").read_text())
    lookups = [Call("order", {"order_id": 1042}), Call("stock", {"sku": "TENT-2"})]
    sim.respond = script(Say(calls=lookups), Say(calls=[Call("refund", {"order_id": 1042})]), "Refunded.")
    task = await rig.start(config, tools=(shop / "shop_tools.py").read_text()).run(profile="shop")
    assert (await rig.answer(task.id, True)).status == "done"
    assert sim.requests[-1].tool_results[1:] == ["0", "Refunded $149 for order 1042."]
