"""Replay recorded agent runs and answers through the loop guards.

    python benchmarks/guards.py DATA_FOLDER [--verbose]

DATA_FOLDER holds traj_*.jsonl[.gz], and optionally files of recorded answers. Prints Markdown tables, and with
--verbose each successful run that was stopped and each reply that was flagged. docs/benchmarks.md has the method.
"""

import argparse
import gzip
import json
import re
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tuppence.config.loader import default_config
from tuppence.core.journal.conversation import Step
from tuppence.core.journal.events import ToolFinished, ToolStatus
from tuppence.core.messages import AssistantMessage, Json, ToolCall
from tuppence.features.guards.calls import failing_steps, repeated_calls
from tuppence.features.guards.config import GuardsConfig
from tuppence.features.guards.flaws import flaw_in
from tuppence.features.guards.similarity import similar_replies
from tuppence.features.guards.stream import RepetitionWatch
from tuppence.task.polled_calls import Polling
from tuppence.task.verdicts import Halt

CONFIG = GuardsConfig.model_validate(default_config()["guards"])
GUARDS = (repeated_calls, failing_steps, similar_replies)
HEAD_CHARS = 200
EXIT_CODE = re.compile(r"(?:exit|return) ?(?:code|status)\W{0,3}?(-?\d+)", re.IGNORECASE)
ERROR_WORD = re.compile(
    r"\b(?:error|exception|traceback|failed|failing|failure|invalid|timed out)\b", re.IGNORECASE
)


@dataclass
class Replay:
    steps: int
    nudged: bool = False
    stopped_by: str | None = None
    saved_steps: int = 0
    times_s: list[float] = field(default_factory=list)


@dataclass
class Answer:
    message: AssistantMessage
    request: str
    system: str = ""


def rows_of(path: Path) -> list[Json]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.split(b"\n") if line]


def status_of(content: str) -> ToolStatus:
    """Recordings carry no status: take the exit code where one is stated, else look for an error word."""
    if code := EXIT_CODE.search(content[:HEAD_CHARS]) or EXIT_CODE.search(content[-HEAD_CHARS:]):
        return "error" if int(code[1]) else "ok"
    return "error" if ERROR_WORD.search(content[:HEAD_CHARS]) else "ok"


