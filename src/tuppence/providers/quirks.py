"""Changing a request's body where its provider would refuse what the protocol allows."""

from tuppence.core.messages import Json
from tuppence.providers.config import Traits

_CALL_FIELDS = {"id", "index", "type", "function"}


def accepted(body: Json, traits: Traits) -> Json:
    """The body is not changed in place, and a longer history is changed in the same way."""
    if traits.refused_fields:
        body = {name: value for name, value in body.items() if name not in traits.refused_fields}
    if (traits.call_defaults or traits.reply_before_user) and "messages" in body:
        body = body | {"messages": _messages(body["messages"], traits)}
    return body


def _messages(given: list[Json], traits: Traits) -> list[Json]:
    messages: list[Json] = []
    for message in given:
        follows_result = bool(messages) and messages[-1].get("role") == "tool"
        if traits.reply_before_user and follows_result and message.get("role") == "user":
            messages.append({"role": "assistant", "content": traits.reply_before_user})
        calls = message.get("tool_calls")
        if traits.call_defaults and isinstance(calls, list) and calls and all(map(_is_bare, calls)):
            message = message | {"tool_calls": [calls[0] | traits.call_defaults, *calls[1:]]}
        messages.append(message)
    return messages


def _is_bare(call: object) -> bool:
    return isinstance(call, dict) and not any(call[name] for name in call.keys() - _CALL_FIELDS)
