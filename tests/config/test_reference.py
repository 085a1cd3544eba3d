"""Every key is described and used."""

import re
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from tuppence.cli.main import app
from tuppence.config.reference import all_keys, meaning, page
from tuppence.core.errors import NotFound

ROOT = Path(__file__).parents[2]


def test_the_page_is_current():
    fix = "run `.venv/bin/python -m tuppence.config.reference > docs/reference.md`"
    assert (ROOT / "docs" / "reference.md").read_text() == page(), fix


def test_each_key_has_a_meaning():
    assert [str(key) for key in all_keys() if not meaning(key)] == []


def test_the_source_reads_an_attribute_of_each_keys_name():
    files = [file for folder in ("src", "serve", "actors") for file in (ROOT / folder).rglob("*.py")]
    read = {name for file in files for name in re.findall(r"(?<=[\w)\]])\.(\w+)", file.read_text())}
    assert [str(key) for key in all_keys() if key.path[-1] not in read] == []


def test_the_page_is_short():
    assert len(re.findall(r"(?m)^(?:\| `|## )", page())) <= 100


def settings(tmp_path, text, *arguments):
    (path := tmp_path / "config.yaml").write_text(text)
    env = {"TUPPENCE_HOME": str(tmp_path), "TUPPENCE_CONFIG": str(path), "OPENAI_BASE_URL": None}
    return CliRunner().invoke(app, ["config", *arguments], env=env, catch_exceptions=False).stdout


def test_the_command_prints_what_differs_and_no_secret(tmp_path):
    text = """
    budget: {daily_usd: 5, surge_calls: 300}
    guards: {repeats: {stop_at: 6}}
    policies: {judge: off}
    alerts: {webhook_url: "https://example.com/hunter2"}
    mcp_servers: {shop: {command: shop, args: [--key, hunter2], env: {KEY: hunter2}}}
    """
    assert yaml.safe_load(settings(tmp_path, text)) == {
        "budget.daily_usd": 5,
        "guards.repeats.stop_at": 6,
        "policies.judge": "off",
        "alerts.webhook_url": "(hidden)",
        "mcp_servers.shop.command": "shop",
        "mcp_servers.shop.args": "(hidden)",
        "mcp_servers.shop.env.KEY": "(hidden)",
    }
    assert "hunter2" not in settings(tmp_path, text, "--all") + settings(tmp_path, text, "--json")


def test_the_command_prints_every_key_and_explains_a_section(tmp_path):
    printed = yaml.safe_load(settings(tmp_path, "", "--all"))
    fixed = [
        str(key) for key in all_keys() if "NAME" not in key.path and key.path[:2] != ("router", "candidate")
    ]
    assert [key for key in fixed if not any(f"{name}.".startswith(f"{key}.") for name in printed)] == []
    assert settings(tmp_path, "", "breakers.open_s").startswith("breakers.open_s: 300  # How long")
    with pytest.raises(NotFound, match="breakers"):
        settings(tmp_path, "", "braekers")
