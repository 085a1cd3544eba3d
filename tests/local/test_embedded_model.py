import asyncio
import json
import subprocess
import sys
import time

import jsonschema
import psutil
import pytest

from tuppence.core.calls import Loading, Prompt, Sampling, TextDelta
from tuppence.core.messages import ToolResult, ToolSpec, UserMessage
from tuppence.local.embedded.engine import EmbeddedEngine

pytestmark = pytest.mark.model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FRANCE = Prompt("", (UserMessage("What is the capital of France?"),))
STORY = Prompt("", (UserMessage("Write a very long story."),))


def ignore(_):
    pass


@pytest.fixture
async def engine(tmp_path, request):
    model, quantize = getattr(request, "param", (MODEL, None))
    engine = EmbeddedEngine(model, quantize=quantize, context_tokens=1024, cache_dir=tmp_path)
    yield engine
    await engine.close()


@pytest.mark.parametrize("engine", [(MODEL, "Q8_0")], indirect=True)
async def test_concurrent_callers_each_get_their_own_stream(engine):
    first, second = [], []
    france, thread_events = await asyncio.gather(
        engine.complete(FRANCE, 12, first.append), engine.complete(STORY, 5, second.append)
    )
    assert "Paris" in france.message.text
    assert (thread_events.stop, thread_events.bill.usage.output) == ("length", 5)
    for reply, events in ((france, first), (thread_events, second)):
        assert isinstance(events[0], Loading)
        assert "".join(e.text for e in events if isinstance(e, TextDelta)) == reply.message.text
        assert reply.bill.usage.input > 10


@pytest.mark.parametrize("engine", [("HuggingFaceTB/SmolLM2-360M-Instruct", None)], indirect=True)
async def test_it_reads_a_file_and_answers_from_it(engine):
    parameters = {
        "type": "object",
        "properties": {"file_path": {"type": "string"}},
        "required": ["file_path"],
    }
    tools = (ToolSpec("Read", "Read a file.", parameters),)
    request = UserMessage("Read notes.txt and tell me the door code")
    first = await engine.complete(Prompt("", (request,), tools), 60, ignore)
    [call] = first.message.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("Read", {"file_path": "notes.txt"})
    result = ToolResult(call.id, "1\tThe door code is 5930.")
    second = await engine.complete(Prompt("", (request, first.message, result), tools), 60, ignore)
    assert "5930" in second.message.text


async def test_a_schema_binds_the_text_and_refusals_leave_the_engine_usable(engine):
    too_long = await engine.complete(Prompt("", (UserMessage("word " * 2000),)), 20, ignore)
    assert too_long.cause == "too_long"
    bad_schema = await engine.complete(FRANCE, 20, ignore, Sampling(schema={"type": "nonsense"}))
    assert bad_schema.cause == "bad_request"
    schema = {
        "type": "object",
        "properties": {"city": {"enum": ["Paris", "Rome"]}},
        "required": ["city"],
        "additionalProperties": False,
    }
    reply = await engine.complete(FRANCE, 30, ignore, Sampling(temperature=0.7, schema=schema))
    jsonschema.validate(json.loads(reply.message.text), schema)


async def test_cancelling_one_caller_does_not_disturb_the_next(engine):
    def cancel_on_text(event):
        if isinstance(event, TextDelta):
            thread_events.cancel()

    thread_events = asyncio.create_task(engine.complete(STORY, 900, cancel_on_text))
    france = asyncio.create_task(engine.complete(FRANCE, 12, ignore))
    assert "Paris" in (await france).message.text
    await asyncio.wait([thread_events])
    assert thread_events.cancelled()


PARENT = f"""
import asyncio, pathlib, sys
from tuppence.core.calls import Prompt
from tuppence.core.messages import UserMessage
from tuppence.local.embedded.engine import EmbeddedEngine

engine = EmbeddedEngine({MODEL!r}, quantize="Q8_0", context_tokens=1024, cache_dir=pathlib.Path(sys.argv[1]))
asyncio.run(engine.complete(Prompt("", (UserMessage("Hi"),)), 5, lambda event: print(event, flush=True)))
"""


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_no_process_outlives_a_parent_killed_while_loading(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT, tmp_path], stdout=subprocess.PIPE, text=True
    ) as parent:
        assert any("Quantising" in line for line in parent.stdout)
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(family) >= 2
    deadline = time.monotonic() + 30
    while any(map(running, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(running, family))
