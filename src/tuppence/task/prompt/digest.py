"""Summarising a task's steps from its journal alone, for a partial answer or a closing summary."""

from tuppence.core.calls import Prompt
from tuppence.core.journal.conversation import Step
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import UserMessage
from tuppence.core.text import count, shorten

DIGEST_CHARS = (6000, 1000)
"""The size of the log that a closing summary reads: the usual one, and the smallest."""
MIN_ENTRY_CHARS = 160
CLOSING_RULES = (
    "An agent was stopped before it finished. From its log, tell the user in a few sentences what it found, "
    "and what it did not get to. Claim nothing that the log does not show."
)


def digest(state: TaskState, max_chars: int) -> str:
    """One line for each thing said or called. When they do not all fit, the latest stay."""
    entries = [entry for step in state.steps for entry in _entries(step)]
    kept = entries[-max(1, max_chars // MIN_ENTRY_CHARS) :]
    lines = [f"- {shorten(entry, max_chars // len(kept))}" for entry in kept]
    if omitted := len(entries) - len(kept):
        lines.insert(0, f"- ({omitted:,} earlier, left out)")
    return "\n".join(lines)


def partial_answer(state: TaskState, max_chars: int) -> str:
    """An answer that costs nothing to make."""
    if not state.steps:
        return "Stopped before the first step, so nothing was done."
    if not state.steps[-1].message.tool_calls and state.last_words:
        refusal = state.evaluations[-1] if state.evaluations and not state.evaluations[-1].passed else None
        return f"{state.last_words}\n\n[Not accepted: {refusal.reason}]" if refusal else state.last_words
    found = digest(state, max_chars)
    return f"Unfinished after {count(len(state.steps), 'step')}." + (f" So far:\n{found}" if found else "")


def closing_prompt(state: TaskState, reason: str, max_chars: int) -> Prompt:
    """A one-off request, on a digest and not the history, so that its cost has a small, fixed bound."""
    request = shorten(state.request.prompt, max_chars // 4)
    text = f"Request: {request}\nStopped: {reason}\nLog:\n{digest(state, max_chars * 3 // 4)}"
    return Prompt(CLOSING_RULES, (UserMessage(text),))


def _entries(step: Step) -> list[str]:
    entries = [step.message.text] if step.message.text.strip() else []
    for call in step.message.tool_calls:
        if result := step.results.get(call.id):
            outcome = result.content if result.status == "ok" else f"failed: {result.content}"
        else:
            outcome = "outcome unknown" if call.id in step.started else "not run"
        entries.append(f"{call.name} {shorten(call.arguments, 80)} → {outcome}")
    return entries
