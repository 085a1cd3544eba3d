"""Signs that a local model has answered before the work is done."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tuppence.features.local_steps.step import Doubt, Fault, LocalStep, condition_doubt, name_and_arguments
from tuppence.local.text_calls import calls_by_name, calls_quoted
from tuppence.task.evidence.actions import action_of
from tuppence.task.evidence.claims import admits_failure, claims_in
from tuppence.tools.base import Tool
from tuppence.tools.search.words import terms
from tuppence.tools.toolset import DEFAULT_TOOLS

MAX_LOOK_UPS = 8
"""With more tools than this to choose from, a shared word is no sign that one is needed."""

_NEXT_CALL = (
    "Make the next call that the request needs. Take its arguments from the request or from a result."
)
_GIVES_UP = re.compile(
    r"\bcannot[:：]|\bi(?: do not have| don't have| can ?not| can't|(?: am|'m) (?:unable|not able))\b"
    r"|\b(?:please|could you|can you) (?:provide|share|specify|tell me)\b"
    r"|no (?:puedo|tengo)|ne (?:peux|dispose) pas|n'ai pas|ich (?:kann|habe) .{0,40}(?:nicht|kein)|无法|不能|没有权限",
    re.I,
)
_MEANS_TO = re.compile(
    r"\b(?:i(?:'ll| will| need to| would need to|(?: am|'m) going to)|let me|let's|(?:you|we) (?:can|need to|should))"
    r" (?:now |first |then )?(?:call|use|check|look|search|read|fetch|retrieve|get|find|run)\b",
    re.I,
)
_ABOUT_TOOLS = re.compile(r"\b(?:tools?|tool_call|json|example|how (?:do i|would|can i|to))\b|工具", re.I)
_AS_CODE = re.compile(r"\[?([\w-]+)\(.*\)\]?", re.S)
_SCHEMA = re.compile(r"""\{\s*["']type["']:\s*["']function["'],\s*["']function["']:""")
_SEARCHES = re.compile(r"\bfiles?\b.*\b(?:mention|contain|refer|say|word|phrase|talk)", re.I)
_SAVES = re.compile(r"\b(?:save|write|store|put|create|export|record)\b")
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[a-z0-9.-]{0,200}[a-z]")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")


def faults_in_answer(text: str, step: LocalStep) -> Iterator[Fault | Doubt]:
    text = text.replace("’", "'")
    used = {call.name for call in step.worked}
    named = [tool for name, tool in step.offered.items() if _names(text, name)]
    talks = any(tool.spec.name not in used for tool in named) or (_MEANS_TO.search(text) and not step.made)
    if (read := step.offered.get("Read")) and any(map(step.has_not_seen, step.files)):
        reason = "it never read the file that the request names"
        yield Fault("unfinished", reason, f"Use Read now. {_NEXT_CALL}", [read])
    # A write is on offer only if the model itself had thought of it.
    choice = [*step.reads, *(tool for tool in named if tool not in step.reads)]
    if choice and (is_garbled(text, step) or (talks and _needs_a_tool(step))):
        yield Fault("described", "it described a call instead of making it", _NEXT_CALL, choice)
    if likely := _likely_reads(text, step):
        names = " or ".join(tool.spec.name for tool in likely)
        yield Fault("unfinished", f"it answered without {names}", f"Use {names} now. {_NEXT_CALL}", likely)
    if not step.made and step.reads and (_GIVES_UP.search(text) or _invents(text, step)):
        yield Fault("untried", "it tried no tool", _NEXT_CALL, step.reads, may_answer=not _needs_a_tool(step))
    only_failed_built_ins = step.made and all(
        call.name in DEFAULT_TOOLS and not worked for call, worked in step.made
    )
    if only_failed_built_ins and step.look_ups and not step.files and _GIVES_UP.search(text):
        yield Fault(
            "untried", "it tried only files that it had made up", _NEXT_CALL, step.look_ups, may_answer=True
        )
    if not step.amended:
        yield from _undone_actions(text, step)
        yield from _unwritten_files(text, step)


def is_garbled(text: str, step: LocalStep) -> bool:
    """It holds a call, or a broken piece of one, that was never made; or it recites the tools' schemas."""
    made = [name_and_arguments(call) for call, _ in step.made]
    as_code = _AS_CODE.fullmatch(text.strip("` \n"))
    parameters = {
        name: (t.accepts or t.spec.parameters).get("properties", {}) for name, t in step.tools.items()
    }
    is_code = as_code and as_code[1] in step.tools
    quoted = [None] if is_code else [*calls_quoted(text), *calls_by_name(text, parameters)]
    recites = _SCHEMA.search(text) and any(name in text for name in step.offered)
    is_unmade = recites or any(call is None or name_and_arguments(call) not in made for call in quoted)
    return bool(is_unmade) and not _ABOUT_TOOLS.search(step.request)


def _names(text: str, tool: str) -> bool:
    """A name such as Read is a plain word too, unless it is set as code."""
    name = re.escape(tool)
    return bool(re.search(rf"[`\"']{name}[`\"'(]|\b{name}\(" if tool.isalpha() else rf"\b{name}\b", text))


def _needs_a_tool(step: LocalStep) -> bool:
    """False for a question that needs no tool, or one about the tools themselves."""
    names_something = step.made or step.files or _FIGURE.search(step.request) or "file" in step.words
    writes_prose = step.parsed.about_text and not step.files
    return bool(names_something) and not writes_prose and not _ABOUT_TOOLS.search(step.request)


def _likely_reads(text: str, step: LocalStep) -> list[Tool]:
    """The reads that are likely to give what is missing. None is asked twice with nothing learnt between."""
    last = max((index for index, (_, worked) in enumerate(step.made) if worked), default=-1)
    tried = {call.name for call in step.worked} | {call.name for call, _ in step.made[last + 1 :]}
    if "Grep" in step.offered.keys() - tried and not step.files and _SEARCHES.search(step.request):
        return [step.offered["Grep"]]
    own = {tool.spec.name: tool for tool in step.look_ups}
    if len(own) > MAX_LOOK_UPS or not _needs_a_tool(step):
        return []
    left = {name: tool for name, tool in own.items() if name not in tried}
    covered = {
        word for call in step.worked if (tool := step.tools.get(call.name)) for word in step.asked_of(tool)
    }
    failed = {call.name for call, worked in step.made if not worked}
    likely = [
        narrowed
        for name, tool in left.items()
        if (narrowed := (_with_known_values(tool, step) if name in failed else None) or tool)
        and (step.asked_of(tool) - covered or (narrowed is not tool))
    ]
    # Where the request is in the tool's own words, what the tool did not find is the answer.
    is_stuck = len(step.made) == 1 and any(not step.words & set(terms(name)) for name in failed & own.keys())
    invents_an_address = not all(map(step.has_seen, _ADDRESS.findall(text)))
    return likely or ([*left.values()] if is_stuck or invents_an_address else [])


def _with_known_values(tool: Tool, step: LocalStep) -> Tool | None:
    """With its arguments held to the values that results have under the same names, if there are any."""
    schema = tool.spec.parameters
    known = {
        name: {"enum": values}
        for name in schema.get("required", ())
        if (values := [value for field, value in step.facts if field == name])
    }
    parameters = schema | {"properties": schema.get("properties", {}) | known}
    return replace(tool, spec=replace(tool.spec, parameters=parameters)) if known else None


def _invents(text: str, step: LocalStep) -> bool:
    """It gives a figure for one thing that the request names by a number, and has looked nothing up."""
    has_own = any(tool.spec.name not in DEFAULT_TOOLS for tool in step.reads)
    names_one = len(_FIGURE.findall(step.request)) == 1 and _needs_a_tool(step)
    return has_own and names_one and any(figure not in step.given for figure in _FIGURE.findall(text))


def _undone_actions(text: str, step: LocalStep) -> Iterator[Fault | Doubt]:
    """The model may have a reason to hold back, so it is made to act only where it says that it has or will."""
    for action in step.parsed.asks:
        tools = {
            name: tool
            for name, tool in step.offered.items()
            if name not in DEFAULT_TOOLS and step.writes(name) and action_of(name, step.actions) == action
        }
        if not tools or any(call.name in tools for call, _ in step.made):
            continue
        doing = "|".join(re.escape(verb.removesuffix("e")) for verb in step.actions[action].verbs)
        says_so = any(claim.action == action for claim in claims_in(text, step.actions)) or (
            re.search(rf"\b(?:{doing})\w?ing\b|(?:will|'ll) (?:now |be )?(?:{doing})", text, re.I)
            and not admits_failure(text)
        )
        names = " or ".join(tools)
        advice = f"Nothing is done until you call {names}. Call it now" + (
            "." if says_so else ", or say why not."
        )
        fault = Fault("undone", f"it never called {names}", advice, [*tools.values()], may_answer=not says_so)
        if not step.is_conditional:
            yield fault
        elif step.worked and step.depends_on_condition(next(iter(tools))):
            # A write that is not due costs more than one that is missed, so its verdict needs a second sign.
            inclines = re.search(rf"\b(?:{doing})", text, re.I) and not admits_failure(text)
            if says_so or inclines or step.condition_is_shown:
                yield condition_doubt("met", fault, step)


def _unwritten_files(text: str, step: LocalStep) -> Iterator[Fault]:
    writes = [worked for call, worked in step.made if step.writes(call.name) or call.name == "Bash"]
    if any(writes) or len(writes) > 1 or step.is_conditional:
        return
    for file in step.files:
        exists = step.exists(file)
        name = "Edit" if exists else "Write"
        is_ordered = step.orders_an_edit if exists else _SAVES.search(step.parsed.instruction) and step.worked
        if is_ordered and name in step.offered:
            advice = f"{file} has not been changed yet. Call {name} now."
            yield Fault("undone", f"it never wrote {file}", advice, [step.offered[name]], "already" in text)
