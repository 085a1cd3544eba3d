"""Running a task's checks on one answer."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tuppence.checks.cpu_limit import CpuLimit
from tuppence.checks.custom import CustomCheck
from tuppence.checks.instructions import NOUNS, amount, quoted, requirement, with_schema
from tuppence.checks.json_schema import problems
from tuppence.checks.lengths import measure
from tuppence.checks.parser import read_json, read_label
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
from tuppence.core.text import count, shorten, well_formed
from tuppence.tools.base import ToolFailure
from tuppence.tools.threads import start_thread

MAX_ANSWER_CHARS = 1_000_000
MAX_ISSUE_CHARS = 1_000
CPU_S = 2.0
"""The CPU time allowed for all of one answer's declarative checks together."""


@dataclass(frozen=True, slots=True)
class Checked:
    text: str
    """The answer as it was checked: JSON out of its code fence, a label in its declared spelling."""
    issues: tuple[str, ...]
    """One for each check that failed."""
    passed: tuple[Check, ...] = ()


async def run_checks(
    text: str, checks: Sequence[Check], output_schema: Json | None, custom: Mapping[str, CustomCheck]
) -> Checked:
    """A check that cannot reach a verdict is an issue, never a pass."""
    checks = with_schema(checks, output_schema)
    if not checks:
        return Checked(text, ())
    if len(text) > MAX_ANSWER_CHARS:
        return Checked(text, (f"The answer is too long to check: over {MAX_ANSWER_CHARS:,} characters.",))
    try:
        checked = await start_thread("checks", lambda: _run_declarative(text, checks))
    except ToolFailure as failure:
        return Checked(text, (f"The checks could not run: {shorten(failure.outcome.content, 200)}",))
    named = [check for check in checks if isinstance(check, PythonCheck)]
    issues = await asyncio.gather(*(_run_custom(checked.text, check, custom) for check in named))
    passed = (check for check, issue in zip(named, issues, strict=True) if not issue)
    return Checked(checked.text, (*checked.issues, *filter(None, issues)), (*checked.passed, *passed))


async def _run_custom(text: str, check: PythonCheck, custom: Mapping[str, CustomCheck]) -> str | None:
    if check.name not in custom:
        return f"The check {check.name} is not configured."
    issue = await custom[check.name].issue(text)
    return issue and f"{issue} {requirement(check)}".strip()


def _run_declarative(text: str, checks: Sequence[Check]) -> Checked:
    text = _normalised(well_formed(text).strip(), checks)
    cpu_limit = CpuLimit(CPU_S)
    issues, passed = [], []
    for check in checks:
        if isinstance(check, PythonCheck):
            continue
        try:
            cpu_limit.left_s()
            issue = _issue(text, check, cpu_limit)
        except TimeoutError:
            issue = f"The {check.type} check ran out of time."
        if issue:
            issues.append(well_formed(shorten(issue, MAX_ISSUE_CHARS)))
        else:
            passed.append(check)
    return Checked(text, tuple(issues), tuple(passed))


def _normalised(text: str, checks: Sequence[Check]) -> str:
    if any(isinstance(check, SchemaCheck) for check in checks):
        with suppress(ValueError):
            return read_json(text)[0]
        return text
    for check in checks:
        if isinstance(check, LabelsCheck) and (label := read_label(text, check.labels)):
            return label
    return text


def _issue(text: str, check: Check, cpu_limit: CpuLimit) -> str | None:
    """What was found and what is wanted, in words that a model can act on."""
    found = ""
    match check:
        case SchemaCheck():
            return _schema_issue(text, check.json_schema, cpu_limit)
        case LabelsCheck() if read_label(text, check.labels) is None:
            return f'"{shorten(text, 60)}" is not one of the labels.'
        case LengthCheck() if not _within(size := measure(text, check.unit), check.min, check.max):
            found = f"The answer has {count(size, NOUNS[check.unit])}."
        case ContainsCheck():
            times = {phrase: _occurrences(phrase, text, check, cpu_limit) for phrase in check.text}
            wrong = {phrase: n for phrase, n in times.items() if not _within(n, check.min, check.max)}
            if wrong and check.min is check.max is None:
                return f"The answer must include {quoted(wrong, 'and')}."
            found = " ".join(f'"{phrase}" occurs {count(n, "time")}.' for phrase, n in wrong.items())
        case ExcludesCheck():
            if used := [phrase for phrase in check.text if _occurrences(phrase, text, check, cpu_limit)]:
                return f"The answer must not use {quoted(used, 'or')}."
        case EdgeCheck():
            said, wanted = (t if check.case_sensitive else t.casefold() for t in (text, check.text.strip()))
            if not (said.startswith(wanted) if check.type == "starts_with" else said.endswith(wanted)):
                return f'The answer must {check.type.replace("s_", " ")} "{check.text}".'
        case PatternCheck():
            enough = (check.min or 1) if check.max is None else None
            if not _within(matched := cpu_limit.count(check.pattern, text, enough), check.min, check.max):
                if check.min is check.max is None:
                    return requirement(check)
                return f"{requirement(check)} (Found {matched:,}; wanted {amount(check.min, check.max, 'time')}.)"
        case NotPatternCheck() if cpu_limit.matches(check.pattern, text):
            return requirement(check)
    return f"{found} {requirement(check)}" if found else None


def _schema_issue(text: str, schema: Json, cpu_limit: CpuLimit) -> str | None:
    try:
        value = read_json(text)[1]
    except ValueError as error:
        return f"The answer is not valid JSON: {error}."
    found = problems(value, schema, cpu_limit)
    return f"The JSON breaks its schema: {'; '.join(found)}." if found else None


def _within(number: int, least: int | None, most: int | None) -> bool:
    if least is None and most is None:
        return number > 0
    return (least or 0) <= number and (most is None or number <= most)


def _occurrences(phrase: str, text: str, check: ContainsCheck | ExcludesCheck, cpu_limit: CpuLimit) -> int:
    cpu_limit.left_s()
    if not check.case_sensitive:
        phrase, text = phrase.casefold(), text.casefold()
    if check.whole_words:
        return cpu_limit.count(rf"(?<!\w){re.escape(phrase)}(?!\w)", text)
    return text.count(phrase)
