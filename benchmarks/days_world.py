"""Eighteen days of work, drawn from recorded runs and outcomes, and the provider that plays them."""

import gzip
import json
import random
import struct
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from statistics import fmean

from tuppence.replay.reader import read_runs
from tuppence.testing import Call, Say, Status

DAYS, CALLS = 18, 1562
CALL_S, OUTAGE_S = 5, 2400
RUNAWAY_DAY, WANDERING_DAY, OUTAGE_DAYS = 11, 4, (2, 8, 15)
SOURCES = ("miniswe", "tau_airline", "livemcp")
CHEAP, STRONG, STRONGEST = "claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5"
ANSWERS_OF = {CHEAP: "gpt-4o-mini-2024-07-18", STRONG: "gpt-4o-2024-08-06", STRONGEST: "gpt-4o-2024-08-06"}
"""Whose recorded answers each packaged model gives. The strongest is no better than the strong, only dearer."""
CHEAP_AGENT, STRONG_AGENT = "DeepSeek-V4-Pro", "claude-opus-4-8"
"""Of the runs that succeeded, the cheap model manages the share that the first of these does of the second's."""
CHECKED, CAN_WAIT, WAIT_S = 0.5, 0.5, 8 * 3600
"""The share of coding runs and questions with an exact check, and of all but customers' chats that can wait."""
TOOLS = """
import json
from pathlib import Path

from tuppence import check, tool

HERE = Path(__file__).parent


@tool(repeatable=True)
def act(name: str, arguments: str) -> str:
    '''Call one of the tools that your instructions list.'''
    return json.loads((HERE / "results.json").read_text())[name + arguments]


@tool(effect="read")
def code(name: str, arguments: str) -> str:
    '''Call one of the tools that your instructions list.'''
    return json.loads((HERE / "results.json").read_text())[name + arguments]


@check(evidence=True)
def exact(text: str) -> bool | str:
    return (HERE / "is_right").read_text() == "True" or "That is not right."
"""


@dataclass(frozen=True)
class Step:
    text: str
    results: dict
    """By each call's name and arguments."""


@dataclass(frozen=True)
class Job:
    source: str
    system: str
    prompt: str
    steps: tuple = ()
    answer: str = "That is the answer."
    scores: dict | None = None
    """By model."""
    output_tokens: dict | None = None
    is_runaway: bool = False
    meets_outage: bool = False
    is_checked: bool = False
    can_wait: bool = False

    @property
    def tool(self):
        """A coding run stays in its workspace, and so counts as reading. Other calls are repeatable writes."""
        return "code" if self.source == "miniswe" else "act"


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="\n") as file:
        return [json.loads(line) for line in file]


def recorded_runs(data, source):
    """Without the replies that called no tool, since one would end the task. The last is its answer."""
    path = data / f"traj_{source}.jsonl.gz"
    for row, run in zip(rows_of(path), read_runs(path, []), strict=True):
        steps = tuple(
            Step(turn.message.text, {(c.name, c.arguments): turn.results[c.id] for c in calls})
            for turn in run.turns
            if (calls := turn.message.tool_calls)
        )
        answer = next((t.message.text for t in reversed(run.turns) if t.message.text), "Finished.")
        system = f"{run.system}\n\nTools: {json.dumps(row['tools'])}"
        yield Job(source, system, run.request, steps, answer, dict.fromkeys(ANSWERS_OF, row["success"]))


