"""Compare models for the embedded engine.

    python benchmarks/embedded_models.py DATA_FOLDER MODEL[:QUANTIZE]...

DATA_FOLDER holds local_bfcl_simple.jsonl. The e-mails and errands below are model-written.
Prints one JSON object a model, and with --verbose every reply.
"""

import argparse
import asyncio
import contextlib
import json
import math
import random
import re
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from tuppence.core.calls import Failure, Prompt, Reply
from tuppence.core.messages import Json, Message, ToolCall, ToolResult, ToolSpec, UserMessage
from tuppence.local.embedded.download import locate
from tuppence.local.embedded.engine import EmbeddedEngine

SYSTEM = "You are a helpful assistant. Answer briefly and accurately."
MAX_OUTPUT_TOKENS = 160

# Each e-mail comes with patterns for its problem and its request.
EMAILS = [
    ((Path(__file__).parents[1] / "examples/support-email.txt").read_text(), ["pole", "replace"]),
    (
        "Subject: Charged twice\n\nHi,\n\nMy card statement shows two payments of $49 for my March "
        "subscription, both on the 2nd. I have only one account and have not changed my plan. Please refund "
        "the second payment and confirm by e-mail. The invoice number is 7731.\n\nThanks",
        ["twice|two payments|double|duplicate|second payment", "refund"],
    ),
    (
        "Subject: Moving house\n\nGood morning,\n\nI placed order 90455 for a desk last night and then saw "
        "that it is going to my old flat. I moved out last month and nobody there can take it in. Could you "
        "change the delivery address to 4 Mill Lane before it ships on Friday?\n\nRegards",
        ["desk", "address"],
    ),
    (
        "Subject: Locked out\n\nHello,\n\nSince Monday I cannot log in to the payroll portal. The password "
        "reset e-mail never arrives, and I have looked in my spam folder. Salaries are due on Thursday, so "
        "this is urgent. Please unlock my account or phone me today.\n\nThank you",
        ["log ?in|logging|access|locked", "unlock|phone|call"],
    ),
    (
        "Subject: Wrong size\n\nHi there,\n\nThe walking boots in order 1182 came today. I ordered size 42 "
        "but the box holds size 39. They are unworn and still have their tags. I would like to exchange them "
        "for the right size, and I need a prepaid return label.\n\nBest wishes",
        ["size", "exchange|label"],
    ),
    (
        "Subject: Workshop on 12 May\n\nDear team,\n\nWe booked your large room for a workshop on 12 May, "
        "for 30 people with lunch. Our speaker is ill and cannot travel that week. Can we move the booking "
        "to 26 May and keep our deposit? The numbers would stay the same.\n\nKind regards",
        ["workshop|booking", "26"],
    ),
]

FILES = {
    "notes.txt": (
        "Office notes\nThe plants need water on Fridays.\nThe door code is 4821.\nBins go out Monday."
    ),
    "docs/wifi.md": "# Guest network\nName: harbour\nPassword: kettle-92",
    "settings.yaml": "host: localhost\nport: 8135\ndebug: false",
    "todo.txt": "Renew the insurance by 14 March\nOrder more labels",
    "prices.csv": "item,price\nmug,7.50\nteapot,23.00",
}
# A request, the tool that it needs, and a pattern for the answer.
ERRANDS = [
    ("Read notes.txt and tell me the door code", "Read", "4821"),
    ("What is the guest password? It is in docs/wifi.md", "Read", "kettle-92"),
    ("Which port does settings.yaml use?", "Read", "8135"),
    ("Open todo.txt. When is the insurance due?", "Read", "14 March|March 14"),
    ("Look in prices.csv: how much is the teapot?", "Read", "23"),
    ("According to notes.txt, when do the plants need water?", "Read", "Friday"),
    ("How many units of TENT-2 are in stock?", "stock", "17"),
    ("What is the capital of France?", None, "Paris"),
]


def _tool(name: str, description: str, **types: str) -> ToolSpec:
    properties = {key: {"type": kind} for key, kind in types.items()}
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": [*types][:1]})


TOOLS = (
    _tool("Read", "Read a text file.", file_path="string", offset="integer", limit="integer"),
    _tool("Glob", "List files whose paths match a pattern.", pattern="string", path="string"),
    _tool("Grep", "Search the contents of files for a regular expression.", pattern="string", path="string"),
    _tool("stock", "Look up the units in stock for one SKU.", sku="string"),
)


def run_tool(call: ToolCall) -> ToolResult:
    arguments = json.loads(call.arguments)
    if call.name == "Read":
        if (text := FILES.get(arguments["file_path"])) is None:
            return ToolResult(call.id, f"No such file: {arguments['file_path']}", is_error=True)
        lines = [f"{n}\t{line}" for n, line in enumerate(text.split("\n"), 1)]
        wanted = lines[max(arguments.get("offset", 1) - 1, 0) :][: arguments.get("limit")]
        return ToolResult(call.id, "\n".join(wanted))
    if call.name == "stock":
        return ToolResult(call.id, "17" if arguments["sku"] == "TENT-2" else "Unknown SKU")
    return ToolResult(call.id, "No matches")


async def ask(engine: EmbeddedEngine, messages: Sequence[Message], tools: tuple[ToolSpec, ...]) -> Reply:
    reply = await engine.complete(Prompt(SYSTEM, tuple(messages), tools), MAX_OUTPUT_TOKENS, lambda _: None)
    if isinstance(reply, Failure):
        sys.exit(reply.detail)
    return reply


