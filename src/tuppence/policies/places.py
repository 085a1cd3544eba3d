"""Every policy, by its place in the loop and in the order in which it is asked.

A name in `config.schema.POLICIES` can be set to shadow or off. The others are always on.
"""

from collections.abc import Callable

from tuppence.policies import approval, degradation, limits, overriding, replies
from tuppence.policies.guard_calls import call_limit, failing_steps, missing_steps, repeated_calls
from tuppence.policies.guard_similarity import similar_replies
from tuppence.policies.situation import Intent, Situation
from tuppence.policies.verdicts import Ask, Halt, Nudge, Refuse

BEFORE_STEP: dict[str, Callable[[Situation], Halt | None]] = {
    "pause": overriding.pause,
    "limits": limits.step_limit,
    "degradation": degradation.pause,
}

# While streaming and on a reply's arrival, `repetition` and `flawed_replies` can keep it out of the history.
# They are asked in loop/screening.py. `breakers` is asked around each attempt, in loop/passage.py.

BEFORE_TOOL: dict[str, Callable[[Situation, Intent], Ask | Halt | Refuse | None]] = {
    "pause": overriding.pause,
    "override": overriding.disabled_tool,
    "degradation": degradation.no_effects,
    "call_limit": lambda now, intent: call_limit(
        now.state.watched, now.config.guards, intent.name, intent.call_id
    ),
    "approval": approval.approval,
}

# loop/admitting.py asks `lessons` before those, and the record of writes and the rule on addresses after them.
# `calibration` comes last, in loop/calibrating.py.

AFTER_STEP: dict[str, Callable[[Situation], Halt | Nudge | None]] = {
    "gave_up": replies.gave_up,
    "repeated_calls": lambda now: repeated_calls(now.state.watched, now.config.guards, now.polling),
    "failing_steps": lambda now: (
        failing_steps(now.state.watched, now.config.guards, now.polling)
        or missing_steps(now.state, now.config.guards, now.polling)
    ),
    "similar_replies": lambda now: similar_replies(now.state.watched, now.config.guards, now.polling),
    "cut_off": replies.cut_off,
}

# On "done", loop/answering.py hands out the next part of a split task, and then asks `evaluator`, the
# caller's checks and `judge`.
