"""Faults in the calls of a local model, found before any of them runs."""

import re
from collections.abc import Iterator, Sequence

from tuppence.core.messages import ToolCall
from tuppence.features.local_steps.step import (
    FACT_CHARS,
    Doubt,
    Fault,
    LocalStep,
    condition_doubt,
    intent_doubt,
    name_and_arguments,
)
from tuppence.providers.fields import arguments_object
from tuppence.task.evidence.actions import action_of
from tuppence.tools.base import Tool
from tuppence.tools.call import check_call
from tuppence.tools.search.words import terms

_ONLY_ASKS = re.compile(r"\s*(?:what|which|who|when|where|why|how)\b[^.!?]*\?\s*\Z", re.I)


def without_premature_writes(calls: Sequence[ToolCall], step: LocalStep) -> tuple[ToolCall, ...]:
    """Without any write that was made up before the reads beside it could decide it."""
    reads = tuple(call for call in calls if not step.writes(call.name))
    guessing = step.is_conditional or any(call.name in ("Write", "Edit") for call in calls)
    return reads if reads and guessing else tuple(calls)


def invents_an_argument(fault: Fault, calls: Sequence[ToolCall], step: LocalStep) -> bool:
    """Whether the model, told to look up more when there was nothing to look up, made up a number."""
    shown = {name for name, _ in step.facts}
    return fault.kind == "unfinished" and any(
        type(value) is int and name not in shown and not step.has_seen(str(value))
        for call in calls
        if any(tool.spec.name == call.name for tool in step.look_ups)
        for name, value in arguments_object(call.arguments).items()
        if name in step.tools[call.name].spec.parameters.get("required", ())
    )


def faults_in_calls(calls: Sequence[ToolCall], step: LocalStep) -> Iterator[Fault | Doubt]:
    for call in calls:
        if isinstance(problem := check_call(call, step.tools), str):
            # The error for a deferred tool brings its schema, which is more help.
            if call.name in step.offered or call.name not in step.tools:
                meant = [step.offered[call.name]] if call.name in step.offered else [*step.offered.values()]
                yield Fault("malformed", f"a call was malformed: {problem}", problem, meant)
        elif _is_a_repeat(call, step) and (step.writes(call.name) or len(calls) == 1):
            advice = f"You have the result of {call.name}. Answer the request."
            yield Fault("repeated", f"it repeated its call to {call.name}", advice)
        elif step.writes(call.name) and not step.amended:
            yield from _faults_in_write(call, step)


def _is_a_repeat(call: ToolCall, step: LocalStep) -> bool:
    """It has been made, and nothing has been changed since."""
    if call.name == "Bash" or step.tools[call.name].polling or step.amended:
        return False
    for earlier, _ in reversed(step.made):
        if name_and_arguments(earlier) == name_and_arguments(call):
            return True
        if step.writes(earlier.name) or earlier.name == "Bash":
            break
    return False


def _faults_in_write(call: ToolCall, step: LocalStep) -> Iterator[Fault | Doubt]:
    name = call.name
    if not _is_asked_for(name, step):
        fault = Fault(
            "unwanted", f"the request does not ask for {name}", "Change nothing. Answer the request."
        )
        yield fault if _ONLY_ASKS.match(step.request) else intent_doubt(fault, step)
    if step.is_conditional and not step.worked and len(step.made) < 2 and step.reads:
        likely = [tool for tool in step.reads if step.asked_of(tool)]
        advice = "The request has a condition. Before you act, look up whether it holds."
        yield Fault(
            "unchecked", f"it called {name} before checking the condition", advice, likely or step.reads
        )
    elif step.worked and step.depends_on_condition(name):
        advice = f"The condition for {name} is not met, so it is not called. Answer the request."
        fault = Fault("unwanted", f"the condition for {name} is not met", advice)
        yield condition_doubt("not met", fault, step, f"{name} {call.arguments[:FACT_CHARS]}")
    file = str(arguments_object(call.arguments).get("file_path"))
    if name in ("Write", "Edit") and (sources := _unread_sources(file, step)):
        advice = f"First look up what goes in {file}. Take the arguments from the request."
        yield Fault("unchecked", f"it would write {file} before looking up what goes in it", advice, sources)
    is_blind = name == "Edit" and "Read" in step.offered and step.has_not_seen(file)
    if is_blind and not step.has_seen(str(arguments_object(call.arguments).get("old_string"))):
        advice = f"Read {file} first, to learn the exact text to replace."
        yield Fault("unchecked", f"it guessed at the text of {file}", advice, [step.offered["Read"]])
    if name == "Write" and {"Read", "Edit"} <= step.offered.keys() and step.exists(file):
        if not step.has_touched(file):
            advice = f"{file} exists. Read it before you change it."
            yield Fault("overwriting", f"it would overwrite {file} unread", advice, [step.offered["Read"]])
        elif step.orders_an_edit:
            advice = f"Keep the rest of {file}: replace only the words that must change."
            yield Fault("overwriting", f"it would overwrite all of {file}", advice, [step.offered["Edit"]])


def _unread_sources(file: str, step: LocalStep) -> list[Tool]:
    """The reads that the request points to: by another file, or by a tool's own words and something to look up."""
    tried = {call.name for call, _ in step.made}
    others = [other for other in step.files if not file.endswith(other)]
    if "Read" in step.offered.keys() - tried and any(map(step.has_not_seen, others)):
        return [step.offered["Read"]]
    if tried & {tool.spec.name for tool in step.look_ups}:
        return []
    about = step.parsed.instruction
    for name in step.files:
        about = about.replace(name.lower(), "")
    words = set(terms(about))
    named = any(words & set(terms(tool.spec.name)) & step.asked_of(tool) for tool in step.look_ups)
    is_due = named and re.search(r"\d", about) and not step.exists(file)
    return [tool for tool in step.look_ups if step.asked_of(tool)] if is_due else []


def _is_asked_for(tool: str, step: LocalStep) -> bool:
    """By the request's own words, so far as they can be read without a model."""
    if action_of(tool, step.actions) in step.parsed.asks:
        return True
    if tool in ("Write", "Edit"):
        return not step.parsed.question or step.orders_an_edit or not all(map(step.exists, step.files))
    return bool(step.words & set(terms(tool)[:1])) and not _ONLY_ASKS.match(step.request)
