"""A conversation laid out for a small model: material first, the request last, and no markup to imitate."""

import re
from dataclasses import dataclass, field

from tuppence.core.calls import Prompt
from tuppence.core.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from tuppence.local.embedded.wire import Chat

READ = "Read"

_PATH_ARGUMENT = re.compile(r'"file_path":\s*"([^"]*)"')
_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)
_MEMORY = re.compile(r"<memory>\n.*\n((?:- .*\n)+)</memory>")
_FILE_START = re.compile(r'^<file name="([^"\n]*)">\n', re.MULTILINE)


@dataclass
class ChatTurn:
    """What the user asked, and everything up to the answer."""

    requests: list[str] = field(default_factory=list)
    files: list[tuple[str, str]] = field(default_factory=list)
    """Names and contents."""
    facts: list[str] = field(default_factory=list)
    """Remembered for the user."""
    results: list[tuple[ToolCall, ToolResult]] = field(default_factory=list)
    rounds: int = 0
    """Replies that called tools."""
    answer: str | None = None

    @property
    def request(self) -> str:
        return "\n\n".join(filter(None, self.requests))


def turns(messages: tuple[Message, ...]) -> list[ChatTurn]:
    """Group messages by answer. The last turn is the unanswered one."""
    found = [ChatTurn()]
    calls: dict[str, ToolCall] = {}
    for message in messages:
        turn = found[-1]
        match message:
            case UserMessage(text):
                _add_request(turn, text)
            case AssistantMessage(text, ()):
                turn.answer = text
                found.append(ChatTurn())
            case AssistantMessage():
                calls.update((call.id, call) for call in message.tool_calls)
                turn.rounds += 1
            case ToolResult(call_id):
                turn.results.append((calls.get(call_id, ToolCall(call_id, "tool", "{}")), message))
    return found


def _add_request(turn: ChatTurn, text: str) -> None:
    if memory := _MEMORY.match(text):
        turn.facts += (line.removeprefix("- ") for line in memory[1].splitlines())
        text = text[memory.end() :]
    request, *parts = _FILE_START.split(text)
    turn.requests.append(request.strip())
    for name, rest in zip(parts[::2], parts[1::2], strict=True):
        content, closed, after = rest.rpartition("</file>")
        turn.files.append((name, content if closed else rest))
        if closed:
            turn.requests.append(after.strip())


def render(system: str, conversation: list[ChatTurn]) -> Chat:
    """The chat from which the model writes its answer."""
    chat = [{"role": "system", "content": system}] if system else []
    for turn in conversation:
        material = [_quote("My notes", "\n".join(turn.facts))] if turn.facts else []
        material += [_quote(f"Text of {name}", content) for name, content in turn.files]
        material += [_quote_result(call, result) for call, result in turn.results]
        chat.append({"role": "user", "content": "\n\n".join([*material, turn.request])})
        if turn.answer is not None:
            chat.append({"role": "assistant", "content": turn.answer})
    return chat


def _quote_result(call: ToolCall, result: ToolResult) -> str:
    if result.is_error:
        return _quote(f"Error from {call.name} {call.arguments}", result.content)
    if call.name == READ and (path := _PATH_ARGUMENT.search(call.arguments)):
        # A small model takes line numbers for part of the text.
        return _quote(f"Text of {path[1]}", _LINE_NUMBER.sub("", result.content))
    return _quote(f"Result of {call.name} {call.arguments}", result.content)


def _quote(label: str, text: str) -> str:
    return f'{label}:\n"""\n{text.rstrip()}\n"""'


def size_chars(prompt: Prompt) -> int:
    texts = (m.content if isinstance(m, ToolResult) else m.text for m in prompt.messages)
    return len(prompt.system) + sum(map(len, texts))
