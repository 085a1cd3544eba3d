"""Compacts a task's history before a request, or after a context error."""

import asyncio
import logging
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Protocol

from tuppence.config.modes import applies
from tuppence.config.settings import Model
from tuppence.core.calls import Prompt
from tuppence.core.errors import Unavailable
from tuppence.features.compaction.compressor import CompressorService
from tuppence.features.compaction.gauge import HistorySize
from tuppence.features.compaction.policy import Cut, UpcomingRequest, compacted, due, forced
from tuppence.features.compaction.results import Recipient
from tuppence.features.compaction.snapshot import (
    SUMMARY_RULES,
    SnapshotInput,
    SnapshotText,
    gather,
    summary_request,
    write,
)
from tuppence.gateway import bounds
from tuppence.task.context import Context, WithLedger, WithModels, WithPrompt
from tuppence.task.model_request import helper_request
from tuppence.task.roles import helper_model

log = logging.getLogger(__name__)


class CompactionContext(WithPrompt, WithModels, WithLedger, Protocol):
    compressor: CompressorService


async def compact_if_due(task: CompactionContext, model: Model) -> None:
    """Before each request to the main model."""
    is_possible = task.state.all_steps and task.config.mode("compaction") != "off"
    if is_possible and (cut := due(upcoming := _upcoming(task, model))):
        await _compact(task, upcoming, cut)


async def compact_after_error(task: CompactionContext, model: Model) -> bool:
    """After a context error: whether the history is now shorter, so that the model is worth asking again."""
    if task.config.mode("compaction") == "off" or (cut := forced(upcoming := _upcoming(task, model))) is None:
        return False
    return await _compact(task, upcoming, cut)


def _upcoming(task: WithPrompt, model: Model) -> UpcomingRequest:
    state, prefix, summariser = task.state, task.prefix(model), _summariser(task, model)
    return UpcomingRequest(
        state,
        task.memo("gauge", HistorySize),
        task.config.compaction,
        model,
        Recipient(model.context_tokens, prefix.toolset),
        lambda: (
            bounds.measure(
                Prompt(prefix.stack.system, (task.opening(model),), prefix.toolset.specs), model
            ).estimate
        ),
        continues=state.segment is not None and state.segment.fingerprint == prefix.fingerprint,
        now=time.time(),
        summary_rates=summariser.price.rates(0, datetime.now(UTC)) if summariser else None,
    )


def _summariser(task: Context, model: Model) -> Model | None:
    """A task that runs on the embedded model stays free."""
    return helper_model(task.settings) if task.config.compaction.summary and not model.is_floor else None


async def _compact(task: CompactionContext, upcoming: UpcomingRequest, cut: Cut) -> bool:
    shadowed = task.memo("gauge", HistorySize).shadowed
    if cut.trigger in shadowed or not applies(task, "compaction", cut.reason, has_own_event=True):
        shadowed.add(cut.trigger)
        return False
    source = gather(task.state, cut.steps, cut.room, upcoming.recipient)
    if (event := compacted(upcoming, cut, source, await _write(task, source))) is None:
        return False
    # A summary is paid for only once compaction is certain, and never after a context error.
    if source.steps and cut.trigger != "error" and (summary := await _summary(task, upcoming.model, source)):
        summarised = await _write(task, replace(source, summary=summary))
        event = compacted(upcoming, cut, source, summarised) or event
    task.record(event)
    return True


async def _summary(task: WithModels, model: Model, source: SnapshotInput) -> str | None:
    if (helper := _summariser(task, model)) is None:
        return None
    config = task.config.compaction
    request = summary_request(source, min(config.summary_input_chars, helper.context_tokens))
    return await task.ask_model(
        helper_request("helper", helper, SUMMARY_RULES, request, config.summary_tokens)
    )


async def _write(task: CompactionContext, source: SnapshotInput) -> SnapshotText:
    config = task.config.compaction
    try:
        async with task.interruptible(), asyncio.timeout(config.wait_s):
            return await task.compressor.compress(source)
    except (TimeoutError, Unavailable):
        log.warning("task %s: the Compressor did not answer, so its loop made the snapshot", task.state.id)
        return await asyncio.to_thread(write, source, config)