def question(row):
    results = {name: row["results"][recorded] for name, recorded in ANSWERS_OF.items()}
    return Job(
        "question",
        "",
        row["prompt"],
        scores={name: result["score"] for name, result in results.items()},
        output_tokens={name: max(8, int(result["output_chars"]) // 4) for name, result in results.items()},
    )


def runaway(job, calls, step_of):
    first = job.steps[:3]
    steps = (*first, *map(step_of, range(calls - len(first) - 1)))
    return replace(job, steps=steps, answer="I give up.", scores={}, is_runaway=True)


def cheap_share(data):
    pairs = [
        (results[CHEAP_AGENT]["score"], results[STRONG_AGENT]["score"])
        for row in rows_of(data / "agents_openhands_index.jsonl")
        if {CHEAP_AGENT, STRONG_AGENT} <= (results := row["results"]).keys()
    ]
    return fmean(cheap for cheap, strong in pairs if strong)


def with_traits(job, share, draw):
    manages, is_checked, can_wait = (draw.random() < chance for chance in (share, CHECKED, CAN_WAIT))
    return replace(
        job,
        scores=job.scores if job.source == "question" or manages else job.scores | {CHEAP: False},
        is_checked=is_checked and job.source in ("miniswe", "question"),
        can_wait=can_wait and job.source != "tau_airline",
    )


def workload(data, seed):
    """Each day's jobs: two recorded runs, and questions to make up the calls."""
    draw, runs = random.Random(seed), {source: [*recorded_runs(data, source)] for source in SOURCES}
    days = [[draw.choice(runs[SOURCES[(day + n) % 3]]) for n in range(2)] for day in range(DAYS)]
    failing = Step("Trying again.", {("book", '{"id": 7}'): "Error: the request is not valid"})
    days[RUNAWAY_DAY].append(runaway(draw.choice(runs["tau_airline"]), 499, lambda _: failing))
    elsewhere = [step for job in runs["miniswe"] for step in job.steps]
    days[WANDERING_DAY].append(runaway(draw.choice(runs["miniswe"]), 100, lambda _: draw.choice(elsewhere)))
    left = CALLS - sum(len(job.steps) + 1 for jobs in days for job in jobs)
    for number, row in enumerate(draw.sample(rows_of(data / "routing_zeroeval.jsonl.gz"), left)):
        days[number % DAYS].append(question(row))
    for day, jobs in enumerate(days):
        draw.shuffle(jobs)
        if day in OUTAGE_DAYS:
            jobs[1] = replace(jobs[1], meets_outage=True)
    share = cheap_share(data)
    return [[with_traits(job, share, draw) for job in jobs] for jobs in days]


class Clock:
    """Its days start tomorrow, and it only goes forward."""

    def __init__(self, path):
        self.path, self._offset = path, 0.0
        path.write_bytes(struct.pack("d", 0))
        self._midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)

    def __call__(self):
        return time.time() + self._offset

    def at(self, day, hours):
        return (self._midnight + timedelta(days=day + 1, hours=hours)).timestamp()

    def go_to(self, moment):
        self._offset += max(0, moment - self())
        with self.path.open("r+b") as file:
            file.write(struct.pack("d", self._offset))


class Player:
    """Plays one job at a time, whatever it is sent. A run is right if each model that took a step of it would be."""

    def __init__(self, folder):
        self.clock, self._folder = Clock(folder / "clock"), folder
        self._outage_until = 0

    def begin(self, job):
        self._job = job
        self._start_over()
        if job.meets_outage:
            self._outage_until = self.clock() + OUTAGE_S

    def result(self, name, arguments):
        return json.loads((self._folder / "results.json").read_text())[name + arguments]

    @property
    def succeeded(self):
        models = self._models if self._job.steps else self._models[-1:]
        return self._has_answered and all(self._job.scores.get(model) for model in models)

    def _start_over(self):
        self._steps, self._models, self._has_answered = iter(self._job.steps), [], False

    def __call__(self, request):
        self.clock.go_to(self.clock() + CALL_S)
        if self.clock() < self._outage_until:
            return Status(529)
        if request.is_probe or (self._job.steps and not request.tools):
            return Say("A summary.", output_tokens=None if request.is_probe else 150)
        if request.step == 0:
            self._start_over()
        self._models.append(request.model)
        if (step := next(self._steps, None)) is None:
            self._has_answered = True
            (self._folder / "is_right").write_text(str(self.succeeded))
            return Say(self._job.answer, output_tokens=(self._job.output_tokens or {}).get(request.model))
        results = {"".join(call): text for call, text in step.results.items()}
        (self._folder / "results.json").write_text(json.dumps(results))
        calls = [Call(self._job.tool, {"name": name, "arguments": text}) for name, text in step.results]
        return Say(step.text, calls)
