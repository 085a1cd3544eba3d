"""The allow-list against the installed SDKs. A failure here asks for a verdict in configs/allowed.yaml."""

import typing
from typing import get_args, get_origin

import pytest
from anthropic.types import message_create_params as messages
from anthropic.types.beta import message_create_params as beta_messages
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses
from typing_extensions import get_type_hints, is_typeddict

from tuppence.proxy.allow_list import ALLOWED, undated

REQUESTS = [
    ("anthropic", messages.MessageCreateParamsStreaming),
    ("anthropic", beta_messages.MessageCreateParamsStreaming),
    ("openai-chat", chat.CompletionCreateParamsStreaming),
    ("openai-responses", responses.ResponseCreateParamsStreaming),
]


def shapes(hint):
    if is_typeddict(hint):
        yield get_type_hints(hint)
    elif get_origin(hint) is not typing.Literal:
        for inner in get_args(hint):
            yield from shapes(inner)


def literals(hint):
    if get_origin(hint) is typing.Literal:
        return set(get_args(hint))
    return {value for inner in get_args(hint) for value in literals(inner)}


def unjudged(hint, rule, name=""):
    for shape in shapes(hint) if isinstance(rule, dict) else ():
        for field, inner in shape.items():
            if field not in rule:
                yield name + field
            yield from unjudged(inner, rule.get(field), f"{name}{field}.")


def types_in(hint):
    return {undated(kind) for shape in shapes(hint) for kind in literals(shape.get("type"))}


@pytest.mark.parametrize(("api", "request_type"), REQUESTS)
def test_every_field_of_a_request_has_been_judged(api, request_type):
    # `betas` is sent as a header, and a compaction is refused by its type.
    exempt = {
        "betas",
        "context_management.edits.instructions",
        "context_management.edits.pause_after_compaction",
    }
    assert {*unjudged(request_type, ALLOWED["fields"][api])} - exempt == set()


def test_a_new_field_would_be_noticed():
    rules = {name: rule for name, rule in ALLOWED["fields"]["openai-responses"].items() if name != "store"}
    rules["reasoning"] = {name: rule for name, rule in rules["reasoning"].items() if name != "mode"}
    assert {*unjudged(responses.ResponseCreateParamsStreaming, rules)} == {"store", "reasoning.mode"}


@pytest.mark.parametrize(("api", "request_type"), REQUESTS)
def test_every_tool_and_block_has_been_judged(api, request_type):
    fields = get_type_hints(request_type)
    history = fields.get("messages") or fields["input"]
    blocks = types_in(history).union(*(types_in(shape.get("content")) for shape in shapes(history)))
    assert (
        len(blocks) > 4 and blocks - {name for names in ALLOWED["blocks"].values() for name in names} == set()
    )
    assert (
        types_in(fields["tools"]) - {name for names in ALLOWED["tools"].values() for name in names} == set()
    )
