"""Words each check as an instruction to a model."""

import json
from collections.abc import Iterable, Sequence

from tuppence.core.checks import (
    Check,
    ContainsCheck,
    EdgeCheck,
    ExcludesCheck,
    LabelsCheck,
    LengthCheck,
    NotPatternCheck,
    PatternCheck,
    PythonCheck,
    SchemaCheck,
)
from tuppence.core.messages import Json
from tuppence.core.text import count

NOUNS = {
    "chars": "character",
    "words": "word",
    "sentences": "sentence",
    "paragraphs": "paragraph",
    "lines": "line",
    "bullets": "bullet point",
}


def with_schema(checks: Sequence[Check], output_schema: Json | None) -> tuple[Check, ...]:
    """The output schema is one more check. It was validated with the request."""
    if output_schema is None:
        return tuple(checks)
    return (SchemaCheck.model_construct(type="json_schema", json_schema=output_schema), *checks)


def describe_checks(checks: Sequence[Check], output_schema: Json | None) -> str:
    """The requirements in words, to be appended to the user's message; empty when there are none."""
    lines = dict.fromkeys(filter(None, map(requirement, with_schema(checks, output_schema))))
    # Neither a list nor a heading, since a small model imitates the layout of its prompt.
    return "\n".join(lines)


def requirement(check: Check) -> str:
    if check.description:
        return check.description
    match check:
        case SchemaCheck(json_schema=schema) if schema:
            return (
                f"Reply with JSON only, valid against this schema: {json.dumps(schema, ensure_ascii=False)}"
            )
        case SchemaCheck():
            return "Reply with JSON only."
        case LengthCheck():
            return f"Write {amount(check.min, check.max, NOUNS[check.unit])}."
        case ContainsCheck(min=None, max=None):
            return f"Include {quoted(check.text, 'and')}."
        case ContainsCheck():
            each = " each" if len(check.text) > 1 else ""
            return f"Use {quoted(check.text, 'and')} {amount(check.min, check.max, 'time')}{each}."
        case ExcludesCheck():
            return f"Do not use {quoted(check.text, 'or')}."
        case EdgeCheck():
            return f"{'Start' if check.type == 'starts_with' else 'End'} with {quoted([check.text], '')}."
        case PatternCheck():
            times = "" if check.min is check.max is None else f" {amount(check.min, check.max, 'time')}"
            return f"The answer must match this regular expression{times}: {check.pattern}"
        case NotPatternCheck():
            return f"The answer must not match this regular expression: {check.pattern}"
        case LabelsCheck():
            labels = map(_as_listed, check.labels)
            return f"Reply with exactly one of these labels and nothing else: {', '.join(labels)}"
        case PythonCheck():
            return ""


def amount(least: int | None, most: int | None, noun: str) -> str:
    if most is None:
        return f"at least {count(least or 0, noun)}"
    if least == most:
        return f"exactly {count(most, noun)}"
    return f"{least:,} to {count(most, noun)}" if least else f"at most {count(most, noun)}"


def quoted(texts: Iterable[str], conjunction: str) -> str:
    *others, last = (f'"{text}"' for text in texts)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def _as_listed(label: str) -> str:
    return f'"{label}"' if "," in label else label
