"""The guard on replies that say the same thing again without progress."""

from collections import Counter
from collections.abc import Sequence

from tuppence.core.journal.conversation import Step
from tuppence.features.guards.config import GuardsConfig
from tuppence.features.guards.ladder import verdict_for
from tuppence.task.polled_calls import Polling
from tuppence.task.progress import appraise, plainly_progresses
from tuppence.task.verdicts import Halt, Nudge

GRAM_CHARS = 3
_ADVICE = "Do something different, or give your answer."


def similar_replies(steps: Sequence[Step], config: GuardsConfig, polling: Polling) -> Nudge | Halt | None:
    if len(steps) < 2 or not steps[-1].message.text.strip() or plainly_progresses(steps, config):
        return None
    window = appraise(steps, config)
    index = len(window) - 1
    while index > 0 and not window[index].learns:
        earlier = [seen.step for seen in window[max(0, index - config.similar_lookback) : index]]
        if not any(_alike(window[index].step, step, config) for step in reversed(earlier)):
            break
        index -= 1
    # The reply at `index` is the original, and counts as the first.
    alike = len(window) - index
    ladder = config.polling if polling.among(steps[-alike:]) else config.similar
    return verdict_for(alike, ladder, f"{alike} replies in a row said much the same", _ADVICE, steps, config)


def likeness(one: str, other: str) -> float:
    """Dice's coefficient on character trigrams: linear, and needs no word boundaries, which Chinese lacks."""
    ours, theirs = _grams(one), _grams(other)
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total()) if ours and theirs else 0.0


def _alike(step: Step, earlier: Step, config: GuardsConfig) -> bool:
    # An answer may well restate the words that came with the last call.
    if not step.message.tool_calls and earlier.message.tool_calls:
        return False
    one, other = (s.message.text[: config.similar_chars] for s in (step, earlier))
    return likeness(one, other) > config.similar_share


def _grams(text: str) -> Counter[str]:
    words = text.casefold().split()
    padded = f" {' '.join(words)} "
    return Counter(padded[start : start + GRAM_CHARS] for start in range(len(padded) - GRAM_CHARS + 1))
