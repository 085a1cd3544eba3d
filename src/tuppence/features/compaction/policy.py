"""When to compact, and where to cut."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from tuppence.config.settings import Model
from tuppence.core.calls import Usage
from tuppence.core.journal.events import Compacted
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import UserMessage
from tuppence.core.money import show_nanousd
from tuppence.core.prices import Rates
from tuppence.features.compaction.config import CompactionConfig
from tuppence.features.compaction.gauge import HistorySize
from tuppence.features.compaction.results import MIN_SHOWN_BYTES, RECEIPT, Recipient, repeat_key, two_ends
from tuppence.features.compaction.snapshot import (
    SnapshotInput,
    SnapshotLimits,
    SnapshotText,
    snapshot_limits,
    verbatim_of,
)
from tuppence.gateway.bounds import BYTES_PER_TOKEN, estimate_tokens
from tuppence.task.prompt.images import image_limit

FRAME_TOKENS = 50
"""Of a snapshot with nothing in it."""
WRITE_TOKENS = 20
"""Of a typical write's line."""
MIN_RELIEF = 0.05
"""Of the window. A cut that frees less would only be followed by another at the next step."""
FORCED_SHARE = 0.7
"""Of the history, after a context error. The provider has shown our count to be wrong, and not by how much."""


@dataclass(frozen=True, slots=True)
class UpcomingRequest:
    """The request that is about to be made."""

    state: TaskState
    gauge: HistorySize
    config: CompactionConfig
    model: Model
    recipient: Recipient
    fixed_tokens: Callable[[], int]
    """The system prompt, the tools and the first message. Few steps need them counted."""
    continues: bool
    """It extends the last request."""
    now: float
    summary_rates: Rates | None = None
    """Of the model that would write a summary."""

    def measure(self) -> None:
        with_images = bool(self.state.images and image_limit(self.state, self.model))
        self.gauge.follow(self.state, self.config.keep_messages, with_images)


@dataclass(frozen=True, slots=True)
class Cut:
    steps: int
    room: SnapshotLimits
    saving_tokens: int
    """Of each later request, as estimated."""
    result_bytes: int | None = None
    """Results that stay are shrunk to this."""
    trigger: Literal["window", "error", "degraded", "cold", "pays"] = "window"
    reason: str = ""


def due(upcoming: UpcomingRequest) -> Cut | None:
    state, config = upcoming.state, upcoming.config
    if not state.all_steps or state.pending:
        return None
    upcoming.measure()
    tokens, window = _prompt_tokens(upcoming), upcoming.model.context_tokens
    if (excess := tokens - int(window * config.window_share)) >= 0:
        relief = int(window * MIN_RELIEF)
        cut = _smallest_cut(upcoming, excess + relief, upcoming.gauge.steps)
        if cut.saving_tokens >= relief:
            return replace(cut, reason=f"the request would fill {tokens / window:.0%} of the model's window")
    droppable = upcoming.gauge.work_before(state.index_of(upcoming.gauge.steps))
    if state.degraded >= config.degraded_replies and droppable:
        reason = f"{state.degraded} replies were degraded"
        return replace(_cut(upcoming, upcoming.gauge.steps), trigger="degraded", reason=reason)
    return _cut_for_cost(upcoming, tokens, droppable) if droppable >= config.min_saving_tokens else None


def forced(upcoming: UpcomingRequest) -> Cut | None:
    """After a context error. As a last resort it keeps only the last step."""
    state, window = upcoming.state, upcoming.model.context_tokens
    if not state.all_steps or state.pending or upcoming.fixed_tokens() >= window:
        return None
    upcoming.measure()
    excess = _prompt_tokens(upcoming) - int(window * upcoming.config.window_share)
    needed = max(excess, int(upcoming.gauge.tokens_from(0) * (1 - FORCED_SHARE)))
    cut = _smallest_cut(upcoming, needed, upcoming.gauge.steps)
    if cut.saving_tokens < max(1, excess):
        cut = _smallest_cut(upcoming, needed, len(state.all_steps) - 1)
    return replace(cut, trigger="error", reason="the request was too long for the model")


def compacted(
    upcoming: UpcomingRequest, cut: Cut, source: SnapshotInput, written: SnapshotText
) -> Compacted | None:
    """None if the history would be no shorter, which is what ends a run of context errors."""
    state, gauge = upcoming.state, upcoming.gauge
    changes = [*_rewrites(upcoming, cut.steps, cut.result_bytes)]
    before = gauge.tokens_from(0)
    after = before
    if cut.steps:
        after = estimate_tokens([UserMessage(written.text)]) + gauge.tokens_from(state.index_of(cut.steps))
    after -= sum(saved for _, saved in changes)
    if after >= before:
        return None
    reason = f"{cut.reason}; about {before:,} tokens of history became {after:,}"
    if written.restored:
        reason += f", and {len(written.restored):,} of the user's facts were restored"
    text, skills = (written.text, tuple(source.kept.skills)) if cut.steps else ("", ())
    return Compacted(
        cut.steps, text, reason, skills, written.snapshot, tuple(change for change, _ in changes)
    )


