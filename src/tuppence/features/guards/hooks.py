"""Keeping out of the history a reply that would only teach the model to go on in the same way."""

from tuppence.config.modes import applies
from tuppence.core.calls import Reply
from tuppence.core.journal.events import OUT_OF_ROOM, Decided, Discarded, Nudged
from tuppence.features.guards.flaws import correction, flaw_in
from tuppence.task.context import Context
from tuppence.task.model_request import ModelRequest
from tuppence.task.verdicts import Halt, Nudge

REPETITION = "repetition"
KEPT_CHARS = 4000


async def screen_reply(task: Context, request: ModelRequest, reply: Reply) -> Reply | str:
    return _flaw_of(task, request, reply) or reply


def _flaw_of(task: Context, request: ModelRequest, reply: Reply) -> str | None:
    message, mode = reply.message, task.config.mode("flawed_replies")
    # An empty reply cannot be sent back or be an answer, whatever the mode.
    blank = not message.text.strip()
    if message.tool_calls or reply.stop == "refusal" or (mode == "off" and not blank):
        return None
    flaw = flaw_in(
        message,
        task.state.request.prompt,
        request.prompt.system,
        bool(request.prompt.tools),
        task.config.guards,
    )
    if reply.stop == "length":
        flaw = OUT_OF_ROOM if flaw in ("empty", "thinking_only") else None
    if (
        flaw
        and not blank
        and not applies(task, "flawed_replies", f"the reply is flawed: {flaw}", has_own_event=True)
    ):
        return None
    return flaw or ("empty" if blank else None)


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
