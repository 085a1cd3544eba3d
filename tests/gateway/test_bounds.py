from datetime import UTC, datetime

import pytest

from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.calls import Bill, Usage
from tuppence.gateway import bounds
from tuppence.gateway.bounds import Output, Size

NOW = datetime(2026, 12, 25, 12, tzinfo=UTC)
MAIN = Output(4096, 4096, 256)


@pytest.fixture
def models(tmp_path):
    return load_settings(Home(tmp_path), None, {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}).models


@pytest.mark.parametrize(
    ("name", "tokens", "output", "limits", "nanousd"),
    [
        # All of the prompt as a cache write, and all of the output.
        ("gpt-6-luna", 10_000, MAIN, (256, 8192), 10_000 * 125 + 8192 * 500),
        # The bound picks the length band, and US-only inference adds a tenth.
        ("claude-haiku-5-5", 100_000, MAIN, (256, 8192), (100_000 * 125 + 8192 * 500) * 11 // 10),
        ("claude-haiku-5-5", 100_002, MAIN, (256, 8192), (100_002 * 625 + 8192 * 2500) * 11 // 10),
        # A model that must think gets room for it, even in a short call.
        ("gpt-6.2-sol", 1000, Output(400, 0, 100), (1124, 1124), 1000 * 2500 + 1124 * 10_000),
        ("embedded", 1000, MAIN, (256, 512), 0),
    ],
)
def test_the_worst_case(models, name, tokens, output, limits, nanousd):
    hold = bounds.worst_case("1", "main", models[name], Size(tokens, tokens // 4), output, NOW)
    assert (hold.min_output_tokens, hold.max_output_tokens) == limits
    assert hold.worst_nanousd(hold.max_output_tokens) == nanousd


@pytest.mark.parametrize(
    ("limit", "output", "thinking"),
    [
        (8192, MAIN, 4096),
        (4000, MAIN, 2000),
        (1280, MAIN, 1024),
        (1279, MAIN, 0),
        (8192, Output(4096, 0, 256), 0),
        (1400, Output(300, 8000, 256), 1144),
    ],
)
def test_thinking_always_leaves_room_for_an_answer(models, limit, output, thinking):
    assert bounds.thinking_within(limit, output, models["claude-haiku-5-5"]) == thinking


@pytest.mark.parametrize(
    ("name", "options", "nanousd"),
    [
        ("gpt-6.2-sol", {"terms": {"service_tier": "default"}}, 10_000_000),
        ("gpt-6.2-sol", {"terms": {"service_tier": "flex"}}, 5_000_000),
        ("gpt-6.2-sol", {"terms": {"service_tier": "priority"}}, 20_000_000),
        ("gpt-6.2-sol", {"terms": {"service_tier": "ultrafast"}}, 30_000_000),
        ("claude-opus-5-5", {"terms": {"speed": "fast", "inference_geo": "us"}}, 44_000_000),
        ("claude-opus-5-5", {"reported_nanousd": 0}, 20_000_000),
    ],
)
def test_the_cost_follows_what_the_provider_reports(models, name, options, nanousd):
    assert bounds.cost_nanousd(Bill(Usage(output=1000), **options), models[name], NOW) == nanousd
