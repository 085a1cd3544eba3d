"""Asking a model to score an answer, and reading what it says."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, TypeAlias

from tuppence.core.calls import Prompt
from tuppence.core.messages import AssistantMessage, Json, UserMessage
from tuppence.core.text import shorten, well_formed

Rubric: TypeAlias = Sequence[tuple[str, str]]

MAX_ISSUES = 3
MAX_ISSUE_CHARS = 160
MAX_TOKENS = 300
_MAX_REPLY_CHARS = 8_000
_MAX_OBJECTS_TRIED = 20
_OUT_OF_TEN = re.compile(
    r"(?<![\w./-])(\d{1,2}(?:\.\d+)?) ?(?:/|out of) ?10(?![\d/]|\.\d)", re.IGNORECASE | re.ASCII
)


@dataclass(frozen=True, slots=True)
class RubricScore:
    score: float
    """The mean over the criteria, from 1 to 10."""
    issues: tuple[str, ...] = ()


def question(prompt: Prompt, answer: str, rubric: Rubric) -> Prompt:
    """The scoring prompt. It extends the task's prompt, so the engine can reuse its cache."""
    criteria = "\n".join(f"{name}: {meaning}" for name, meaning in rubric)
    scores = ", ".join(f"{json.dumps(name, ensure_ascii=False)}: N" for name, _ in rubric)
    text = (
        "Review the answer above as a strict editor. List its real faults, if any, in a few words each. "
        f"Then score it from 1 (useless) to 10 (flawless) on each criterion.\n{criteria}\n"
        f'Reply with JSON only: {{"issues": [...], "scores": {{{scores}}}}}'
    )
    return replace(prompt, messages=(*prompt.messages, AssistantMessage(answer), UserMessage(text)))


def schema(rubric: Rubric) -> Json:
    """The issues come first, so that the scores can follow from them."""
    issue = {"type": "string", "maxLength": MAX_ISSUE_CHARS}
    score = {"type": "integer", "enum": list(range(1, 11))}
    return _object(
        {
            "issues": {"type": "array", "items": issue, "maxItems": MAX_ISSUES},
            "scores": _object({name: score for name, _ in rubric}),
        }
    )


def _object(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def read_score(reply: str, rubric: Rubric) -> RubricScore | None:
    """From JSON anywhere in the reply, or else from "N/10". None when neither can be read."""
    reply = reply[:_MAX_REPLY_CHARS]
    for opening in list(re.finditer(r"\{", reply))[:_MAX_OBJECTS_TRIED]:
        try:
            value, _ = json.JSONDecoder().raw_decode(reply, opening.start())
        except (ValueError, RecursionError):
            continue
        if score := _from_json(value, rubric):
            return score
    scores = [_score(found) for found in _OUT_OF_TEN.findall(reply)]
    return RubricScore(fmean(filter(None, scores))) if scores and all(scores) else None


def _from_json(value: Json, rubric: Rubric) -> RubricScore | None:
    given = value["scores"] if isinstance(value.get("scores"), dict) else value
    given = {name.casefold(): score for name, score in given.items()}
    scores = [_score(given.get(name.casefold())) for name, _ in rubric]
    if not any(scores):
        scores = [_score(value.get("score"))]
    if not all(scores):
        return None
    said = value.get("issues")
    issues = [issue for issue in (said if isinstance(said, list) else [said]) if isinstance(issue, str)]
    kept = [well_formed(shorten(issue, MAX_ISSUE_CHARS)) for issue in issues if issue.strip()]
    return RubricScore(fmean(filter(None, scores)), tuple(dict.fromkeys(kept))[:MAX_ISSUES])


def _score(value: Any) -> float | None:
    if isinstance(value, str) and (number := re.fullmatch(r"(\d{1,2}(?:\.\d+)?)(?: ?/ ?10)?", value.strip())):
        value = float(number[1])
    if isinstance(value, bool) or not isinstance(value, int | float) or not 1 <= value <= 10:
        return None
    return float(value)
