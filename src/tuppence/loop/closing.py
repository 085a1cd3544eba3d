"""Letting a task that hit a limit say what it found."""

from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Prompt, Reply
from tuppence.core.holds import Refused
from tuppence.core.messages import UserMessage
from tuppence.gateway.spending import Overridden
from tuppence.loop.attempts import call_once
from tuppence.loop.helping import order_of
from tuppence.loop.orders import Order
from tuppence.loop.run import Run
from tuppence.policies.roles import helper_model
from tuppence.prompt.digest import CLOSING_RULES, closing_prompt, partial_answer

DIGEST_CHARS = (6000, 1000)
"""The log that a closing summary reads: in full, or at least."""


async def closing_answer(run: Run, reason: str) -> str:
    """A helper model's summary where one is affordable, and otherwise the journal's own."""
    state = run.state
    if state.closing and state.closing[0] == len(state.steps):
        return state.closing[1]
    found_something = (
        state.steps and state.steps[-1].message.tool_calls and any(s.results for s in state.steps)
    )
    if found_something and (model := _helper(run)):
        for max_chars in DIGEST_CHARS:
            try:
                outcome = await call_once(
                    run, helper_order(run, model, closing_prompt(state, reason, max_chars))
                )
            except Overridden:
                continue
            if isinstance(outcome, Reply) and not outcome.message.tool_calls and outcome.message.text.strip():
                return outcome.message.text.strip()
            if not isinstance(outcome, Refused):
                break
    return partial_answer(state, DIGEST_CHARS[0])


def closing_allowance_nanousd(run: Run) -> int:
    """What ordinary steps leave of the task's budget: nothing, if its share would not pay for a summary."""
    if (model := _helper(run)) is None:
        return 0
    if (key := (model.name, run.state.most_nanousd)) not in run.allowances:
        run.allowances[key] = _allowance_nanousd(run, model)
    return run.allowances[key]


def _allowance_nanousd(run: Run, model: Model) -> int:
    full, least = (
        helper_order(run, model, Prompt(CLOSING_RULES, (UserMessage(" " * chars),))).hold(
            "", datetime.now(UTC)
        )
        for chars in DIGEST_CHARS
    )
    share = int(run.state.most_nanousd * run.config.loop.closing_share)
    if share < least.worst_nanousd(least.min_output_tokens):
        return 0
    return min(share, full.worst_nanousd(full.max_output_tokens))


def _helper(run: Run) -> Model | None:
    """A task that ran on the embedded model stays free."""
    segment = run.state.segment
    if segment and (used := run.settings.models.get(segment.model)) and used.is_floor:
        return None
    return helper_model(run.settings)


def helper_order(run: Run, model: Model, prompt: Prompt) -> Order:
    return order_of("helper", model, prompt, run.config.loop.closing_tokens)