def message_of(recorded: Json) -> AssistantMessage:
    calls = recorded.get("tool_calls") or ()
    return AssistantMessage(
        recorded.get("content") or "",
        tuple(ToolCall(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in calls),
    )


def turns_of(messages: list[Json]) -> list[list[Step]]:
    """A user's message starts the count afresh, as resuming a task does."""
    turns: list[list[Step]] = [[]]
    for message in messages:
        if message["role"] == "user":
            turns.append([])
        elif message["role"] == "assistant":
            turns[-1].append(Step(message_of(message), "end"))
        elif message["role"] == "tool":
            step, call_id, content = turns[-1][-1], message["tool_call_id"], message["content"] or ""
            name = next(call.name for call in step.message.tool_calls if call.id == call_id)
            stored = content if content.strip() else "(no output)"
            step.results[call_id] = ToolFinished(call_id, name, stored, status_of(content))
    return turns


def replay(messages: list[Json]) -> Replay:
    turns = turns_of(messages)
    result = Replay(sum(map(len, turns)))
    histories = (turn[:length] for turn in turns for length in range(1, len(turn) + 1))
    for taken, steps in enumerate(histories, 1):
        started = time.perf_counter()
        verdicts = {guard.__name__: guard(steps, CONFIG, Polling()) for guard in GUARDS}
        result.times_s.append(time.perf_counter() - started)
        if name := next((name for name, verdict in verdicts.items() if isinstance(verdict, Halt)), None):
            result.stopped_by, result.saved_steps = name, result.steps - taken
            break
        result.nudged |= any(verdicts.values())
    return result


def answers_in(row: Json) -> Iterator[Answer]:
    if "success" in row:
        said = {"system": "", "user": ""}
        for message in row["messages"]:
            if message["role"] == "assistant":
                yield Answer(message_of(message), said["user"], said["system"])
            elif message["role"] in said:
                said[message["role"]] = message["content"] or ""
        return
    results = (*row.get("results", {}).values(), *row.get("recorded", {}).values())
    for text in (row.get("solution"), *(result.get("response") for result in results)):
        if isinstance(text, str):
            yield Answer(AssistantMessage(text), row["prompt"])


def table(header: str, rows: list[tuple[object, ...]]) -> None:
    print(f"| {header} |\n|{'---|' * len(header.split('|'))}")
    print(*(f"| {' | '.join(map(str, row))} |" for row in rows), sep="\n", end="\n\n")


def report_runs(folder: Path, verbose: bool) -> None:
    groups: dict[str, list[tuple[bool, Replay]]] = defaultdict(list)
    for path in sorted(folder.glob("traj_*.jsonl*")):
        for row in rows_of(path):
            result = replay(row["messages"])
            groups[path.name.split(".")[0]].append((row["success"], result))
            if verbose and row["success"] and result.stopped_by:
                print(row["id"], result.stopped_by, result.steps - result.saved_steps, file=sys.stderr)
    runs = [run for group in groups.values() for run in group]
    table(
        "Runs | Successful: stopped | Successful: nudged | Failed: stopped | Failed: steps saved",
        [(name, *_summary(group)) for name, group in {**groups, "all": runs}.items()],
    )
    by_guard = []
    for guard in GUARDS:
        stopped = [(success, r) for success, r in runs if r.stopped_by == guard.__name__]
        failed = [r.saved_steps for success, r in stopped if not success]
        by_guard.append((guard.__name__, len(stopped) - len(failed), len(failed), sum(failed)))
    table("Guard | Successful: stopped | Failed: stopped | Failed: steps saved", by_guard)
    cuts = statistics.quantiles([time_s * 1e6 for _, r in runs for time_s in r.times_s], n=100)
    print(f"The three guards, a step: median {cuts[49]:.0f} µs, 99th percentile {cuts[98]:.0f} µs\n")


def _summary(runs: list[tuple[bool, Replay]]) -> tuple[object, ...]:
    good, bad = ([r for success, r in runs if success == wanted] for wanted in (True, False))
    return (
        f"{sum(bool(r.stopped_by) for r in good)} of {len(good)}",
        sum(r.nudged for r in good),
        f"{sum(bool(r.stopped_by) for r in bad)} of {len(bad)}",
        f"{sum(r.saved_steps for r in bad):,} of {sum(r.steps for r in bad):,}",
    )


def report_replies(folder: Path, verbose: bool) -> None:
    rows = []
    for path in sorted(folder.glob("*.jsonl*")):
        counts: Counter[str] = Counter()
        for row in rows_of(path):
            for answer in answers_in(row):
                text, is_final = answer.message.text, not answer.message.tool_calls
                flaw = flaw_in(answer.message, answer.request, answer.system, True, CONFIG)
                cut = RepetitionWatch(CONFIG).feed(text)
                counts.update(final=is_final, flawed=bool(flaw), texts=bool(text), cut=cut)
                if verbose and (flaw or cut):
                    print(
                        row["id"],
                        flaw or "cut",
                        repr(answer.request[:150]),
                        repr(text[-350:]),
                        file=sys.stderr,
                    )
        if counts["texts"]:
            flawed, cuts = (
                f"{counts['flawed']} of {counts['final']:,}",
                f"{counts['cut']} of {counts['texts']:,}",
            )
            rows.append((path.name.split(".")[0], flawed, cuts))
    table("File | Replies without calls: flagged | Texts: cut", rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    if not any(arguments.folder.glob("traj_*.jsonl*")):
        parser.error(f"{arguments.folder} holds no traj_*.jsonl file")
    report_runs(arguments.folder, arguments.verbose)
    report_replies(arguments.folder, arguments.verbose)


if __name__ == "__main__":
    main()
