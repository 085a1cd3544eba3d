"""Keeping out of the history a reply that would only teach the model to go on in the same way."""

from tuppence.core.calls import Reply
from tuppence.core.events import OUT_OF_ROOM, Decided, Discarded, Nudged
from tuppence.loop.orders import Order
from tuppence.loop.run import Run
from tuppence.policies.guard_flaws import correction, flaw_in
from tuppence.policies.verdicts import Halt, Nudge

REPETITION = "repetition"
KEPT_CHARS = 4000


def flaw_of(run: Run, order: Order, reply: Reply) -> str | None:
    message, mode = reply.message, run.config.mode("flawed_replies")
    # An empty reply cannot be sent back or be an answer, whatever the mode.
    blank = not message.text.strip()
    if message.tool_calls or reply.stop == "refusal" or (mode == "off" and not blank):
        return None
    flaw = flaw_in(
        message, run.state.request.prompt, order.prompt.system, bool(order.prompt.tools), run.config.guards
    )
    if reply.stop == "length":
        flaw = OUT_OF_ROOM if flaw in ("empty", "thinking_only") else None
    if flaw and not blank and mode == "shadow":
        run.record(Decided("flawed_replies", f"the reply is flawed: {flaw}", applied=False))
        return None
    return flaw or ("empty" if blank else None)


def discard(run: Run, flaw: str, text: str) -> Halt | None:
    """Journal the reply, then correct the model, or stop if that has been tried often enough."""
    run.record(Discarded(flaw, text[:KEPT_CHARS]))
    flaws = run.state.flaws
    verdict: Nudge | Halt
    if flaw != REPETITION:
        verdict = correction([each for each in flaws if each != REPETITION], run.config.guards)
    elif flaws.count(REPETITION) > 1:
        verdict = Halt("stopped", "its reply repeated the same sentence again after a warning")
    else:
        advice = (
            "Your reply kept repeating a sentence, and was cut off. Answer again, saying each thing once."
        )
        verdict = Nudge(advice, "the reply repeated a sentence")
    run.record(Decided(REPETITION if flaw == REPETITION else "flawed_replies", verdict.reason))
    if isinstance(verdict, Halt):
        return verdict
    run.record(Nudged(verdict.text))
    return None
