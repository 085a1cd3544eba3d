"""Measure generate-score-repair: one try, best of three, and with repair.

    python benchmarks/refine.py DATA_FOLDER ifeval=79 gsm8k=40 schemas=16 [--server URL]
    python benchmarks/refine.py DATA_FOLDER --translation

Needs the package langdetect. Prints one JSON object a suite. Replies are kept in the file that --replies
names, so the same command resumes a run that was stopped.
"""

import argparse
import asyncio
import json
import math
import random
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

from embedded_models import wilson
from refine_engine import ChatServer, Metered, Recorder
from refine_ifeval import CUSTOM
from refine_tasks import SEED, SUITES, Task, sample, translation_agreement

from tuppence.checks.instructions import describe_checks
from tuppence.checks.runner import run_checks
from tuppence.config.loader import default_config
from tuppence.core.calls import Failure, Prompt
from tuppence.core.messages import Json, UserMessage
from tuppence.local.candidates import Candidate, Writer
from tuppence.local.config import RefineConfig
from tuppence.local.embedded.engine import EmbeddedEngine
from tuppence.local.job import Job, Variant, make_job
from tuppence.local.refine import refine
from tuppence.task.prompt.layers import RULES

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CONFIG = RefineConfig.model_validate(default_config()["refine"])

Pick: TypeAlias = Literal["right", "wrong", "tie"]


@dataclass(frozen=True)
class Outcome:
    right: bool
    passed: bool
    cost: Metered


def arms(task: Task, model_id: str) -> dict[str, Job]:
    """Agreement is on and self-scoring off in all of them, since self-scoring is measured by itself."""
    text = "\n\n".join(filter(None, (task.request, describe_checks(task.checks, task.output_schema))))
    job = make_job(
        CONFIG.model_copy(update={"models": {}}),
        model_id=model_id,
        kind="general",
        preset=task.preset,
        prompt=Prompt(RULES, (UserMessage(text),)),
        max_output_tokens=task.max_output_tokens,
        checks=task.checks,
        output_schema=task.output_schema,
    )
    full = replace(job.recipe, rubric=(), show_draft=bool(CONFIG.switches(model_id).show_draft))
    return {
        "one try": replace(job, recipe=replace(full, variants=(Variant("plain"),), repair=False)),
        "best of three": replace(job, recipe=replace(full, repair=False)),
        "with repair": replace(job, recipe=full),
    }


async def run_arm(recorder: Recorder, suite: str, task: Task, job: Job) -> Outcome:
    # A label always passes its check, so only an engine that batches gets as far as a vote.
    # Schemas are left unenforced, since the point is what becomes of answers that break them.
    engine = Metered(recorder, batches=suite == "banking77", constrains=suite != "schemas")
    refined = await refine(engine, job, CUSTOM, lambda _: None)
    assert not isinstance(refined, Failure), refined
    return Outcome(await task.is_right(refined.text), refined.passed, engine)


async def self_scoring(recorder: Recorder, task: Task, job: Job, texts: Sequence[str]) -> Pick | None:
    """Which the model scores higher of a right and a wrong answer of its own, where it wrote both."""
    pair: dict[bool, str] = {}
    for text in texts:
        checked = await run_checks(text, task.checks, task.output_schema, CUSTOM)
        pair.setdefault(await task.is_right(checked.text), checked.text)
    if len(pair) < 2:
        return None
    criteria = CONFIG.presets[task.preset].rubric or CONFIG.presets[CONFIG.default_preset].rubric
    recipe = replace(
        job.recipe, rubric=tuple((name, meaning) for name, meaning in criteria.items() if meaning)
    )
    writer = Writer(Metered(recorder), replace(job, recipe=recipe), CUSTOM, lambda _: None)
    marks = [(await writer.score(Candidate("", pair[side], "end", ()))).mark for side in (True, False)]
    right, wrong = (mark.score if mark else 0 for mark in marks)
    return "tie" if right == wrong else "right" if right > wrong else "wrong"


def paired(differences: Sequence[float]) -> Json:
    """The mean difference with a 95% bootstrap interval."""
    rng = random.Random(SEED)
    means = sorted(statistics.fmean(rng.choices(differences, k=len(differences))) for _ in range(2000))
    return {
        "mean": round(statistics.fmean(differences), 3),
        "interval": [round(means[i], 3) for i in (50, -51)],
    }


