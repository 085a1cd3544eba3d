import asyncio
import json
import os
import subprocess
import sys

import pytest

from tuppence.tools.base import ToolOutcome
from tuppence.tools.python.decorator import current_call, tool
from tuppence.tools.threads import MAX_ABANDONED

FORMS = {
    "sync": "@tool\ndef",
    "async": "@tool\nasync def",
    "isolated": "@tool(isolated=True)\ndef",
    "isolated-async": "@tool(isolated=True)\nasync def",
}

TYPED = '''from __future__ import annotations
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Literal, Optional
from pydantic import BaseModel, Field
from tuppence.tools.python.decorator import tool
if TYPE_CHECKING:
    from nowhere import Receipt

class Line(BaseModel):
    title: str
    price: Decimal

@tool(effect="dangerous", cost_usd=0.07, idempotent=True, timeout_s=5, name="place-order")
def order(
    lines: list[Line], /, day: date, speed: Literal["slow", "fast"] = "slow", note: Optional[str] = None,
    _code: Annotated[str, Field(pattern=r"^\\p{Lu}+$")] = "A",
    schema: int | None = Field(3, description="Mode"),
) -> Receipt:
    """Place an order.

    Args:
        day: When to
            deliver.
    """
    total = sum(line.price for line in lines)
    return {"total": total, "weekday": day.weekday(), "rest": [speed, note, schema]}
'''


@pytest.fixture
def typed(bench):
    return bench.load(bench.put("../typed.py", TYPED)).tools["place-order"]


def test_the_schema_comes_from_the_hints_and_the_docstring(typed):
    assert (typed.effect, typed.cost_nanousd, typed.idempotent) == ("dangerous", 70_000_000, True)
    assert (typed.spec.description, typed.timeout_s) == ("Place an order.", 5)
    schema = typed.spec.parameters
    assert schema.keys() == {"type", "properties", "required", "$defs"}
    assert schema["required"] == ["lines", "day"]
    assert schema["properties"] == {
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        "day": {"type": "string", "format": "date", "description": "When to deliver."},
        "speed": {"type": "string", "enum": ["slow", "fast"], "default": "slow"},
        "note": {"type": "string"},
        "_code": {"type": "string", "pattern": r"^\p{Lu}+$", "default": "A"},
        "schema": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": 3, "description": "Mode"},
    }
    assert schema["$defs"]["Line"]["properties"]["title"] == {"type": "string"}


async def test_arguments_arrive_as_their_annotated_types(bench, typed):
    lines = [{"title": "a", "price": 0.1}, {"title": "b", "price": "0.2"}]
    result = await bench.ok("place-order", lines=lines, day="2030-01-01", speed=None, schema=None, _code="É")
    assert json.loads(result) == {"total": "0.3", "weekday": 1, "rest": ["slow", None, None]}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"day": "tomorrow"}, '"day": Input should be a valid date'),
        ({"_code": "a"}, '"_code": String should match'),
        ({"lines": [{"title": "a"}]}, 'missing "lines.0.price"'),
        ({"lines": None}, '"lines" must be array'),
        ({"note": 5}, '"note" must be string or null, not 5'),
        ({"colour": "red"}, 'unknown "colour"'),
    ],
)
async def test_a_bad_argument_is_named(bench, typed, arguments, cause):
    assert cause in await bench.error("place-order", **{"lines": [], "day": "2030-01-01"} | arguments)


