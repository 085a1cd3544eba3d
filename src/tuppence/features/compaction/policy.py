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
from tuppence.features.compaction.gauge import Gauge
from tuppence.features.compaction.results import MIN_SHOWN_BYTES, RECEIPT, Recipient, repeat_key, two_ends
from tuppence.features.compaction.snapshot import (
    SnapshotInput,
    SnapshotLimits,
    SnapshotText,
    kept_of,
    room_for,
)
from tuppence.gateway.bounds import BYTES_PER_TOKEN, estimate_tokens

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
    gauge: Gauge
    config: CompactionConfig
    model: Model
    reader: Recipient
    fixed_tokens: Callable[[], int]
    """The system prompt, the tools and the first message. Few steps need them counted."""
    continues: bool
    """It extends the last request."""
    now: float
    summary_rates: Rates | None = None
    """Of the model that would write a summary."""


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


def due(now: UpcomingRequest) -> Cut | None:
    state, config = now.state, now.config
    if not state.all_steps or state.pending:
        return None
    now.gauge.follow(state, config.keep_messages)
    tokens, window = _prompt_tokens(now), now.model.context_tokens
    if (excess := tokens - int(window * config.window_share)) >= 0:
        relief = int(window * MIN_RELIEF)
        cut = _gentlest(now, excess + relief, now.gauge.steps)
        if cut.saving_tokens >= relief:
            return replace(cut, reason=f"the request would fill {tokens / window:.0%} of the model's window")
    droppable = now.gauge.work_before(state.index_of(now.gauge.steps))
    if state.degraded >= config.degraded_replies and droppable:
        reason = f"{state.degraded} replies were degraded"
        return replace(_cut(now, now.gauge.steps), trigger="degraded", reason=reason)
    return _for_money(now, tokens, droppable) if droppable >= config.min_saving_tokens else None


def forced(now: UpcomingRequest) -> Cut | None:
    """After a context error. As a last resort it keeps only the last step."""
    state, window = now.state, now.model.context_tokens
    if not state.all_steps or state.pending or now.fixed_tokens() >= window:
        return None
    now.gauge.follow(state, now.config.keep_messages)
    excess = _prompt_tokens(now) - int(window * now.config.window_share)
    needed = max(excess, int(now.gauge.tokens_from(0) * (1 - FORCED_SHARE)))
    cut = _gentlest(now, needed, now.gauge.steps)
    if cut.saving_tokens < max(1, excess):
        cut = _gentlest(now, needed, len(state.all_steps) - 1)
    return replace(cut, trigger="error", reason="the request was too long for the model")


def compacted(
    now: UpcomingRequest, cut: Cut, material: SnapshotInput, written: SnapshotText
) -> Compacted | None:
    """None if the history would be no shorter, which is what ends a run of context errors."""
    state, gauge = now.state, now.gauge
    changes = [*_rewrites(now, cut.steps, cut.result_bytes)]
    before = gauge.tokens_from(0)
    after = before - sum(saved for _, saved in changes)
    if cut.steps:
        after += (
            estimate_tokens([UserMessage(written.text)])
            + gauge.tokens_from(state.index_of(cut.steps))
            - before
        )
    if after >= before:
        return None
    reason = f"{cut.reason}; about {before:,} tokens of history became {after:,}"
    if written.restored:
        reason += f", and {len(written.restored):,} of the user's facts were restored"
    text, skills = (written.text, tuple(material.kept.skills)) if cut.steps else ("", ())
    return Compacted(
        cut.steps, text, reason, skills, written.snapshot, tuple(change for change, _ in changes)
    )


def _prompt_tokens(now: UpcomingRequest) -> int:
    """By the provider's last count, where there is one."""
    anchor = now.state.anchor
    if now.continues and anchor and anchor.usage.prompt:
        return anchor.usage.prompt + now.gauge.tokens_from(anchor.index)
    return now.fixed_tokens() + now.gauge.tokens_from(0)


