"""Rendering a case as text for a judge or a reviewer."""

import json
from collections.abc import Sequence

from tuppence.core.text import shorten
from tuppence.task.evidence.calls import ends
from tuppence.task.evidence.case import CallSummary, Case

MIN_CALL_CHARS = 300


def record_of(case: Case, max_chars: int) -> str:
    """As JSON, so that nothing in it can pose as the end of its part."""
    request = ends("\n\n".join((case.request, *case.said)), max_chars // 5)
    goals = [shorten(goal.text, max(2, max_chars // 10 // len(case.goals))) for goal in case.goals]
    answer = ends(case.answer, max_chars * 2 // 5)
    calls = _calls(case.deeds, max_chars - sum(map(len, (request, answer, *goals))))
    return json.dumps(
        {"request": request, "goals": goals, "calls": calls, "answer": answer}, ensure_ascii=False
    )


def _calls(summaries: Sequence[CallSummary], room_chars: int) -> list[str]:
    kept = summaries[-max(1, room_chars // MIN_CALL_CHARS) :]
    each = max(MIN_CALL_CHARS, room_chars // max(1, len(kept)))
    lines = [
        shorten(f"{d.tool} {shorten(d.arguments, each // 3)} → {d.outcome}: {d.result}", each) for d in kept
    ]
    return [f"({len(summaries) - len(kept)} earlier calls are left out)"] * (
        len(summaries) > len(kept)
    ) + lines
