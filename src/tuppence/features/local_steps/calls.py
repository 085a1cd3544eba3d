"""Faults in the calls of a local model, found before any of them runs."""

import re
from collections.abc import Iterator, Sequence

from tuppence.core.messages import ToolCall
from tuppence.features.local_steps.step import (
    FACT_CHARS,
    Doubt,
    Fault,
    LocalStep,
    essence,
    whether_met,
    whether_only_asked,
)
from tuppence.providers.fields import arguments_object
from tuppence.task.evidence.actions import action_of
from tuppence.tools.base import Tool
from tuppence.tools.call import check_call
from tuppence.tools.search.words import terms

_ONLY_ASKS = re.compile(r"\s*(?:what|which|who|when|where|why|how)\b[^.!?]*\?\s*\Z", re.I)


def sound_calls(calls: Sequence[ToolCall], scene: LocalStep) -> tuple[ToolCall, ...]:
    """Without any write that was made up before the reads beside it could decide it."""
    reads = tuple(call for call in calls if not scene.writes(call.name))
    guessing = scene.is_conditional or any(call.name in ("Write", "Edit") for call in calls)
    return reads if reads and guessing else tuple(calls)


def was_a_false_lead(fault: Fault, calls: Sequence[ToolCall], scene: LocalStep) -> bool:
    """Made to look something more up, the model had nothing to look up, and invented a number."""
    shown = {name for name, _ in scene.facts}
    return fault.kind == "unfinished" and any(
        type(value) is int and name not in shown and not scene.has_seen(str(value))
        for call in calls
        if any(tool.spec.name == call.name for tool in scene.look_ups)
        for name, value in arguments_object(call.arguments).items()
        if name in scene.tools[call.name].spec.parameters.get("required", ())
    )


def faults_in_calls(calls: Sequence[ToolCall], scene: LocalStep) -> Iterator[Fault | Doubt]:
    for call in calls:
        if isinstance(problem := check_call(call, scene.tools), str):
            # The error for a deferred tool brings its schema, which is more help.
            if call.name in scene.offered or call.name not in scene.tools:
                meant = (
                    [scene.offered[call.name]] if call.name in scene.offered else [*scene.offered.values()]
                )
                yield Fault("malformed", f"a call was malformed: {problem}", problem, meant)
        elif _is_a_repeat(call, scene) and (scene.writes(call.name) or len(calls) == 1):
            advice = f"You have the result of {call.name}. Answer the request."
            yield Fault("repeated", f"it repeated its call to {call.name}", advice)
        elif scene.writes(call.name) and not scene.amended:
            yield from _in_write(call, scene)


def _is_a_repeat(call: ToolCall, scene: LocalStep) -> bool:
    """It has been made, and nothing has been changed since."""
    if call.name == "Bash" or scene.tools[call.name].polling or scene.amended:
        return False
    for earlier, _ in reversed(scene.made):
        if essence(earlier) == essence(call):
            return True
        if scene.writes(earlier.name) or earlier.name == "Bash":
            break
    return False


def _in_write(call: ToolCall, scene: LocalStep) -> Iterator[Fault | Doubt]:
    name = call.name
    if not _is_asked_for(name, scene):
        fault = Fault(
            "unwanted", f"the request does not ask for {name}", "Change nothing. Answer the request."
        )
        yield fault if _ONLY_ASKS.match(scene.request) else whether_only_asked(fault, scene)
    if scene.is_conditional and not scene.worked and len(scene.made) < 2 and scene.reads:
        likely = [tool for tool in scene.reads if scene.asked_of(tool)]
        advice = "The request has a condition. Before you act, look up whether it holds."
        yield Fault(
            "unchecked", f"it called {name} before checking the condition", advice, likely or scene.reads
        )
    elif scene.worked and scene.hangs_on_condition(name):
        advice = f"The condition for {name} is not met, so it is not called. Answer the request."
        fault = Fault("unwanted", f"the condition for {name} is not met", advice)
        yield whether_met("not met", fault, scene, f"{name} {call.arguments[:FACT_CHARS]}")
    file = str(arguments_object(call.arguments).get("file_path"))
    if name in ("Write", "Edit") and (sources := _unread_sources(file, scene)):
        advice = f"First look up what goes in {file}. Take the arguments from the request."
        yield Fault("unchecked", f"it would write {file} before looking up what goes in it", advice, sources)
    if name == "Write" and {"Read", "Edit"} <= scene.offered.keys() and scene.exists(file):
        if not scene.has_touched(file):
            advice = f"{file} exists. Read it before you change it."
            yield Fault("overwriting", f"it would overwrite {file} unread", advice, [scene.offered["Read"]])
        elif scene.orders_an_edit:
            advice = f"Keep the rest of {file}: replace only the words that must change."
            yield Fault("overwriting", f"it would overwrite all of {file}", advice, [scene.offered["Edit"]])


def _unread_sources(file: str, scene: LocalStep) -> list[Tool]:
    """The reads that the request points to: by another file, or by a tool's own words and something to look up."""
    tried = {call.name for call, _ in scene.made}
    others = [other for other in scene.files if not file.endswith(other)]
    if "Read" in scene.offered.keys() - tried and any(map(scene.has_not_seen, others)):
        return [scene.offered["Read"]]
    if tried & {tool.spec.name for tool in scene.look_ups}:
        return []
    about = scene.reading.instruction
    for name in scene.files:
        about = about.replace(name.lower(), "")
    words = set(terms(about))
    named = any(words & set(terms(tool.spec.name)) & scene.asked_of(tool) for tool in scene.look_ups)
    is_due = named and re.search(r"\d", about) and not scene.exists(file)
    return [tool for tool in scene.look_ups if scene.asked_of(tool)] if is_due else []


def _is_asked_for(tool: str, scene: LocalStep) -> bool:
    """By the request's own words, so far as they can be read without a model."""
    if action_of(tool, scene.actions) in scene.reading.asks:
        return True
    if tool in ("Write", "Edit"):
        return not scene.reading.question or scene.orders_an_edit or not all(map(scene.exists, scene.files))
    return bool(scene.words & set(terms(tool)[:1])) and not _ONLY_ASKS.match(scene.request)
