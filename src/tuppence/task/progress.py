"""Whether a task's steps make progress (a call works, with a result not seen lately), and whether it gave up."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from tuppence.core.journal.conversation import Step
from tuppence.core.messages import ToolCall
from tuppence.core.text import shorten
from tuppence.features.guards.config import GuardsConfig

CANNOT = "CANNOT:"
REASON_CHARS = 300
MAX_EMPTY_CHARS = 500
"""Room for "No matches." and the notes that follow it."""

Exchange: TypeAlias = tuple[str, str, str]
"""A tool's name, its arguments and its result."""


@dataclass(frozen=True, slots=True)
class StepProgress:
    step: Step
    exchanges: frozenset[Exchange]
    progress: bool
    learns: bool
    """It made progress, or a new call was answered with an error or with nothing, which is a result too."""
    known: bool
    """Each result was seen before: from the same call, or as a fault of any."""


def recent(steps: Sequence[Step], config: GuardsConfig) -> Sequence[Step]:
    return steps[-config.memory_steps :]


def is_fruitless(step: Step, call: ToolCall, config: GuardsConfig) -> bool:
    """The call failed, or was a read that found nothing. Only writes are in `step.started`."""
    result = step.results[call.id]
    return result.status != "ok" or (call.id not in step.started and _is_empty(result.content, config))


def is_fault(step: Step, call: ToolCall) -> bool:
    """No tool answered the call."""
    result = step.results[call.id]
    return result.bad_call or result.status in ("broken", "refused")


def plainly_progresses(steps: Sequence[Step], config: GuardsConfig) -> bool:
    """The common case, settled without parsing any arguments: the last step has a good result that is new."""
    *earlier, last = recent(steps, config)
    seen = {result.content for step in earlier for result in step.results.values()}
    return any(
        last.results[call.id].content not in seen and not is_fruitless(last, call, config)
        for call in last.message.tool_calls
    )


def appraise(steps: Sequence[Step], config: GuardsConfig) -> list[StepProgress]:
    """The recent steps, each judged against those before it."""
    window = recent(steps, config)
    # A string keeps its hash, so a long result is read once however many steps look at it.
    uses = Counter(result.content for step in window for result in step.results.values())
    seen: set[Exchange] = set()
    missed: set[tuple[str, str]] = set()
    dead_ends: set[str] = set()
    appraisals = []
    for step in window:
        good: set[Exchange] = set()
        bad: set[Exchange] = set()
        misses: set[tuple[str, str]] = set()
        for call in step.message.tool_calls:
            content, fruitless = step.results[call.id].content, is_fruitless(step, call, config)
            arguments = canonical(call.arguments) if fruitless or uses[content] > 1 else call.arguments
            (bad if fruitless else good).add((call.name, arguments, content))
            if fruitless and not is_fault(step, call):
                misses.add((call.name, arguments))
        progress = not good <= seen
        learns = progress or not misses <= missed
        failures = {content for _, _, content in bad}
        known = not learns and failures <= dead_ends
        appraisals.append(StepProgress(step, frozenset(good | bad), progress, learns, known))
        seen |= good
        missed |= misses
        dead_ends |= failures
    return appraisals


def canonical(arguments: str) -> str:
    """One spelling for arguments that are equal as JSON."""
    return (_of_short if len(arguments) <= SHORT_CHARS else _of_long)(arguments)


def _canonical(arguments: str) -> str:
    try:
        value = json.loads(arguments.strip() or "{}", parse_float=_number)
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    except (ValueError, RecursionError):
        return arguments


# Each step asks again about the last few. An entry keeps its text twice, so few long ones are kept.
SHORT_CHARS = 10_000
_of_short, _of_long = lru_cache(maxsize=256)(_canonical), lru_cache(maxsize=16)(_canonical)


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _is_empty(content: str, config: GuardsConfig) -> bool:
    if len(content) > MAX_EMPTY_CHARS:
        return False
    first, *notes = content.strip().split("\n")
    said = first.rstrip(".。").casefold()
    return said in _folded(config.empty_results) and all(note.startswith("[") for note in notes)


@lru_cache(maxsize=4)
def _folded(phrases: tuple[str, ...]) -> frozenset[str]:
    return frozenset(phrase.rstrip(".。").casefold() for phrase in phrases)


def why_it_gave_up(step: Step) -> str | None:
    if step.stop == "refusal":
        return "the model refused the request"
    # Models like to set a marker in bold, and in Chinese they give it a full-width colon.
    text = step.message.text.lstrip(" \n*_`#").replace("：", ":", 1)
    if text.startswith(CANNOT) and not step.message.tool_calls:
        why = shorten(text.removeprefix(CANNOT).lstrip("*_`"), REASON_CHARS)
        return f"the agent cannot do the task: {why}"
    return None