def _prompt_tokens(upcoming: UpcomingRequest) -> int:
    """By the provider's last count, where there is one."""
    anchor = upcoming.state.anchor
    if upcoming.continues and anchor and anchor.usage.prompt:
        return anchor.usage.prompt + upcoming.gauge.tokens_from(anchor.index)
    return upcoming.fixed_tokens() + upcoming.gauge.tokens_from(0)


def _cut_for_cost(upcoming: UpcomingRequest, tokens: int, droppable: int) -> Cut | None:
    """Ski rental, as the steps to come are unknown: re-reading until it has cost a compaction loses at most half."""
    state, config, gauge = upcoming.state, upcoming.config, upcoming.gauge
    rates = upcoming.model.price.rates(tokens, datetime.fromtimestamp(upcoming.now, UTC))
    if not rates.input or (cut := _cut(upcoming, gauge.steps)).saving_tokens < config.min_saving_tokens:
        return None
    summary = 0
    if upcoming.summary_rates:
        read = min(droppable, config.summary_input_chars // BYTES_PER_TOKEN)
        summary = upcoming.summary_rates.cost_nanousd(Usage(input=read, output=config.summary_tokens))
    idle_s = upcoming.now - state.all_steps[-1].at
    if not upcoming.continues or idle_s > upcoming.model.traits.cache_ttl_s:
        expired = f"the cache expired in {idle_s:,.0f} s without a call"
        why = expired if upcoming.continues else "the cache is lost anyway"
        pays = rates.cost_nanousd(Usage(cache_write=cut.saving_tokens)) > summary
        return replace(cut, trigger="cold", reason=why) if pays else None
    # What the last step added must be written either way.
    last_step = gauge.tokens_from(state.index_of(len(state.all_steps) - 1))
    rebuilt = max(0, gauge.tokens_from(0) - cut.saving_tokens - last_step)
    price = summary + max(
        0, rates.cost_nanousd(Usage(cache_write=rebuilt)) - rates.cost_nanousd(Usage(cache_read=rebuilt))
    )
    reread_cost = rates.cost_nanousd(
        Usage(cache_read=(gauge.reread_tokens + droppable) * cut.saving_tokens // droppable)
    )
    if not reread_cost or reread_cost < price * config.payback:
        return None
    reason = f"re-reading old steps has cost {show_nanousd(reread_cost)}, and compacting costs {show_nanousd(price)}"
    return replace(cut, trigger="pays", reason=reason)


def _smallest_cut(upcoming: UpcomingRequest, needed_tokens: int, steps: int) -> Cut:
    """Drop steps, and then halve the results that stay until enough is saved or they can shrink no more."""
    cut = whole = _cut(upcoming, steps)
    result_bytes = upcoming.recipient.page_bytes(upcoming.config)
    while cut.saving_tokens < needed_tokens and result_bytes >= MIN_SHOWN_BYTES:
        saved = sum(saved for _, saved in _rewrites(upcoming, whole.steps, result_bytes))
        cut = replace(whole, saving_tokens=whole.saving_tokens + saved, result_bytes=result_bytes)
        result_bytes = max(MIN_SHOWN_BYTES, result_bytes // 2) * (result_bytes > MIN_SHOWN_BYTES)
    return cut


def _cut(upcoming: UpcomingRequest, steps: int) -> Cut:
    state, gauge, config = upcoming.state, upcoming.gauge, upcoming.config
    done = state.compacted.steps if state.compacted else 0
    gone = gauge.tokens_from(0) - gauge.tokens_from(state.index_of(steps))
    kept = verbatim_of(state, steps).tokens
    old = gauge.tokens_from(0) - gauge.tokens_from(1) if done else 0
    most_chars = max(old, (gone - kept) // 2) * BYTES_PER_TOKEN
    room = snapshot_limits(config, upcoming.model.context_tokens, most_chars)
    if steps == done:
        return Cut(steps, room, 0)
    listed = len(state.compacted.snapshot.entries) if state.compacted else 0
    writes = min(room.writes_chars // BYTES_PER_TOKEN, WRITE_TOKENS * (listed + gauge.writes))
    summary = config.summary_tokens if upcoming.summary_rates else 0
    snapshot = FRAME_TOKENS + kept + writes + summary + (room.log_chars + room.names_chars) // BYTES_PER_TOKEN
    return Cut(steps, room, gone - snapshot)


def _rewrites(
    upcoming: UpcomingRequest, steps: int, max_bytes: int | None
) -> Iterator[tuple[tuple[int, int, str], int]]:
    """Results that stay and must change, each with the tokens saved. A receipt is no use once its first is dropped."""
    recipient, in_view = upcoming.recipient, set[str | None]()
    for number, step in enumerate(upcoming.state.all_steps[steps:], steps + 1):
        for at, call in enumerate(step.message.tool_calls, 1):
            result, name = step.results[call.id], f"{number}.{at}"
            text = sent = result.shown or result.content
            key = repeat_key(call, result)
            if sent.startswith(RECEIPT) and key not in in_view:
                text = two_ends(result.content, name, recipient.page_bytes(upcoming.config), recipient)
            in_view.add(key)
            is_skill = any(shown.startswith("skill:") for shown in result.shows)
            if max_bytes and len(text.encode()) > max_bytes and not is_skill:
                text = two_ends(result.content, name, max_bytes, recipient)
            if text != sent:
                yield (number, at, text), (len(sent.encode()) - len(text.encode())) // BYTES_PER_TOKEN
