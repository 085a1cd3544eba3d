"""Discards a flawed reply and corrects the model. In the history it would teach the model to do it again."""

from tuppence.config.modes import applies
from tuppence.core.calls import Reply
from tuppence.core.journal.events import OUT_OF_ROOM, Decided, Discarded, Nudged
from tuppence.features.guards.flaws import correction, flaw_in
from tuppence.task.context import Context
from tuppence.task.model_request import ModelRequest
from tuppence.task.verdicts import Halt, Nudge

REPETITION = "repetition"
BAD_CALL = "bad_call"
KEPT_CHARS = 4000


async def screen_reply(task: Context, request: ModelRequest, reply: Reply) -> Reply | str:
    """The reply, or the name of the flaw for which it is discarded."""
    message, mode = reply.message, task.config.mode("flawed_replies")
    if reply.stop == "bad_calls" and not message.tool_calls:
        return BAD_CALL
    # An empty reply cannot be sent back or be an answer, whatever the mode.
    blank = not message.text.strip()
    if message.tool_calls or reply.stop == "refusal" or (mode == "off" and not blank):
        return reply
    prompt = request.prompt
    flaw = flaw_in(message, task.state.request.prompt, prompt.system, bool(prompt.tools), task.config.guards)
    if reply.stop == "length":
        flaw = OUT_OF_ROOM if flaw in ("empty", "thinking_only") else None
    if blank:
        return flaw or "empty"
    if flaw and applies(task, "flawed_replies", f"the reply is flawed: {flaw}", has_own_event=True):
        return flaw
    return reply


def discard(task: Context, flaw: str, text: str) -> Halt | None:
    """Journal the reply, then correct the model, or stop if that has been tried often enough."""
    task.record(Discarded(flaw, text[:KEPT_CHARS]))
    flaws = task.state.flaws
    verdict: Nudge | Halt
    if flaw != REPETITION:
        verdict = correction([each for each in flaws if each != REPETITION], task.config.guards)
    elif flaws.count(REPETITION) > 1:
        verdict = Halt("stopped", "its reply repeated the same sentence again after a warning")
    else:
        advice = (
            "Your reply kept repeating a sentence, and was cut off. Answer again, saying each thing once."
        )
        verdict = Nudge(advice, "the reply repeated a sentence")
    task.record(Decided(REPETITION if flaw == REPETITION else "flawed_replies", verdict.reason))
    if isinstance(verdict, Halt):
        return verdict
    task.record(Nudged(verdict.text))
    return None
