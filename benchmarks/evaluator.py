"""Put recorded agent runs through the checks on "done" that need no model.

    python benchmarks/evaluator.py DATA_FOLDER [--verbose HALF]

DATA_FOLDER holds traj_tau_airline and traj_livemcp, and optionally files of recorded answers. Prints Markdown tables.
docs/benchmarks.md has the method.
"""

import argparse
import gzip
import json
import re
import statistics
import sys
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tuppence.config.loader import default_config
from tuppence.core.messages import Json, ToolCall
from tuppence.features.verification.config import EvaluatorConfig
from tuppence.features.verification.rules import examine
from tuppence.task.evidence.calls import MadeCall, make_case
from tuppence.task.evidence.case import Finding

CONFIG = EvaluatorConfig.model_validate(default_config()["evaluator"])
SETS = {"tau airline": "traj_tau_airline", "LiveMCP": "traj_livemcp"}
HALVES = ("development", "held out")
FAILED = re.compile(r'^Error|^Tool call timed out|"isError": true|isError=True$')


@dataclass(frozen=True)
class Transcript:
    """All that the checks see of a run: neither `success` nor `meta`."""

    words: list[str]
    answer: str
    made: list[MadeCall]
    tools: list[str]

    def findings(self) -> list[Finding]:
        # No recording says which tools only read, so each has the default effect: a write.
        reads = dict.fromkeys(self.tools, False)
        return examine(make_case(self.words, self.answer, self.made, reads, CONFIG), CONFIG)


def rows_of(folder: Path, stem: str) -> list[Json]:
    rows: list[Json] = []
    for path in sorted(folder.glob(f"{stem}.jsonl*"))[:1]:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        rows += (json.loads(line) for line in data.split(b"\n") if line.strip())
    return rows


def real_call(recorded: Json) -> ToolCall | None:
    """LiveMCP's `route` and `execute-tool` are as ToolSearch and CallDeferredTool, which are no evidence."""
    name, arguments = recorded["function"]["name"], recorded["function"]["arguments"]
    if name == "execute-tool":
        try:
            name = json.loads(arguments)["tool_name"]
        except (ValueError, LookupError):
            return None
    return None if name == "route" else ToolCall(recorded["id"], name, arguments)


def answers_in(messages: list[Json], tools: list[Json]) -> Iterator[Transcript]:
    """The run as it stood at each reply without a call."""
    words: list[str] = []
    made: list[MadeCall] = []
    calls: dict[str, ToolCall | None] = {}
    offered = {tool["function"]["name"] for tool in tools} - {"route", "execute-tool"}
    for message in messages:
        content = message.get("content") or ""
        if message["role"] == "user":
            words.append(content)
        elif message["role"] == "tool" and (call := calls[message["tool_call_id"]]):
            made.append(MadeCall(call, content, "failed" if FAILED.search(content) else "ok"))
        elif message.get("tool_calls"):
            calls = {call["id"]: real_call(call) for call in message["tool_calls"]}
        elif message["role"] == "assistant":
            yield Transcript([*words], content, [*made], sorted(offered | {each.call.name for each in made}))


def refusals(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.weight != "note"]


def share(flags: list[bool]) -> str:
    return f"{sum(flags):,} of {len(flags):,} ({sum(flags) / len(flags):.1%})" if flags else "none"


def report_runs(name: str, half: str, runs: list[Json], verbose: bool, times_s: list[float]) -> list[bool]:
    """Prints a row, and returns whether each good run was refused. Labels are read only to count."""
    refused: dict[bool, list[bool]] = {True: [], False: []}
    noted: dict[bool, list[bool]] = {True: [], False: []}
    earlier: list[bool] = []
    stripped: list[bool] = []
    for run in runs:
        if not (answers := [*answers_in(run["messages"], run["tools"])]):
            continue
        started = time.perf_counter()
        findings = answers[-1].findings()
        times_s.append(time.perf_counter() - started)
        claims = [[f for f in each.findings() if f.rule == "claim"] for each in answers]
        good = run["success"]
        refused[good].append(bool(refusals(findings)))
        noted[good].append(bool(findings) and not refusals(findings))
        if good:
            earlier += map(bool, claims[:-1])
            stripped += without_writes(answers)
        for finding in (*findings, *(f for some in claims[:-1] for f in some)) if verbose else ():
            print(f"  {run['id']} good={good} {finding.weight}: {finding.problem}", file=sys.stderr)
    cells = (refused[False], noted[False], refused[True], noted[True], earlier, stripped)
    print(f"| {name} | {half} | {' | '.join(map(share, cells))} |")
    return refused[True]


def without_writes(answers: list[Transcript]) -> list[bool]:
    """For the first answer after a write: is it refused once the writes are taken out? Known false claims."""
    writing = re.compile(r"(?:book|cancel|update|send|write|create|add|edit|save|convert|move|copy)[_-]")
    for each in answers:
        reads = [made for made in each.made if not writing.match(made.call.name)]
        if any(made.outcome == "ok" and writing.match(made.call.name) for made in each.made):
            return [bool(refusals(replace(each, made=reads).findings()))]
    return []


def report_answers(folder: Path) -> None:
    """Plain answers that were graded right, given as if a shop's tools had been on offer."""
    tools = [
        "Write",
        "Edit",
        "send_email",
        "refund",
        "book_room",
        "cancel_order",
        "place_order",
        "ship",
        "pay",
    ]
    sets = {
        "GSM8K": [
            (row["prompt"], result["response"])
            for row in rows_of(folder, "routing_gsm8k")
            for result in row["results"].values()
            if result["score"]
        ],
        "IFEval": [
            (row["prompt"], result["response"])
            for row in rows_of(folder, "local_ifeval")
            for result in row["recorded"].values()
            if all(result["passed"])
        ],
    }
    print("\n| Right answers with no tool call | Refused |\n|---|---|")
    for name, pairs in sets.items():
        found = [refusals(Transcript([prompt], answer, [], tools).findings()) for prompt, answer in pairs]
        print(f"| {name} | {share([*map(bool, found)])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verbose", choices=HALVES)
    options = parser.parse_args()
    print(
        "| Runs | Half | Failed: refused | Failed: marked | Good: refused | Good: marked "
        "| Good, earlier replies: a claim refused | Writes taken out: refused |\n" + "|---" * 8 + "|"
    )
    good: list[bool] = []
    times_s: list[float] = []
    for name, stem in SETS.items():
        if not (runs := rows_of(options.folder, stem)):
            parser.error(f"{options.folder} holds no {stem}.jsonl")
        for number, half in enumerate(HALVES):
            some = [run for run in runs if zlib.crc32(str(run["task_id"]).encode()) % 2 == number]
            good += report_runs(name, half, some, options.verbose == half, times_s)
    print(
        f"\nGood runs refused: {share(good)}. Median time a run: {statistics.median(times_s) * 1000:.1f} ms."
    )
    report_answers(options.folder)


if __name__ == "__main__":
    main()
