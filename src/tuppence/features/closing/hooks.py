"""Writes the closing summary of a task that hit a limit, and keeps money back to pay for it."""

from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Prompt, Reply
from tuppence.core.holds import Refused
from tuppence.core.messages import UserMessage
from tuppence.gateway.spend import Overridden
from tuppence.task.context import Context, WithModels
from tuppence.task.model_request import ModelRequest, short_request
from tuppence.task.prompt.digest import CLOSING_RULES, DIGEST_CHARS, closing_prompt, partial_answer
from tuppence.task.roles import helper_model


async def closing_answer(task: WithModels, reason: str) -> str:
    """A helper model's summary where one is affordable, and otherwise one made from the journal."""
    state = task.state
    if state.closing and state.closing[0] == len(state.steps):
        return state.closing[1]
    found_something = (
        state.steps and state.steps[-1].message.tool_calls and any(s.results for s in state.steps)
    )
    if found_something and (model := _helper(task)):
        for max_chars in DIGEST_CHARS:
            try:
                outcome = await task.call_model(
                    _request(task, model, closing_prompt(state, reason, max_chars))
                )
            except Overridden:
                continue
            if isinstance(outcome, Reply) and not outcome.message.tool_calls and outcome.message.text.strip():
                return outcome.message.text.strip()
            if not isinstance(outcome, Refused):
                break
    return partial_answer(state, DIGEST_CHARS[0])


def closing_allowance_nanousd(task: Context) -> int:
    """What ordinary steps leave of the task's budget: nothing, if its share would not pay for a summary."""
    if (model := _helper(task)) is None:
        return 0
    return task.memo(
        ("allowance", model.basis, task.state.most_nanousd), lambda: _allowance_nanousd(task, model)
    )


def _allowance_nanousd(task: Context, model: Model) -> int:
    full, least = (
        _request(task, model, Prompt(CLOSING_RULES, (UserMessage(" " * chars),))).hold("", datetime.now(UTC))
        for chars in DIGEST_CHARS
    )
    share = int(task.state.most_nanousd * task.config.loop.closing_share)
    if share < least.worst_nanousd(least.min_output_tokens):
        return 0
    return min(share, full.worst_nanousd(full.max_output_tokens))


def _helper(task: Context) -> Model | None:
    """A task that ran on the embedded model stays free."""
    segment = task.state.segment
    if segment and (used := task.settings.models.get(segment.model)) and used.is_floor:
        return None
    return helper_model(task.settings)


def _request(task: Context, model: Model, prompt: Prompt) -> ModelRequest:
    return short_request("helper", model, prompt, task.config.loop.closing_tokens)
