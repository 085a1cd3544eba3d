"""How a task whose answer is sent as a message says that there is nothing to send."""

import re

NOTHING = "NOTHING_TO_REPORT"
NOTE = (
    f"Your answer is sent to the user as a message. If there is nothing to tell them, answer only {NOTHING}."
)
MAX_REMARK_CHARS = 200

_WORDS = re.compile(r"[\W_]*nothing[\W_]{1,2}to[\W_]{1,2}report[\W_]*", re.I)


def says_nothing(answer: str) -> bool:
    """The phrase alone, however it is dressed, or the exact word on a line below one short remark."""
    *above, last = [line.strip() for line in answer.splitlines() if any(map(str.isalnum, line))] or [answer]
    if not _WORDS.fullmatch(last):
        return not answer.strip()
    if not above:
        return True
    # Below a heading, or a longer text, it is one part of a report.
    remark = above[0].rstrip("*_ ")
    return NOTHING in last and len(above) == 1 and len(remark) <= MAX_REMARK_CHARS and remark[-1] in ".。"
