"""Guards on tool calls: repeats, failures and the per-tool limit."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

from tuppence.core.journal.conversation import Step
from tuppence.core.journal.state import TaskState
from tuppence.core.text import count
from tuppence.features.guards.config import GuardsConfig
from tuppence.features.guards.ladder import WAY_OUT, nudge, verdict_for
from tuppence.task.polled_calls import Polling
from tuppence.task.progress import StepProgress, appraise, canonical, is_fruitless, plainly_progresses, recent
from tuppence.task.verdicts import Halt, Nudge, Refuse

ERROR_CHARS = 500
"""How much of each end of an error, and of its call, tells one error from another."""

_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")
_ID = re.compile(r"[\d_]|\A[a-f]+\Z")
_USE_IT = "Asking again will not change it. Answer from what you have, or take a different approach."
_RETHINK = "Read the last results for the cause, and change the approach, not just its details."
_NOTHING_THERE = "If there is nothing to find, that is the answer. Go on only if you have a reason to."
_SHELL_ADVICE = (
    "Read the whole error. Check the folder, the paths and that the program is installed, "
    "then run the smallest command that tests one assumption."
)


def repeated_calls(steps: Sequence[Step], config: GuardsConfig, polling: Polling) -> Nudge | Halt | None:
    """The same call with the same result, alone, in a cycle, or shuffled among others that are known."""
    if not steps or not steps[-1].message.tool_calls or plainly_progresses(steps, config):
        return None
    latest_first = [seen for seen in reversed(appraise(steps, config)) if seen.exchanges]
    stall = [*takewhile(lambda seen: not seen.progress, latest_first)]
    if not stall:
        return None
    times, tool = _most_repeated(stall, latest_first[len(stall) :])
    # A wait is often a cycle of a poll and something else, such as a sleep.
    waiting = polling.among(seen.step for seen in stall)
    reason = f"the same call to {tool} gave the same result {times} times"
    ladder = config.polling if waiting else config.repeats
    verdict = verdict_for(times, ladder, reason, _USE_IT, steps, config)
    if waiting or isinstance(verdict, Halt):
        return verdict
    known = len([*takewhile(lambda seen: seen.known, stall)])
    reason = f"{known} steps in a row gave only results that were already known"
    return verdict_for(known, config.circling, reason, _USE_IT, steps, config) or verdict


def failing_steps(steps: Sequence[Step], config: GuardsConfig, polling: Polling) -> Nudge | Halt | None:
    """Steps in a row in which no tool answered a new call, and shell commands that keep failing."""
    if not steps or not steps[-1].message.tool_calls or plainly_progresses(steps, config):
        return None
    run = _fruitless_run(steps, config)
    failing = [seen.step for seen in takewhile(lambda seen: not seen.learns, run)]
    if failing and len(failing) < len(run):
        failing.append(run[len(failing)].step)  # The call that the others repeat.
    shell_failures = _new_shell_failures(steps, config)
    reason = f"every result failed or was empty for {len(failing)} steps in a row"
    ladder = config.failures
    if polling.among(failing):
        ladder = config.polling
    elif (
        len(failing) >= config.learning_errors
        and len({*map(_error_words, failing)}) >= config.learning_errors
    ):
        ladder = config.learning
    advice = _SHELL_ADVICE if shell_failures else _RETHINK
    verdict = verdict_for(len(failing), ladder, reason, advice, steps, config)
    if verdict is None and shell_failures:
        return nudge(f"{count(shell_failures, 'shell command')} in a row failed", advice, steps, config)
    return verdict


def missing_steps(state: TaskState, config: GuardsConfig, polling: Polling) -> Nudge | Halt | None:
    """Steps in a row that guess and find nothing. A call about what the user or a result named is no guess."""
    steps = state.watched
    if not steps or not steps[-1].message.tool_calls or plainly_progresses(steps, config):
        return None
    run = [seen.step for seen in _fruitless_run(steps, config)]
    if len(run) < config.misses.nudge_at or polling.among(run):
        return None
    found = (r.content for step in state.all_steps for r in step.results.values() if r.status == "ok")
    attached = (file.content for file in state.request.files)
    named = _all_words((state.request.prompt, *(text for _, text in state.said), *attached, *found))
    asked = [_all_words(call.arguments for call in step.message.tool_calls) for step in run]
    uses = Counter(word for words in asked for word in words)
    own = [{word for word in words if uses[word] == 1} for words in asked]
    guesses = len([*takewhile(lambda words: not (words and words <= named), own)])
    if config.misses.nudge_at < guesses < config.misses.stop_at:
        return None  # Its advice would be the same, and the search may be a sound one.
    reason = f"{guesses} steps in a row found nothing"
    return verdict_for(guesses, config.misses, reason, _NOTHING_THERE, steps, config)


def call_limit(steps: Sequence[Step], config: GuardsConfig, tool: str, call_id: str) -> Refuse | None:
    """Asked before one of the last step's calls. Those ahead of it that are still to run count too."""
    if (limit := config.call_limits.get(tool)) is None:
        return None
    used = sum(r.tool == tool and r.status != "refused" for step in steps for r in step.results.values())
    if steps:
        ahead = takewhile(lambda call: call.id != call_id, steps[-1].pending)
        used += sum(call.name == tool for call in ahead)
    if used < limit:
        return None
    return Refuse(
        f"Not run: {tool} is limited to {count(limit, 'call')} a task. Use what you have. {WAY_OUT}"
    )


def _most_repeated(stall: Sequence[StepProgress], before: Sequence[StepProgress]) -> tuple[int, str]:
    """Uses before the stall count as one: a check that is run after each real change is not a loop."""
    return max(
        (
            sum(exchange in seen.exchanges for seen in stall) + any(exchange in s.exchanges for s in before),
            exchange[0],
        )
        for exchange in stall[0].exchanges
    )


def _fruitless_run(steps: Sequence[Step], config: GuardsConfig) -> list[StepProgress]:
    """The latest first."""
    acting = (seen for seen in reversed(appraise(steps, config)) if seen.exchanges)
    return [*takewhile(lambda seen: _all_fruitless(seen.step, config), acting)]


def _all_words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())}


def _all_fruitless(step: Step, config: GuardsConfig) -> bool:
    return all(is_fruitless(step, call, config) for call in step.message.tool_calls)


def _error_words(step: Step) -> frozenset[str]:
    """What a step's errors say. "No such file: a.txt" and "No such file: b.txt" say the same."""
    said: set[str] = set()
    for call in step.message.tool_calls:
        said |= _words(step.results[call.id].content) - _words(canonical(call.arguments))
    return frozenset(word for word in said if not _ID.search(word))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(f"{text[:ERROR_CHARS]} {text[-ERROR_CHARS:]}".casefold()))


def _new_shell_failures(steps: Sequence[Step], config: GuardsConfig) -> int:
    """The run of failed commands if the last step brought it to the threshold, so that advice comes once."""
    window = recent(steps, config)
    if not _shell_failures(window[-1:], config):
        return 0
    before, now = _shell_failures(window[:-1], config), _shell_failures(window, config)
    return now if before < config.shell_failures <= now else 0


def _shell_failures(steps: Sequence[Step], config: GuardsConfig) -> int:
    statuses: Iterable[str] = (
        step.results[call.id].status
        for step in reversed(steps)
        for call in reversed(step.message.tool_calls)
        if call.name in config.shell_tools
    )
    return sum(status != "refused" for status in takewhile(lambda status: status != "ok", statuses))