def ratio(arm: Sequence[Outcome], base: Sequence[Outcome]) -> Json:
    """Of the pass rates, with a 95% paired bootstrap interval. None stands for a division by zero."""

    def of(pairs: Sequence[tuple[Outcome, Outcome]]) -> float:
        below = sum(b.right for _, b in pairs)
        return round(sum(a.right for a, _ in pairs) / below, 2) if below else math.inf

    rng, pairs = random.Random(SEED), list(zip(arm, base, strict=True))
    ratios = sorted(of(rng.choices(pairs, k=len(pairs))) for _ in range(2000))
    whole, low, high = (value if value < math.inf else None for value in (of(pairs), ratios[50], ratios[-51]))
    return {"ratio": whole, "interval": [low, high]}


def summary(arm: Sequence[Outcome], base: Sequence[Outcome]) -> Json:
    right = sum(outcome.right for outcome in arm)
    found: Json = {"right": right, "wilson": wilson(right, len(arm))}
    if arm is not base:
        found["gain"] = paired([a.right - b.right for a, b in zip(arm, base, strict=True)])
        found["times one try"] = ratio(arm, base)
    found["passed"] = sum(outcome.passed for outcome in arm)
    found["wrong but passed"] = sum(outcome.passed and not outcome.right for outcome in arm)
    for unit in ("input_tokens", "output_tokens", "seconds"):
        found[f"{unit} a task"] = round(statistics.fmean(getattr(outcome.cost, unit) for outcome in arm), 1)
    return found


async def measure(recorder: Recorder, suite: str, size: int, options: argparse.Namespace) -> Json:
    tasks = sample(options.data, suite, size, tuning=options.tuning)
    slots = asyncio.Semaphore(options.parallel)
    picks: list[Pick | None] = [None] * len(tasks)

    async def run_task(index: int, task: Task) -> dict[str, Outcome]:
        async with slots:
            jobs = arms(task, options.model)
            outcomes = {name: await run_arm(recorder, suite, task, job) for name, job in jobs.items()}
            if suite in options.self_scoring:
                texts = [text for outcome in outcomes.values() for text in outcome.cost.texts]
                picks[index] = await self_scoring(recorder, task, jobs["one try"], texts)
            return outcomes

    results = await asyncio.gather(*(run_task(*item) for item in enumerate(tasks)))
    by_arm = {name: [result[name] for result in results] for name in results[0]}
    report: Json = {"suite": suite, "tasks": len(tasks)}
    report |= {name: summary(arm, by_arm["one try"]) for name, arm in by_arm.items()}
    if mixed := list(filter(None, picks)):
        right, wrong = mixed.count("right"), mixed.count("wrong")
        report["self-scoring"] = {"right": right, "wrong": wrong, "tie": mixed.count("tie")}
        if right + wrong:
            report["self-scoring"]["wilson without ties"] = wilson(right, right + wrong)
    return report


def open_engine(options: argparse.Namespace, scratch: Path) -> ChatServer | EmbeddedEngine:
    if options.server:
        return ChatServer(options.server, options.model)
    return EmbeddedEngine(options.model, quantize=options.quantize, context_tokens=4096, cache_dir=scratch)


def suite_and_size(text: str) -> tuple[str, int]:
    suite, _, size = text.partition("=")
    if suite not in SUITES or not size.isdecimal() or int(size) < 1:
        raise argparse.ArgumentTypeError(f"write SUITE=TASKS, where SUITE is one of {', '.join(SUITES)}")
    return suite, int(size)


async def main(options: argparse.Namespace) -> None:
    if options.translation:
        print(json.dumps(await translation_agreement(options.data)))
    with tempfile.TemporaryDirectory() as scratch:
        engine = open_engine(options, Path(scratch))
        name = f"{options.model} {options.quantize} {'server' if options.server else 'embedded'}"
        recorder = Recorder(engine, name, options.replies or Path(scratch, "replies.jsonl"))
        try:
            for suite, size in options.suites:
                print(json.dumps(await measure(recorder, suite, size, options)), flush=True)
        finally:
            await engine.close()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("suites", nargs="*", type=suite_and_size, metavar="SUITE=TASKS")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--quantize", help="for the embedded engine")
    parser.add_argument(
        "--server", metavar="URL", help="an OpenAI-style server, in place of the embedded engine"
    )
    parser.add_argument("--parallel", type=int, default=1, help="tasks at once")
    parser.add_argument("--replies", type=Path)
    parser.add_argument("--self-scoring", action="append", default=[], choices=SUITES, help="measure it here")
    parser.add_argument("--tuning", action="store_true", help="use the rows that are set aside for tuning")
    parser.add_argument(
        "--translation", action="store_true", help="compare the checks with IFEval's verdicts"
    )
    return parser.parse_args()


if __name__ == "__main__":
    asyncio.run(main(parse()))
