import asyncio
import json

import pytest

from tuppence.core.messages import ToolCall, ToolSpec
from tuppence.tools.base import Tool, ToolOutcome
from tuppence.tools.call import check_call, run_tool
from tuppence.tools.output import clip


def check(bench, name, arguments):
    return check_call(ToolCall("call-1", name, arguments), bench.registry.select(["*"]))


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("read", "{}", 'Did you mean "Read"? The tools are: Edit, Glob, Grep, Read, Write.'),
        ("Bash", '{"command": "ls"}', 'no tool named "Bash". The tools are'),
        ("x" * 100_000, "{}", "no tool named"),
        ("\ud800", "{}", "no tool named"),
        ("Read", '{"file_path": "a', "not valid JSON (Unterminated string"),
        ("Read", '["a"]', "must be a JSON object, not an array"),
        ("Read", "null", "must be a JSON object, not null"),
        ("Read", "", 'missing "file_path"'),
        ("Edit", '{"file_path": "a"}', 'missing "old_string", "new_string".'),
        ("Read", '{"path": "a"}', 'unknown "path" (it takes file_path, offset, limit)'),
        ("Read", '{"file_path": null}', '"file_path" must be string, not null'),
        ("Read", '{"file_path": "a", "limit": "5"}', '"limit" must be integer, not "5"'),
        ("Read", '{"file_path": "a", "limit": true}', '"limit" must be integer, not true'),
        ("Read", '{"file_path": "a", "limit": -1}', '"minimum": 0'),
        ("Read", '{"file_path": "a", "limit": NaN}', "not a finite number"),
        ("Read", '{"file_path": "a", "limit": 1e999}', "not a finite number"),
        ("Read", '{"limit": ' + "9" * 5000 + "}", "number that is too large"),
        ("Read", '{"file_path": "\\ud800"}', "lone surrogate"),
        ("Grep", '{"pattern": "a", "output_mode": "all"}', 'must be one of "content"'),
        ("Read", '{"a":' * 40 + "1" + "}" * 40, "nested too deeply"),
        ("Read", "[" * 100_000, "nested too deeply"),
        ("Read", json.dumps({"file_path": [0] * 6000}), "too large"),
        ("Read", json.dumps({"file_path": "a" * 1_000_000}), "too large"),
        ("Read", json.dumps({"file_path": ["a" * 100_000]}), "must be string"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_bad_call_gets_a_short_error_that_names_the_cause(bench, name, arguments, cause):
    error = check(bench, name, arguments)
    assert cause in error
    assert len(error.encode()) < 300


def test_null_for_an_optional_argument_means_leaving_it_out(bench):
    _, arguments = check(bench, "Read", '{"file_path": "a", "offset": null, "pages": "1"}')
    assert arguments == {"file_path": "a", "pages": "1"}


def test_empty_arguments_are_an_empty_object(bench):
    bench.define("@tool\ndef ping(): ...")
    assert check(bench, "ping", " ")[1] == check(bench, "ping", "{}")[1] == {}


@pytest.mark.parametrize("limit", [1, 10, 40, 41, 100, 999])
def test_clipping_never_exceeds_the_limit(limit):
    assert len(clip("x" * 1000, limit)) <= limit


async def outcome_from(bench, run, timeout_s=30):
    return await run_tool(Tool(ToolSpec("t", "", {}), run, timeout_s=timeout_s), {}, bench.context, 100)


async def test_long_output_keeps_both_ends_and_is_valid_utf8(bench):
    async def run(*_):
        return "head\udcff" + "x" * 1000 + "tail"

    head, gap, tail = (await outcome_from(bench, run)).content.split("\n")
    assert head.startswith("head\ufffd") and tail.endswith("tail")
    assert gap == f"[{1009 - len(head) - len(tail)} characters left out]"


async def test_keys_are_masked_even_in_errors(bench, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "acme-0123456789")
    bench.set(secret_env=frozenset({"ACME_KEY", "UNSET_KEY"}))

    async def run(*_):
        raise RuntimeError("rejected acme-0123456789")

    assert await outcome_from(bench, run) == ToolOutcome("RuntimeError: rejected [ACME_KEY hidden]", "broken")


async def test_a_tool_that_swallows_cancellation_still_times_out(bench, monkeypatch):
    monkeypatch.setattr("tuppence.tools.call.CLEANUP_S", 0.01)
    release = asyncio.Event()

    async def run(*_):
        try:
            await release.wait()
        except asyncio.CancelledError:
            await release.wait()
        return "late"

    assert (await outcome_from(bench, run, timeout_s=0.01)).status == "unknown"
    release.set()


@pytest.mark.parametrize("error", [TimeoutError, asyncio.CancelledError, SystemExit, KeyboardInterrupt])
async def test_a_tools_own_interruptions_are_its_failure(bench, error):
    async def run(*_):
        raise error

    outcome = await outcome_from(bench, run)
    assert outcome.status == ("unknown" if error is TimeoutError else "broken")
    assert error.__name__ in outcome.content