def _for_money(now: UpcomingRequest, tokens: int, droppable: int) -> Cut | None:
    """Nobody knows how many steps are to come. Paying rent until it equals the price loses at most half."""
    state, config, gauge = now.state, now.config, now.gauge
    rates = now.model.price.rates(tokens, datetime.fromtimestamp(now.now, UTC))
    if not rates.input or (cut := _cut(now, gauge.steps)).saving_tokens < config.min_saving_tokens:
        return None
    summary = 0
    if now.summary_rates:
        read = min(droppable, config.summary_input_chars // BYTES_PER_TOKEN)
        summary = now.summary_rates.cost_nanousd(Usage(input=read, output=config.summary_tokens))
    idle_s = now.now - state.all_steps[-1].at
    if not now.continues or idle_s > now.model.traits.cache_ttl_s:
        why = (
            f"the cache expired in {idle_s:,.0f} s without a call"
            if now.continues
            else "the cache is lost anyway"
        )
        pays = rates.cost_nanousd(Usage(cache_write=cut.saving_tokens)) > summary
        return replace(cut, trigger="cold", reason=why) if pays else None
    # What the last step added must be written either way.
    rebuilt = max(
        0,
        gauge.tokens_from(0)
        - cut.saving_tokens
        - gauge.tokens_from(state.index_of(len(state.all_steps) - 1)),
    )
    price = summary + max(
        0, rates.cost_nanousd(Usage(cache_write=rebuilt)) - rates.cost_nanousd(Usage(cache_read=rebuilt))
    )
    rent = rates.cost_nanousd(
        Usage(cache_read=(gauge.reread_tokens + droppable) * cut.saving_tokens // droppable)
    )
    if not rent or rent < price * config.payback:
        return None
    reason = f"re-reading old steps has cost {show_nanousd(rent)}, and compacting costs {show_nanousd(price)}"
    return replace(cut, trigger="pays", reason=reason)


def _gentlest(now: UpcomingRequest, needed_tokens: int, steps: int) -> Cut:
    """Drop steps, and then halve the results that stay until enough is saved or they can shrink no more."""
    cut = whole = _cut(now, steps)
    result_bytes = now.reader.page_bytes(now.config)
    while cut.saving_tokens < needed_tokens and result_bytes >= MIN_SHOWN_BYTES:
        saved = sum(saved for _, saved in _rewrites(now, whole.steps, result_bytes))
        cut = replace(whole, saving_tokens=whole.saving_tokens + saved, result_bytes=result_bytes)
        result_bytes = max(MIN_SHOWN_BYTES, result_bytes // 2) * (result_bytes > MIN_SHOWN_BYTES)
    return cut


def _cut(now: UpcomingRequest, steps: int) -> Cut:
    state, gauge, config = now.state, now.gauge, now.config
    done = state.compacted.steps if state.compacted else 0
    gone = gauge.tokens_from(0) - gauge.tokens_from(state.index_of(steps))
    kept = kept_of(state, steps).tokens
    old = gauge.tokens_from(0) - gauge.tokens_from(1) if done else 0
    room = room_for(config, now.model.context_tokens, max(old, (gone - kept) // 2) * BYTES_PER_TOKEN)
    if steps == done:
        return Cut(steps, room, 0)
    listed = len(state.compacted.snapshot.entries) if state.compacted else 0
    writes = min(room.writes_chars // BYTES_PER_TOKEN, WRITE_TOKENS * (listed + gauge.writes))
    summary = config.summary_tokens if now.summary_rates else 0
    snapshot = FRAME_TOKENS + kept + writes + summary + (room.log_chars + room.names_chars) // BYTES_PER_TOKEN
    return Cut(steps, room, gone - snapshot)


def _rewrites(
    now: UpcomingRequest, steps: int, max_bytes: int | None
) -> Iterator[tuple[tuple[int, int, str], int]]:
    """Results that stay and must change, each with the tokens saved. A receipt is no use once its first is dropped."""
    reader, in_view = now.reader, set[str | None]()
    for number, step in enumerate(now.state.all_steps[steps:], steps + 1):
        for at, call in enumerate(step.message.tool_calls, 1):
            result, name = step.results[call.id], f"{number}.{at}"
            text = sent = result.shown or result.content
            key = repeat_key(call, result)
            if sent.startswith(RECEIPT) and key not in in_view:
                text = two_ends(result.content, name, reader.page_bytes(now.config), reader)
            in_view.add(key)
            is_skill = any(shown.startswith("skill:") for shown in result.shows)
            if max_bytes and len(text.encode()) > max_bytes and not is_skill:
                text = two_ends(result.content, name, max_bytes, reader)
            if text != sent:
                yield (number, at, text), (len(sent.encode()) - len(text.encode())) // BYTES_PER_TOKEN
