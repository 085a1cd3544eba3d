"""The packaged profiles, a user's own, and matching by keyword."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from rig import calls_then
from tuppence.cli.main import app
from tuppence.config.loader import load_config, own_profiles
from tuppence.core.errors import ConfigError, NotFound
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.plan import plan_task
from tuppence.task.profiles import match_profile
from tuppence.testing import Call, Say

NAMES = {
    *("code", "research", "content", "ops", "admin", "review", "finance", "data", "sales", "customer"),
    *("product", "strategy", "procurement", "investigation"),
}
DEFAULT = load_config(None, {})


def configured(folder, **config):
    (path := folder / "config.yaml").write_text(yaml.safe_dump(config))
    return load_config(path, {})


def test_each_packaged_profile_is_complete_and_short_and_sets_no_limit():
    assert DEFAULT.profiles.keys() == NAMES and own_profiles(DEFAULT) == {}
    for profile in DEFAULT.profiles.values():
        assert profile.description and profile.tools and profile.tier and profile.lessons and profile.keywords
        assert 150 < len(profile.instructions) < 400
        assert profile.max_steps is profile.budget_usd is None


def test_a_profile_with_a_packaged_name_inherits_nothing_unless_it_says_so(tmp_path):
    profiles = {"code": {"max_steps": 4}, "books": {"extends": "finance", "max_steps": 4}}
    config = configured(tmp_path, profiles=profiles)
    assert config.profiles["code"].model_fields_set == {"max_steps"}
    assert config.profiles["books"].tools == DEFAULT.profiles["finance"].tools
    assert config.profiles["books"].max_steps == 4 and own_profiles(config).keys() == {"code", "books"}
    with pytest.raises(ConfigError, match=r"profiles.x.extends: .*did you mean 'finance'"):
        configured(tmp_path, profiles={"x": {"extends": "finace"}})


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ("Fix the BUG that breaks this function", "code"),
        ("Reconcile the March invoices", "finance"),
        ("Raise a purchase order for tents", "procurement"),
        ("帮我处理这个退款投诉", "customer"),
        ("Do a code review of the parser", "review"),
        ("What is the dress code?", None),
        ("Code, code, codes and more code", None),
        ("The decoder has a debugger", None),
        ("A customer wants a refund of the tax on an invoice", None),
        ("Read this. " + "x " * 300 + "refund complaint " + "x " * 300, None),
    ],
)
def test_a_match_needs_more_than_a_stray_word_and_a_clear_winner(prompt, name):
    match = match_profile(TaskRequest(prompt=prompt), DEFAULT)
    assert (match and match[0]) == name


@pytest.mark.parametrize("name", sorted(NAMES))
def test_a_match_changes_no_limit(name):
    request = TaskRequest(prompt=", ".join(DEFAULT.profiles[name].keywords), kind="general")
    matched = plan_task(request, DEFAULT)
    plain = plan_task(request, DEFAULT.model_copy(update={"policies": {"profile_match": "off"}}))
    assert (matched.profile, plain.profile) == (name, None)
    for field in ("max_steps", "budget_nanousd", "text_only", "needs_tools", "kind"):
        assert getattr(matched, field) == getattr(plain, field)


async def test_a_match_brings_instructions_but_neither_gives_nor_takes_a_tool(rig, sim):
    sim.respond = calls_then("No.", Call("Bash", {"command": "true"}), Call("stock", {"sku": "A"}))
    await rig.start().run("Restart the nginx server")
    first, second = sim.requests[:2]
    assert DEFAULT.profiles["ops"].instructions in first.system
    assert "no tool named" in second.tool_results[0] and second.tool_results[1] == "A: 7 in stock"
    sim.reset()
    await rig.run("Is it there?")
    assert sim.requests[0].tools == first.tools


async def test_a_plain_text_task_matches_no_profile_whatever_it_mentions(rig, sim):
    rig.start({"tiers": {"local": ["embedded"]}}, tools=None)
    task = await rig.run("Summarise this: a customer made a complaint about a refund.", tier="local")
    assert (task.model, sim.requests) == ("embedded", [])
    assert "policy" not in rig.engine.prompts[0].system


@pytest.mark.parametrize(
    ("profile", "has", "lacks"),
    [
        ("customer", {"stock", "refund"}, {"Write", "Bash"}),
        ("review", {"stock", "Task"}, {"refund", "wipe", "Edit"}),
        ("code", {"Bash"}, {"stock"}),
    ],
)
async def test_a_named_profile_reaches_the_operators_tools_by_their_effect(rig, sim, profile, has, lacks):
    sim.respond = Say("Yes.")
    await rig.start().run(profile=profile)
    assert has <= set(sim.requests[0].tools) and not lacks & set(sim.requests[0].tools)


def test_the_command_lists_them_and_shows_one():
    def run(*arguments):
        return CliRunner().invoke(app, ["profiles", *arguments], catch_exceptions=False).stdout

    assert {each["name"] for each in json.loads(run("--json"))["profiles"]} == NAMES
    assert len(run().splitlines()) == 1 + len(NAMES) and "Never invent a citation" in run("research")
    with pytest.raises(NotFound, match="did you mean 'research'"):
        run("reserch")
