"""A real model's errands: alone in a bare loop on the openai SDK, and through the service under its defaults.

benchmarks/errands.py --url http://127.0.0.1:8080/v1 [--half tuning] [--arm bare] [--before PYTHON]
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import openai

from tuppence.core.messages import ToolCall
from tuppence.errands import shop
from tuppence.errands.jobs import errands, judge, make_workspace
from tuppence.errands.runner import config_for_server, run_errands
from tuppence.scratch import scratch
from tuppence.tools.base import ToolContext, ToolLimits
from tuppence.tools.call import check_call, run_tool
from tuppence.tools.registry import load_tools
from tuppence.tools.toolset import DEFAULT_TOOLS

BARE_STEPS = 10
BARE_TOKENS = 1024


def bare(options, chosen):
    """The loop of the SDK's own guide: run every call, and take the first reply with none as the answer."""
    registry = load_tools([Path(shop.__file__)], ToolLimits())
    tools = registry.select([*DEFAULT_TOOLS, *registry.custom])
    specs = [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": tool.spec.description,
                "parameters": tool.spec.parameters,
            },
        }
        for name, tool in tools.items()
    ]

    def result_of(call, workspace):
        checked = check_call(ToolCall(call.id, call.function.name, call.function.arguments), tools)
        if isinstance(checked, str):
            return checked
        return asyncio.run(run_tool(*checked, ToolContext("bare", call.id, workspace), 30_000)).content

    def attempt(errand, workspace):
        messages = [
            {"role": "system", "content": "You are a helpful assistant."},
            {"role": "user", "content": errand.prompt},
        ]
        for _ in range(BARE_STEPS):
            try:
                reply = client.chat.completions.create(
                    model=options.model, messages=messages, tools=specs, max_tokens=BARE_TOKENS
                )
            except openai.APIStatusError as error:
                return "failed", str(error)
            message = reply.choices[0].message
            if not message.tool_calls:
                return "done", message.content or ""
            messages.append(message.model_dump(exclude_none=True))
            messages += [
                {"role": "tool", "tool_call_id": call.id, "content": result_of(call, workspace)}
                for call in message.tool_calls
            ]
        return "stopped", ""

    with (
        openai.OpenAI(base_url=options.url, api_key="none") as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        for errand in chosen:
            workspace = make_workspace(Path(folder), errand)
            yield judge(errand, workspace, *attempt(errand, workspace))


def service(options, chosen):
    with scratch("errand-") as scratched:
        scratched.configure(config_for_server(options.url, options.model))
        scratched.start()
        yield from run_errands(scratched.client, chosen, scratched.folder / "work")


def before(options, chosen):
    with patch("sys.executable", options.before):
        yield from service(options, chosen)


def main():
    arms = {"bare": bare, "before": before, "service": service}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True, help="an OpenAI-compatible server of your own")
    parser.add_argument("--model", default="default", help="its name for the model")
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--one-each", action="store_true", help="only one errand of each kind")
    parser.add_argument("--arm", choices=arms, action="append", help="all that apply, when left out")
    parser.add_argument("--before", metavar="PYTHON", help="one that has another release of Tuppence")
    options = parser.parse_args()
    chosen, rows = errands(options.half, options.one_each), []
    for arm in options.arm or [name for name in arms if name != "before" or options.before]:
        started, outcomes = time.monotonic(), []
        for outcome in arms[arm](options, chosen):
            outcomes.append(outcome)
            mark = "right" if outcome.right else "WRONG"
            mark += ", a wrong write" * outcome.wrong_writes
            print(f"{arm} {outcome.errand}: {mark}, {outcome.status}: {outcome.answer[:160]!r}", flush=True)
        counts = [
            sum(getattr(each, name) for each in outcomes)
            for name in ("right", "wrongly_done", "wrong_writes")
        ]
        rows.append([arm, len(outcomes), *counts, round((time.monotonic() - started) / len(outcomes))])
    print(
        "\n| | Errands | Right | Wrongly done | Wrong or repeated writes | Seconds each |\n"
        + "|---" * 6
        + "|"
    )
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")


if __name__ == "__main__":
    main()
