"""Generate several candidates, score them by the cheapest sound means, and repair the best once."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tuppence.checks.custom import CustomCheck
from tuppence.core.calls import Failure, OnProgress
from tuppence.core.text import count
from tuppence.local.agreement import majority
from tuppence.local.candidates import Candidate, Writer
from tuppence.local.engine import Engine
from tuppence.local.job import Job, Recipe, Refined, Variant

_WORTH_ANOTHER_TRY = ("busy", "timeout", "malformed")


async def refine(
    engine: Engine, job: Job, custom: Mapping[str, CustomCheck], on_progress: OnProgress
) -> Refined | Failure:
    """A `Failure` means that no candidate was written. Text is streamed only when nothing can replace it."""
    recipe = job.recipe
    writer = Writer(engine, job, custom, on_progress)
    made: list[Candidate | Failure]
    if len(recipe.variants) == 1:
        writer.trace.append("Made one candidate.")
        made = [await writer.write(recipe.variants[0], stream=not recipe.repair and not job.has_checks)]
    else:
        made = await (_write_concurrently if engine.batches else _write_sequentially)(writer, job)
    if not (candidates := _written(made)):
        return next(failure for failure in made if isinstance(failure, Failure))
    best = await _choose(writer, recipe, candidates, score=engine.batches or len(recipe.variants) == 1)
    if recipe.repair and _issues(best, recipe):
        best = await _repair(writer, recipe, best)
    issues = _issues(best, recipe)
    return Refined(
        text=best.text,
        stop=best.stop,
        usage=writer.usage,
        issues=issues,
        score=best.mark.score if best.mark else None,
        passed=not issues,
        verified=job.has_checks and not issues,
        trace=tuple(writer.trace),
    )


async def _write_concurrently(writer: Writer, job: Job) -> list[Candidate | Failure]:
    """Send all at once, for the engine to batch, and cancel those that can no longer change the outcome."""
    recipe = job.recipe
    variants = _numbered(recipe.variants)
    writer.trace.append(f"Asked for {count(len(variants), 'candidate')} at once.")
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(writer.write(variant)) for variant in variants]
        running = set(tasks)
        while running:
            _, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            made = [task.result() for task in tasks if task not in running]
            passing = [candidate for candidate in _written(made) if not candidate.issues]
            votes = [candidate.vote for candidate in passing]
            if running and (majority(votes, len(tasks)) is not None or (None in votes and not recipe.rubric)):
                writer.trace.append(f"Stopped early, cancelling {count(len(running), 'candidate')}.")
                break
        for task in running:
            task.cancel()
    return made


async def _write_sequentially(writer: Writer, job: Job) -> list[Candidate | Failure]:
    """Each candidate costs its full time here, so stop at the first that passes."""
    recipe = job.recipe
    made: list[Candidate | Failure] = []
    writer.trace.append(f"Asked for up to {count(len(recipe.variants), 'candidate')}, one at a time.")
    for variant in _numbered(recipe.variants):
        latest = await writer.write(variant)
        if isinstance(latest, Candidate) and not latest.issues and recipe.rubric:
            latest = await writer.score(latest)
        made.append(latest)
        if isinstance(latest, Failure):
            if latest.cause not in _WORTH_ANOTHER_TRY:
                break
        elif not _issues(latest, recipe):
            # With neither checks nor a score, only a second candidate can back the first.
            backed = job.has_checks or latest.mark or latest.vote is None
            if backed or majority((c.vote for c in _written(made)), len(recipe.variants)) is not None:
                break
    return made


async def _choose(writer: Writer, recipe: Recipe, candidates: list[Candidate], *, score: bool) -> Candidate:
    """By the checks, then by agreement, then by the rubric. Among equals the earliest style wins."""
    passing = [candidate for candidate in candidates if not _issues(candidate, recipe)]
    if (vote := majority((candidate.vote for candidate in passing), len(passing))) is not None:
        agreed = [candidate for candidate in passing if candidate.vote == vote]
        writer.trace.append(f"Chose {agreed[0].name}: {len(agreed)} of {len(candidates)} agree.")
        return agreed[0]
    if score and recipe.rubric and passing:
        distinct: dict[str, Candidate] = {}
        for candidate in passing:
            distinct.setdefault(candidate.text, candidate)
        async with asyncio.TaskGroup() as group:
            scoring = [group.create_task(writer.score(candidate)) for candidate in distinct.values()]
        best = max((task.result() for task in scoring), key=lambda candidate: candidate.rank)
    else:
        best = max(candidates, key=lambda candidate: candidate.rank)
    if len(candidates) > 1:
        if best.issues:
            reason = "none passed, and none failed fewer checks"
        else:
            reason = "none scored higher" if best.mark else "it is the first with no fault found"
        writer.trace.append(f"Chose {best.name}: {reason}.")
    return best


async def _repair(writer: Writer, recipe: Recipe, best: Candidate) -> Candidate:
    why = "it failed a check" if best.issues else f"it scored under {recipe.pass_mark:g}"
    writer.trace.append(f"Repairing {best.name}, as {why}.")
    repaired = await writer.repair(best, _issues(best, recipe))
    if isinstance(repaired, Candidate):
        if recipe.rubric and not repaired.issues and repaired.text != best.text:
            repaired = await writer.score(repaired)
        if repaired.rank > best.rank:
            writer.trace.append("Kept the repair, which is better.")
            return repaired
    writer.trace.append(f"Kept {best.name}, as the repair is no better.")
    return best


def _issues(candidate: Candidate, recipe: Recipe) -> tuple[str, ...]:
    """Why a candidate does not pass; empty when it does."""
    if (mark := candidate.mark) and mark.score < recipe.pass_mark:
        said = mark.issues or tuple(f"It falls short of this: {meaning}" for _, meaning in recipe.rubric)
        return (f"The answer scored {mark.score:.3g} of 10.", *said)
    return candidate.issues


def _written(made: Sequence[Candidate | Failure]) -> list[Candidate]:
    return [candidate for candidate in made if isinstance(candidate, Candidate)]


def _numbered(variants: Sequence[Variant]) -> list[Variant]:
    """Numbers the variants for the trace. A style's name is kept only where its hint is sent."""
    return [
        replace(variant, name=f"candidate {number}" + (f" ({variant.name})" if variant.hint else ""))
        for number, variant in enumerate(variants, 1)
    ]