@pytest.mark.parametrize("form", FORMS)
async def test_every_form_of_function_ends_the_same_ways(bench, form):
    bench.define(f"""import sys
from tuppence.tools.base import ToolError
{FORMS[form]} act(how: str):
    print("noise")
    if how == "refuse": raise ToolError("No such order.")
    if how == "misuse": return 1 / 0
    if how == "crash": raise ConnectionError("down")
    if how == "exit": sys.exit(2)
    return {{"key": current_call().idempotency_key, "text": "é\\udcff"}}
""")
    assert await bench.call("act", how="well") == ToolOutcome('{"key":"key-1","text":"é\ufffd"}')
    assert await bench.call("act", how="refuse") == ToolOutcome("No such order.", "error")
    assert await bench.call("act", how="misuse") == ToolOutcome(
        "ZeroDivisionError: division by zero", "error", raised=True
    )
    assert await bench.call("act", how="crash") == ToolOutcome("ConnectionError: down", "broken")
    assert await bench.call("act", how="exit") == ToolOutcome("SystemExit: 2", "broken")


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("return None", ToolOutcome("null")),
        ("return b'\\xff'", ToolOutcome("b'\\xff'")),
        ("return [int]", ToolOutcome("[\"<class 'int'>\"]")),
        ("yield 1; yield 2", ToolOutcome("[1,2]")),
        ("import asyncio; return asyncio.sleep(0, 'later')", ToolOutcome("later")),
        ("next(iter(()))", ToolOutcome("StopIteration", "broken")),
    ],
)
async def test_unusual_results(bench, body, outcome):
    bench.define(f"@tool\ndef act():\n    {body}")
    assert await bench.call("act") == outcome


async def test_parallel_sync_calls_each_get_a_thread_and_their_own_context(bench):
    bench.define("""
        import threading
        everyone = threading.Barrier(100)
        @tool
        def meet():
            everyone.wait(30)
            return current_call().idempotency_key
    """)
    calls = []
    for number in range(100):
        bench.set(idempotency_key=str(number))
        calls.append(asyncio.create_task(bench.ok("meet")))
        await asyncio.sleep(0)
    assert await asyncio.gather(*calls) == [str(number) for number in range(100)]


async def test_a_tool_that_hangs_is_cut_off_and_holds_up_no_other(bench):
    bench.define("""
        import threading
        gate = threading.Event()
        @tool(effect="read", timeout_s=0.05)
        def hang(): gate.wait(60)
        @tool
        def release(): gate.set()
    """)
    outcomes = await asyncio.gather(*(bench.call("hang") for _ in range(MAX_ABANDONED)))
    assert {outcome.status for outcome in outcomes} == {"unknown"}
    assert "was not run" in (await bench.call("hang")).content
    await bench.ok("release")


def test_a_hung_tool_does_not_keep_the_process_alive():
    program = """
import asyncio, time
from tuppence.tools.threads import Threads
async def main():
    await asyncio.wait([asyncio.create_task(Threads("hang").run(lambda: time.sleep(999)))], timeout=0.05)
asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


APART = """
    import os, time
    @tool(isolated=True)
    def spin():
        os.chdir(current_call().workspace)
        while True: pass
    @tool(isolated=True, timeout_s=0.5)
    def slow(): spin()
    @tool(isolated=True)
    def die():
        print("last words", flush=True)
        os._exit(7)
    @tool(isolated=True)
    def pid(): return os.getpid()
"""


async def test_an_isolated_call_is_killed_by_cancellation_or_its_timeout(bench):
    bench.define(APART)
    call = asyncio.create_task(bench.call("spin"))
    await bench.until(bench.processes)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert not bench.processes()
    assert (await bench.call("slow")).status == "unknown"
    assert not bench.processes()


async def test_an_isolated_call_has_its_own_process_and_may_lose_it(bench):
    bench.define(APART)
    assert len({await bench.ok("pid"), await bench.ok("pid"), str(os.getpid())}) == 3
    outcome = await bench.call("die")
    assert outcome.status == "unknown"
    assert outcome.content.endswith("Exit code 7.\nlast words")


def test_a_tool_is_still_a_plain_function():
    @tool(effect="read")
    def double(number: int) -> int:
        return 2 * number

    assert double(2) == 4
    with pytest.raises(RuntimeError, match="only while"):
        current_call()


def test_the_decorator_imports_nothing_heavy():
    program = "import sys, tuppence.tools.python.decorator; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "tuppence.tools.python.decorator" in loaded
    assert not {"pydantic", "jsonschema", "asyncio"} & set(loaded)
