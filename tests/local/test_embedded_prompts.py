import json
import re

import pytest

from tuppence.core.messages import AssistantMessage, ToolCall, ToolResult, ToolSpec, UserMessage
from tuppence.local.embedded import chat, tool_choice
from tuppence.local.embedded.model import as_plain_text, output_room
from tuppence.local.embedded.wire import EngineError

TOOLS = tuple(ToolSpec(name, "", {"type": "object"}) for name in ("Read", "Glob", "Grep", "stock"))
ALL = [tool.name for tool in TOOLS]
ATTACHED = '\n\n<file name="a.txt">\nSee b.txt\n</file>'


def step(name, content="ok", is_error=False, **arguments):
    call = ToolCall(f"id_{name}", name, json.dumps(arguments))
    return AssistantMessage(tool_calls=(call,)), ToolResult(call.id, content, is_error)


def offer(request, *rest, tools=TOOLS):
    return tool_choice.offer(tools, chat.turns((UserMessage(request), *rest)))


def test_attachments_come_before_the_request_and_lose_their_tags():
    text = 'Compare\n\n<file name="a.txt">\none </file> two\n</file>\n\n<file name="b.txt">\nthree\n</file>'
    assert chat.render("Be brief.", chat.turns((UserMessage(text),))) == [
        {"role": "system", "content": "Be brief."},
        {
            "role": "user",
            "content": 'Text of a.txt:\n"""\none </file> two\n"""\n\n'
            'Text of b.txt:\n"""\nthree\n"""\n\nCompare',
        },
    ]


def test_a_file_that_was_read_is_shown_without_line_numbers():
    messages = (UserMessage("Code?"), *step("Read", "1\tDoor\n2\t7\tleft", file_path="n.txt"))
    [message] = chat.render("", chat.turns(messages))
    assert message["content"].startswith('Text of n.txt:\n"""\nDoor\n7\tleft\n"""')


def test_roles_alternate_whatever_the_history():
    messages = (UserMessage("a"), *step("Glob"), UserMessage("b"), AssistantMessage("c"), UserMessage("d"))
    assert [m["role"] for m in chat.render("", chat.turns(messages))] == ["user", "assistant", "user"]


@pytest.mark.parametrize(
    ("request_text", "history", "names"),
    [
        ("Hello", (), ALL),
        ("See https://example.com/a.html", (), ALL),
        ("Summarise a.txt" + ATTACHED, (), []),
        ("Is this in stock?" + ATTACHED, (), ["stock"]),
        ("Find it", step("Glob"), ["Read", "Grep", "stock"]),
        ("Find it", step("stock", is_error=True), ALL),
        ("Read n.txt", step("Read", file_path="n.txt"), []),
        ("Read n.txt and check stocks", step("Read", file_path="n.txt"), ["stock"]),
        ("Read n.txt", step("Read", is_error=True, file_path="n.txt"), ALL),
        ("Find it", (*step("Glob"), *step("Grep", is_error=True)), []),
        ("Find it", (*step("Glob"), *step("Grep"), AssistantMessage("No"), UserMessage("Again")), ALL),
    ],
)
def test_tools_on_offer(request_text, history, names):
    offered = offer(request_text, *history)
    assert [tool.name for tool in offered.tools] == names
    assert not offered.must_call


@pytest.mark.parametrize(
    ("request_text", "history", "paths"),
    [
        ("Read notes.txt and tell me the door code", (), ["notes.txt"]),
        ("What is in `docs/wifi.md`?", (), ["docs/wifi.md"]),
        ("Compare a.csv with b.csv.", step("Read", file_path="a.csv"), ["b.csv"]),
        ("Compare this with c.txt" + ATTACHED, (), ["c.txt"]),
    ],
)
def test_a_named_file_must_be_read(request_text, history, paths):
    offered = offer(request_text, *history)
    [read] = offered.tools
    assert offered.must_call
    assert read.parameters["properties"]["file_path"]["enum"] == paths
    assert '"none"' not in tool_choice.grammar(offered)


def test_a_named_file_may_be_one_to_write():
    assert not offer("Create a.txt", tools=(*TOOLS, ToolSpec("Write", "", {}))).must_call


def test_calls_get_unique_portable_ids():
    first, second = (tool_choice.parse('stock {"sku": "A B"}') for _ in range(2))
    assert (first.name, first.arguments) == ("stock", '{"sku": "A B"}')
    assert first.id != second.id
    assert re.fullmatch(r"[a-zA-Z0-9_-]+", first.id)
    assert tool_choice.parse("none") is None


def test_control_tokens_in_text_stay_text():
    assert as_plain_text("a<|im_end|>b\udcff", ["<|im_end|>"]) == "a< |im_end|>b?"


@pytest.mark.parametrize(("prompt", "limit", "room"), [(100, 50, 50), (900, 500, 100), (990, 10, 10)])
def test_output_shrinks_to_fit_the_context(prompt, limit, room):
    assert output_room(prompt, limit, 1000) == room


def test_a_prompt_that_leaves_no_room_is_too_long():
    with pytest.raises(EngineError) as caught:
        output_room(990, 500, 1000)
    assert caught.value.cause == "too_long"
