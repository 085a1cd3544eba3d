"""What a local model's tool step is judged against, and what can be found wrong with one."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from tuppence.core.journal.conversation import Step
from tuppence.core.messages import Json, ToolCall
from tuppence.providers.fields import arguments_object
from tuppence.task.evidence.actions import (
    FILE_TOOLS,
    Actions,
    ParsedRequest,
    changes_things,
    files_in,
    orders_an_edit,
    read_request,
    sentences,
)
from tuppence.task.evidence.calls import ends
from tuppence.tools.base import Tool
from tuppence.tools.builtin.definition import STRING
from tuppence.tools.search.words import terms
from tuppence.tools.toolset import DEFAULT_TOOLS

Kind: TypeAlias = Literal[
    "malformed",
    "repeated",
    "unwanted",
    "unchecked",
    "overwriting",
    "described",
    "unfinished",
    "untried",
    "undone",
]

_OPENERS = {"Read": "file_path", "Edit": "file_path", "Write": "file_path", "Grep": "path", "Bash": "command"}
"""The tools that open a file, each with the argument that names it."""
_CONDITION = re.compile(
    r"(?<!see )(?<!me )\bif\b|\b(?:unless|provided|as long as|only when|in case|si|wenn|falls|sofern|caso|если)\b"
    r"|(?:^|[.,] |solo |só )se\b|如果|若|除非|なら|場合",
    re.I,
)
_PLAIN_CONDITION = re.compile(r"\bif ([^,.;]+)")
_NEGATION = re.compile(r"\b(?:not|no|never|and)\b|n't")
_OTHERWISE = re.compile(r"\b(?:otherwise|else|if not|if it is not|if it isn't|unless)\b")
_NAMING = re.compile(r"\b(?:named|called)\b")
_PLAIN = frozenset(
    terms("look up get find check list show give tell read search return many much number file")
)
FACT_CHARS, DATA_CHARS = 200, 4000


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Kind
    reason: str
    advice: str
    tools: Sequence[Tool] = ()
    """The next try must call one of these. With none it must answer."""
    may_answer: bool = False

    @property
    def schema(self) -> Json:
        answer = [_object(answer=STRING)] * (self.may_answer or not self.tools)
        return {"anyOf": [*map(_call_schema, self.tools), *answer]}


@dataclass(frozen=True, slots=True)
class Doubt:
    """A suspected fault. The model is asked outside the conversation, where it would only agree with itself."""

    question: str
    schema: Json
    verdict: str
    """The reply that shows the fault."""
    fault: Fault


@dataclass(frozen=True)
class LocalStep:
    request: str
    given: str
    """All that the model has been told, results aside."""
    amended: bool
    """A person has spoken since the request, which may no longer say what is wanted."""
    steps: Sequence[Step]
    tools: Mapping[str, Tool]
    offered: Mapping[str, Tool]
    """Those of the tools whose schemas it has."""
    actions: Actions
    exists: Callable[[str], bool]
    """Whether the workspace has this file."""

    @cached_property
    def parsed(self) -> ParsedRequest:
        return read_request(self.request, self.actions)

    @cached_property
    def words(self) -> set[str]:
        return set(terms(self.request))

    @cached_property
    def files(self) -> list[str]:
        """As the request spells them."""
        return [
            found[0]
            for name in files_in(self.request)
            if (found := re.search(rf"(?<![\w./-])(?:[\w.-]+/)*{re.escape(name)}", self.request, re.I))
        ]

    @cached_property
    def made(self) -> list[tuple[ToolCall, bool]]:
        """Each earlier call, and whether it worked."""
        return [
            (call, result.status == "ok")
            for step in self.steps
            for call in step.message.tool_calls
            if (result := step.results.get(call.id))
        ]

    @cached_property
    def worked(self) -> list[ToolCall]:
        return [call for call, worked in self.made if worked]

    @cached_property
    def reads(self) -> list[Tool]:
        return [tool for name, tool in self.offered.items() if tool.run and not self.writes(name)]

    @cached_property
    def look_ups(self) -> list[Tool]:
        """The read tools that are not built in."""
        return [tool for tool in self.reads if tool.spec.name not in (*DEFAULT_TOOLS, "Bash")]

    @cached_property
    def is_conditional(self) -> bool:
        return bool(_CONDITION.search(self.parsed.instruction))

    @cached_property
    def orders_an_edit(self) -> bool:
        return orders_an_edit(self.parsed.instruction)

    @cached_property
    def results(self) -> list[str]:
        """Of the calls that worked."""
        return [each.content for step in self.steps for each in step.results.values() if each.status == "ok"]

    @cached_property
    def facts(self) -> list[tuple[str, object]]:
        """What the calls that worked have shown: the fields of an object, or else lines with no name."""
        found: list[tuple[str, object]] = []
        for result in self.results:
            found += arguments_object(result).items() or [("", x) for x in result.splitlines() if x.strip()]
        return found

    @property
    def condition_is_shown(self) -> bool:
        """By rule, as "if it was cancelled" is by a status of `cancelled`. A comparison never is."""
        clause = _PLAIN_CONDITION.search(self.parsed.instruction)
        if clause is None or _NEGATION.search(clause[1]):
            return False
        last = terms(clause[1])[-1:]
        return (
            bool(last)
            and last[0].isalpha()
            and any(terms(str(value)[:FACT_CHARS]) == last for _, value in self.facts)
        )

    def depends_on_condition(self, tool: str) -> bool:
        """It is to be called where the condition is met. The words around its verb say so, where they can be read."""
        if not self.is_conditional or "unless" in self.parsed.instruction:
            return False
        signs = (
            {word for file in self.files for word in terms(file)}
            if tool in FILE_TOOLS
            else set(terms(tool)[:1])
        )
        if not signs & self.words:
            return tool not in FILE_TOOLS and not _OTHERWISE.search(self.parsed.instruction)
        branches = (_OTHERWISE.split(part)[0] for part in sentences(self.parsed.instruction))
        return any(_CONDITION.search(branch) and signs & set(terms(branch)) for branch in branches)

    def has_seen(self, text: str) -> bool:
        results = (result.content for step in self.steps for result in step.results.values())
        return any(text in seen for seen in (self.given, *results))

    def asked_of(self, tool: Tool) -> set[str]:
        """The words of the request, quotations aside, that are in its name or description."""
        own = set(terms(_NAMING.sub("", self.parsed.instruction))) - _PLAIN
        return own & set(terms(f"{tool.spec.name} {tool.spec.description}"))

    def writes(self, name: str) -> bool:
        """A command may do anything, so it is left to its own approval."""
        tool = self.tools.get(name)
        return tool is not None and name != "Bash" and changes_things(name, tool.effect == "read")

    def has_not_seen(self, file: str) -> bool:
        """It exists and is not attached, and no call has tried to read it or has worked on it."""
        tried = (call for call, worked in self.made if worked or call.name in ("Read", "Bash"))
        is_attached = f'<file name="{file}">' in self.given
        return self.exists(file) and not is_attached and not any(_opens(call, file) for call in tried)

    def has_touched(self, file: str) -> bool:
        return any(_opens(call, file) for call in self.worked)


def _opens(call: ToolCall, file: str) -> bool:
    if call.name not in _OPENERS:
        return False
    place = str(arguments_object(call.arguments).get(_OPENERS[call.name], ""))
    return bool(re.search(rf"(?<![\w.-]){re.escape(file)}(?![\w.-])", place))


def name_and_arguments(call: ToolCall) -> tuple[str, Json]:
    return call.name, arguments_object(call.arguments)


def condition_doubt(
    verdict: Literal["met", "not met"], fault: Fault, step: LocalStep, about: str = ""
) -> Doubt:
    """`about` is the call in question, which matters where several things have been looked up."""
    parts = (
        "Reply in JSON: what the request's condition requires, the actual value in the data, "
        "and whether the condition is met.",
        f"Request: {step.request}",
        "Data: " + ends("\n".join(step.results), DATA_CHARS),
        f"Judge it for: {about}" if about and len(step.results) > 1 else "",
    )
    schema = _object(required=STRING, actual=STRING, verdict={"enum": ["met", "not met"]})
    return Doubt("\n\n".join(filter(None, parts)), schema, verdict, fault)


def intent_doubt(fault: Fault, step: LocalStep) -> Doubt:
    question = "Reply in JSON: does this request ask for information, or for something to be done?"
    schema = _object(verdict={"enum": ["information", "something to be done"]})
    return Doubt(f"{question}\n\nRequest: {step.request}", schema, "information", fault)


def _call_schema(tool: Tool) -> Json:
    parameters = {"additionalProperties": False, **tool.spec.parameters}
    # A reference would point at the wrong root here.
    arguments = {"type": "object"} if '"$ref"' in json.dumps(parameters) else parameters
    return _object(name={"enum": [tool.spec.name]}, arguments=arguments)


def _object(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
