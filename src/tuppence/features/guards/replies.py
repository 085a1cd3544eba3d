"""Guards on a reply that gives up, or that was cut off at the output limit."""

from tuppence.task.progress import why_it_gave_up
from tuppence.task.situation import Situation
from tuppence.task.verdicts import Halt, Nudge


def gave_up(now: Situation) -> Halt | Nudge | None:
    step = now.state.steps[-1]
    if (reason := why_it_gave_up(step)) is None:
        return None
    if step.resumed:
        return Nudge("A person has seen that, and asks you to try again.", "a person resumed the task")
    return Halt("needs_human", reason)


def cut_off(now: Situation) -> Nudge | None:
    step = now.state.steps[-1]
    if step.stop == "length" and not step.message.tool_calls:
        text = "Your reply was cut off at the output limit. Continue exactly where it stopped."
        return Nudge(text, "the reply reached the output limit")
    return None
