"""Asking a small model which tool to call, under a grammar that admits only valid calls."""

import json
import re
import uuid
from dataclasses import dataclass, replace
from pathlib import PurePath

from tuppence.core.messages import Json, ToolCall, ToolSpec
from tuppence.local.embedded.chat import READ, ChatTurn
from tuppence.local.embedded.wire import Chat
from tuppence.tools.memory import MEMORY_TOOLS, memory_order

MAX_ROUNDS = 2
"""Enough to find a file and read it, or to mend one bad call, and still answer by the third step."""

_READS = frozenset({READ, "Glob", "Grep"})
_WRITES = frozenset({"Write"})
"""If one of these is offered, a file that the request names may be one to create."""
_FILE_NAME = re.compile(
    r"[\w./-]*\w\.(txt|md|rst|csv|tsv|jsonl?|ya?ml|toml|ini|cfg|conf|log|eml|xml|html|py|sh|sql)",
    re.IGNORECASE,
)

_COMMON = frozenset({"this", "that", "with", "from", "what", "when", "which", "look", "read", "file", "text"})

_EXCERPT_CHARS = 400
_NO_CALL = "none"
_INSTRUCTIONS = f"""\
Pick the tool call that fetches what the request needs. \
Reply {_NO_CALL} if no tool is needed, or if the information has already been given."""

# Made-up tools, so that the examples teach the format without suggesting a real call.
_EXAMPLE_TOOLS = "Tools:\nweather(city: string): Get the weather in a city.\n\n"
_EXAMPLES = [
    (f"{_EXAMPLE_TOOLS}Request: Will it rain in Oslo?", 'weather {"city": "Oslo"}'),
    ('Result: "Rain, 9 degrees"\n\nRequest: Will it rain in Oslo?', _NO_CALL),
    ("Request: Write a short greeting.", _NO_CALL),
    ("Request: Check Lima and tell me how warm it is", 'weather {"city": "Lima"}'),
    ('Attached: report.txt "Sales rose in May."\n\nRequest: Shorten this', _NO_CALL),
]


@dataclass(frozen=True, slots=True)
class Offer:
    tools: tuple[ToolSpec, ...] = ()
    must_call: bool = False


def offer(tools: tuple[ToolSpec, ...], conversation: list[ChatTurn]) -> Offer:
    """Narrow the choice by rule, since a small model invents what it has not read and repeats what it has."""
    turn = conversation[-1]
    if turn.rounds >= MAX_ROUNDS:
        return Offer()
    if (order := memory_order(turn.request)) and (asked_for := [t for t in tools if t.name == order[0]]):
        # In the user's own words, since a small model garbles a fact as it copies it.
        only_this = {"fact": {"type": "string", "enum": [order[1]]}}
        parameters = {"type": "object", "properties": only_this, "required": ["fact"]}
        return (
            Offer()
            if turn.results
            else Offer((replace(asked_for[0], parameters=parameters),), must_call=True)
        )
    worked = {call.name for call, result in turn.results if not result.is_error}
    read = next((tool for tool in tools if tool.name == READ), None)
    if read and (unread := _unread_files(conversation)) and not _WRITES & {tool.name for tool in tools}:
        only_these = {"file_path": {"type": "string", "enum": unread}}
        parameters = {"type": "object", "properties": only_these, "required": ["file_path"]}
        return Offer((replace(read, parameters=parameters),), must_call=True)
    left = [tool for tool in tools if tool.name not in (*worked, *MEMORY_TOOLS)]
    if turn.files or READ in worked:
        # The text in hand is most likely all that is needed, unless the request speaks of another tool.
        asked = _stems(turn.request)
        left = [t for t in left if t.name not in _READS and asked & _stems(f"{t.name} {t.description}")]
    return Offer(tuple(left))


def _stems(text: str) -> set[str]:
    return {
        word[:5].removesuffix("s") for word in re.findall(r"[^\W_]{4,}", text.lower()) if word not in _COMMON
    }


def _unread_files(conversation: list[ChatTurn]) -> list[str]:
    """Files that the request names, which were neither attached nor asked for already."""
    turn = conversation[-1]
    attached = {PurePath(name).name for earlier in conversation for name, _ in earlier.files}
    words = (word.lstrip("\"'`([").rstrip("\"'`)].,:;?!").removesuffix("'s") for word in turn.request.split())
    return [
        word
        for word in dict.fromkeys(words)
        if _FILE_NAME.fullmatch(word)
        and PurePath(word).name not in attached
        and not any(json.dumps(word, ensure_ascii=False) in call.arguments for call, _ in turn.results)
    ]


def render(tools: tuple[ToolSpec, ...], conversation: list[ChatTurn]) -> Chat:
    """Files and results appear as excerpts: reading a prompt is most of the time that a step takes."""
    chat = [{"role": "system", "content": _INSTRUCTIONS}]
    for question, reply in _EXAMPLES:
        chat += [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
    *earlier, turn = conversation
    parts = ["Tools:\n" + "\n".join(map(_signature, tools))]
    parts += [f"Earlier: {_excerpt(t.request)} {_excerpt(t.answer or '')}" for t in earlier[-1:]]
    parts += [f"Attached: {name} {_excerpt(content)}" for name, content in turn.files]
    parts += [f"{'Error' if r.is_error else 'Result'}: {_excerpt(r.content)}" for _, r in turn.results]
    parts.append(f"Request: {turn.request}")
    return [*chat, {"role": "user", "content": "\n\n".join(parts)}]


def _excerpt(text: str) -> str:
    return json.dumps(text[:_EXCERPT_CHARS].strip(), ensure_ascii=False)


def _signature(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    parameters, notes = [], []
    for name, schema in tool.parameters.get("properties", {}).items():
        schema = schema if isinstance(schema, dict) else {}
        kind = f": {schema['type']}" if "type" in schema else ""
        parameters.append(f"{name}{'' if name in required else '?'}{kind}")
        if "description" in schema:
            notes.append(f"\n  {name}: {schema['description']}")
    return f"{tool.name}({', '.join(parameters)}): {tool.description}{''.join(notes)}"


def grammar(offered: Offer) -> str:
    """Each schema is a rule of its own, so that its `$ref`s keep their meaning."""
    tools = offered.tools
    choices = [f"{json.dumps(tool.name)} arguments_{i}" for i, tool in enumerate(tools)]
    if not offered.must_call:
        choices.append(json.dumps(_NO_CALL))
    rules = [f"start: {' | '.join(choices)}"]
    for i, tool in enumerate(tools):
        # One keyword that the decoder cannot enforce must not take every tool away.
        schema = json_rule({"additionalProperties": False, **tool.parameters}, lenient=True)
        rules += [f'arguments_{i}: " " json_{i}', f"json_{i}: {schema}"]
    return "\n".join(rules)


def json_rule(schema: Json, *, lenient: bool = False) -> str:
    """Spacing is fixed, because a model that may write any whitespace can write nothing else."""
    options = {
        "whitespace_flexible": False,
        "item_separator": ", ",
        "key_separator": ": ",
        "lenient": lenient,
    }
    return f"%json {json.dumps({**schema, 'x-guidance': options})}"


def parse(text: str) -> ToolCall | None:
    """Read what the model wrote under `grammar`."""
    name, _, arguments = text.strip().partition(" ")
    return ToolCall(f"call_{uuid.uuid4().hex[:24]}", name, arguments) if arguments else None