async def bfcl(engine: EmbeddedEngine, row: Json) -> tuple[bool, str]:
    """The right tool, with an accepted value for every argument and no others."""
    tools = tuple(ToolSpec(**tool["function"]) for tool in row["tools"])
    reply = await ask(engine, [UserMessage(row["messages"][-1]["content"])], tools)
    if not reply.message.tool_calls:
        return False, reply.message.text
    call = reply.message.tool_calls[0]
    right = call.name == row["answer"]["name"]
    return right and _fields_match(json.loads(call.arguments), row["answer"]["arguments"]), call.arguments


def _fields_match(given: Json, accepted: Json) -> bool:
    return given.keys() <= accepted.keys() and all(
        any(_matches(given.get(key, ""), value) for value in values) for key, values in accepted.items()
    )


def _matches(given: Any, value: Any) -> bool:
    match given, value:
        case str(), str():
            return re.sub(r"[\s,./_*^-]", "", given).lower() == re.sub(r"[\s,./_*^-]", "", value).lower()
        case dict(), dict():
            return _fields_match(given, value)
        case list(), list():
            return len(given) == len(value) and all(map(_matches, given, value))
    return bool(given == value)


async def summary(engine: EmbeddedEngine, case: tuple[str, list[str]]) -> tuple[bool, str]:
    """One to three sentences, shorter than the e-mail, that name its problem and its request."""
    email, facts = case
    request = f'Summarise this in two sentences\n\n<file name="email.txt">\n{email}\n</file>'
    reply = await ask(engine, [UserMessage(request)], TOOLS)
    text = reply.message.text.strip()
    short = reply.stop == "end" and len(re.split(r"(?<=[.!?])\s+", text)) <= 3 and len(text) < len(email)
    return short and all(re.search(f, text, re.I) for f in facts), text or str(reply.message.tool_calls)


async def errand(engine: EmbeddedEngine, case: tuple[str, str | None, str]) -> tuple[bool, str]:
    """The right answer within three steps, having called the tool that it needs, or none."""
    request, tool, answer = case
    messages: list[Message] = [UserMessage(request)]
    calls: list[ToolCall] = []
    for _ in range(3):
        message = (await ask(engine, messages, TOOLS)).message
        if not message.tool_calls:
            break
        calls += message.tool_calls
        messages += [message, *map(run_tool, message.tool_calls)]
    called = tool in [call.name for call in calls] if tool else not calls
    shown = f"{[f'{call.name} {call.arguments}' for call in calls]} {message.text}"
    return called and bool(re.search(answer, message.text)), shown


def wilson(passed: int, total: int, z: float = 1.96) -> list[float]:
    centre = passed + z * z / 2
    spread = z * math.sqrt(passed * (total - passed) / total + z * z / 4)
    return [round((centre + sign * spread) / (total + z * z), 2) for sign in (-1, 1)]


async def score(
    engine: EmbeddedEngine,
    task: Callable[..., Awaitable[tuple[bool, str]]],
    cases: Sequence[Any],
    verbose: bool,
) -> Json:
    started, passed = time.monotonic(), 0
    for case in cases:
        ok, shown = await task(engine, case)
        passed += ok
        if verbose:
            print("pass" if ok else "FAIL", repr(shown), file=sys.stderr)
    task_s = round((time.monotonic() - started) / len(cases), 1)
    return {"passed": passed, "of": len(cases), "ci95": wilson(passed, len(cases)), "task_s": task_s}


async def watch_memory(samples_bytes: list[int]) -> None:
    """Resident memory of the engine's processes, mapped weight files included."""
    while True:
        with contextlib.suppress(psutil.Error):
            samples_bytes.append(sum(p.memory_info().rss for p in psutil.Process().children(recursive=True)))
        await asyncio.sleep(0.2)


async def measure(spec: str, rows: list[Json], cache_dir: Path, verbose: bool) -> Json:
    model, _, quantize = spec.partition(":")
    size_bytes = sum(file.stat().st_size for file in locate(model, lambda _: None).iterdir())
    report: Json = {"model": spec, "download_gb": round(size_bytes / 1e9, 2)}
    engine = EmbeddedEngine(model, quantize=quantize or None, context_tokens=4096, cache_dir=cache_dir)
    samples_bytes = [0]
    watcher = asyncio.create_task(watch_memory(samples_bytes))
    for load in ("first_load", "load"):
        await engine.close()
        samples_bytes[:], started = [0], time.monotonic()
        await engine.complete(Prompt("", (UserMessage("Hi"),)), 1, lambda _: None)
        report[f"{load}_s"] = round(time.monotonic() - started, 1)
        report[f"{load}_peak_gb"] = round(max(samples_bytes) / 1e9, 1)
    for task, cases in ((summary, EMAILS), (errand, ERRANDS), (bfcl, rows)):
        if cases:
            report[task.__name__] = await score(engine, task, cases, verbose)
    report["peak_gb"] = round(max(samples_bytes) / 1e9, 1)
    watcher.cancel()
    await engine.close()
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--bfcl", type=int, default=20, help="how many BFCL questions to sample")
    parser.add_argument("--verbose", action="store_true")
    args = parser.parse_args()
    with (args.data / "local_bfcl_simple.jsonl").open(encoding="utf-8") as lines:
        rows = random.Random(0).sample([json.loads(line) for line in lines], args.bfcl)
    for spec in args.models:
        with tempfile.TemporaryDirectory() as cache_dir:
            print(json.dumps(asyncio.run(measure(spec, rows, Path(cache_dir), args.verbose))), flush=True)


if __name__ == "__main__":
    main()
