"""Generate, score, repair for a local model's tool steps. Tries cost nothing, and only the best is a step."""

from dataclasses import replace

from tuppence.core.calls import Reply
from tuppence.core.messages import AssistantMessage
from tuppence.local.text_calls import calls_in
from tuppence.loop.gateway import Order
from tuppence.loop.run import Run
from tuppence.policies.verdicts import Halt


async def mend(run: Run, order: Order, reply: Reply) -> Reply | Halt:
    message = reply.message
    if calls := calls_in(message.text, {t.name for t in order.prompt.tools}):
        return replace(reply, message=AssistantMessage("", calls, ({"content": message.text},)))
    return reply
