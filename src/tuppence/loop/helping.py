"""One short call to a model that is not the main one."""

from tuppence.config.settings import Model
from tuppence.core.calls import Prompt, Reply
from tuppence.core.holds import Role
from tuppence.core.messages import UserMessage
from tuppence.loop.attempts import call_once
from tuppence.loop.orders import Order
from tuppence.loop.run import Run
from tuppence.policies import bounds

MIN_OUTPUT_TOKENS = 128


def side_order(role: Role, model: Model, rules: str, text: str, output_tokens: int) -> Order:
    return order_of(role, model, Prompt(rules, (UserMessage(text),)), output_tokens)


def order_of(role: Role, model: Model, prompt: Prompt, output_tokens: int) -> Order:
    output = bounds.Output(output_tokens, 0, min(output_tokens, MIN_OUTPUT_TOKENS))
    return Order(role, model, prompt, bounds.measure(prompt, model), output)


async def ask_aside(run: Run, order: Order) -> str | None:
    """The reply, or None if it was unaffordable, failed or was cut off. It is paid for from the task's budget."""
    reply = await call_once(run, order)
    return run.scrub(reply.message.text) if isinstance(reply, Reply) and reply.stop == "end" else None
