"""What servers that imitate Chat send, written from their documents and from reports of their faults."""

import json
from dataclasses import replace

import httpx2
import pytest

from tuppence.core.calls import Failure, Prompt, Usage
from tuppence.core.messages import AssistantMessage, ToolCall, ToolResult, UserMessage, portable
from tuppence.gateway import bounds
from tuppence.providers import openai_chat
from tuppence.providers.base import Attempt
from tuppence.providers.client import WIRES, read_reply
from tuppence.providers.failures import status_failure, stream_failure
from tuppence.providers.fields import arguments_object, arguments_text
from tuppence.providers.quirks import accepted
from tuppence.testing import Say

REQUEST = httpx2.Request("POST", "/")
HELLO = Prompt("Be brief.", (UserMessage("Hello."),))
USAGE = {"prompt_tokens": 10, "completion_tokens": 5}
COUNTED = {"choices": [], "usage": USAGE}
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def piece(name=None, arguments=None, **more):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


async def read(model, *events, done=True, prompt=HELLO, shown=None):
    lines = [*map(json.dumps, events), *["[DONE]"] * done]
    text = "".join(f"data: {line}\n\n" for line in lines)
    response = httpx2.Response(200, request=REQUEST, text=text, headers={"content-type": "text/event-stream"})
    reader = WIRES["openai-chat"].reader(model, Attempt(model, prompt, 100, 100))
    return await read_reply(response, reader, lambda delta: shown is None or shown.append(delta.text))


def sent_back(model, message):
    prompt = replace(HELLO, messages=(*HELLO.messages, message))
    return accepted(openai_chat.render(Attempt(model, prompt, 100, 100)), model.traits)["messages"][-1]


@pytest.fixture
def model(model_at):
    return model_at()


async def test_whatever_is_attached_goes_back_unchanged(model):
    marks = [{"type": "mark", "at": 1}, {"type": "mark", "at": 2}]
    reply = await read(
        model,
        chunk(role="assistant", reasoning="Both", seal="abc", marks=marks[:1], annotations=[], audio=None),
        chunk(reasoning=", then.", seal="abc", marks=marks[1:]),
        chunk(tool_calls=[{"id": "a", "function": {"name": "f", "arguments": "{}", "proof": "x"}}]),
        chunk(tool_calls=[SIGNED]),
        piece("g", '{"n": 1}', id="b"),
        chunk("stop"),
    )
    first = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}", "proof": "x"}}
    second = {"id": "b", "type": "function", "function": {"name": "g", "arguments": '{"n": 1}'}}
    assert sent_back(model, reply.message) == {
        "role": "assistant",
        "content": None,
        "tool_calls": [first | SIGNED, second],
        "reasoning": "Both, then.",
        "seal": "abc",
        "marks": marks,
    }
    assert sent_back(model, portable([reply.message])[0]).keys() == {"role", "content", "tool_calls"}


async def test_a_strict_host_gets_back_only_what_it_accepts(model_at):
    model = model_at(dialect="groq")
    reply = await read(model, chunk(reasoning="Hm.", channel="analysis"), chunk("stop", content="Yes."))
    assert sent_back(model, reply.message) == {"role": "assistant", "content": "Yes.", "reasoning": "Hm."}


async def test_thinking_in_parts_is_no_answer_and_goes_back_as_parts(model):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    reply = await read(model, *[chunk(content=[thought])] * 2, chunk("stop", content=["Yes", "."]))
    assert reply.message.text == "Yes."
    first, *rest = sent_back(model, reply.message)["content"]
    assert first == thought | {"thinking": [{"type": "text", "text": "Hm.Hm."}]}
    assert rest == [{"type": "text", "text": "Yes"}, {"type": "text", "text": "."}]


async def test_the_next_hold_covers_what_is_sent_back(model):
    reply = await read(model, chunk("stop", content="Yes.", seal="x" * 5000), COUNTED)
    assert bounds.measure_growth(reply.bill.usage, reply.message, (), model).bound > 5000


def test_a_reply_stored_before_calls_kept_their_fields_goes_back(model):
    stored = AssistantMessage("Yes.", (ToolCall("a", "f", "{}"),), ({"reasoning_content": "Hm."},))
    assert sent_back(model, stored)["reasoning_content"] == "Hm."


@pytest.mark.parametrize(
    ("reasons", "stop"),
    [
        (["stop"], "end"),
        (["eos"], "end"),
        (["null", ""], "end"),
        (["model_length"], "length"),
        (["length", "stop"], "length"),
        (["content_filter: PROHIBITED_CONTENT"], "refusal"),
        (["SAFETY"], "refusal"),
        (["sensitive"], "refusal"),
        (["function_call_filter: MALFORMED_FUNCTION_CALL"], "bad_calls"),
        *(([reason], None) for reason in ("error", "insufficient_system_resource", "abort", "novel", 7)),
        (["network_error", "stop"], None),
    ],
)
async def test_only_a_known_good_finish_reason_makes_an_answer(model, reasons, stop):
    outcome = await read(model, chunk(content="Half an"), *map(chunk, reasons), COUNTED)
    assert (outcome.stop == stop) if stop else (outcome.cause == "malformed")
    assert outcome.bill.usage == Usage(10, 0, 0, 5)


async def test_an_unknown_reason_is_a_fault_in_anthropics_protocol_too(sim, connect):
    sim.respond = Say("Half an", stop="novel")
    failure = await connect("anthropic").ask()
    assert failure.cause == "malformed" and "'novel'" in failure.detail and failure.bill


async def test_a_hosts_own_reasons_are_a_line_of_config(model_at):
    model = model_at(traits={"finish_reasons": {"end": ["Normal"]}})
    assert (await read(model, chunk("normal", content="Yes."))).stop == "end"


async def test_a_refusal_or_a_models_own_bad_reason_is_no_answer_though_it_ends_with_stop(model):
    refused = await read(model, chunk(refusal="I cannot "), chunk("stop", refusal="help."))
    assert (refused.stop, refused.message.text) == ("refusal", "I cannot help.")
    ending = {"choices": [{"delta": {}, "finish_reason": "stop", "native_finish_reason": "RECITATION"}]}
    assert (await read(model, chunk(content="Half an"), ending)).stop == "refusal"


async def test_without_a_finish_reason_a_reply_needs_its_end_mark_and_room_to_spare(model):
    said, full = chunk(content="Yes."), {"choices": [], "usage": USAGE | {"completion_tokens": 100}}
    assert (await read(model, said, COUNTED)).stop == "end"
    assert (await read(model, said, full)).stop == "length"
    assert isinstance(await read(model, said, COUNTED, done=False), Failure)
    assert isinstance(await read(model, chunk(role="assistant")), Failure)


@pytest.mark.parametrize(
    "events",
    [
        [COUNTED, chunk("stop", content="Yes.")],
        [chunk(content="Y") | {"usage": USAGE}, chunk("stop", content="es.")],
    ],
)
async def test_a_count_from_before_the_end_is_not_the_bill(model, events):
    assert (await read(model, *events)).bill is None


async def test_a_message_that_repeats_the_deltas_is_read_once(model):
    ending = {"choices": [{"delta": {}, "message": {"content": "Yes."}, "finish_reason": "stop"}]}
    assert (await read(model, chunk(content="Yes."), ending)).message.text == "Yes."


@pytest.mark.parametrize(
    ("pieces", "calls"),
    [
        ([piece("f", ""), piece("g", "")], [("f", ""), ("g", "")]),
        ([piece("f", {"a": "é"}, index=0), piece("f", {}, index=0)], [("f", '{"a": "é"}'), ("f", "{}")]),
        ([piece("f", "{}", index=0), piece(None, '{"a": 1}', index=0)], [("f", '{"a": 1}')]),
        ([piece("f", '{"a": 1}', index=0, id="a"), piece("f", "", index=0, id="a")], [("f", '{"a": 1}')]),
        ([piece("f", '{"a": ', index=0, id="a"), piece("g", "{}", index=0)], [("f", '{"a": '), ("g", "{}")]),
        (
            [piece("f", id="a"), piece("g", id="b"), piece(None, "{}", id="a"), piece(None, "[]", id="b")],
            [("f", "{}"), ("g", "[]")],
        ),
        ([piece(), chunk(content="Yes.")], []),
    ],
    ids=["no arguments", "objects", "placeholder", "echo", "broken", "by id", "empty"],
)
async def test_odd_pieces_of_calls(model, pieces, calls):
    reply = await read(model, *pieces, chunk("stop"))
    assert [(call.name, call.arguments) for call in reply.message.tool_calls] == calls


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("\n<think>It is `7.</think>\n\nSeven.", "Seven."),
        ("<think></think><think>Hm.</think> seven", "seven"),
        ("So it is 7.\n</think>\n\nseven", "seven"),
        ("So it is 7. </think> Seven.", "Seven."),
        ("</think>{}", "{}"),
        ("Seven.\n<think>Is it?</think>", "Seven."),
        ("<think>It may be", ""),
        ("<think>Hm.</think>It ends with\n</think>", "It ends with\n</think>"),
        *(
            (text, text)
            for text in (
                "It ends at `</think>`, as a rule.",
                "It ends at </think> as a rule.",
                'It is {"end": "</think>"}',
                "Put it between <think> and </think> Tags.",
                "Like so:\n```\n<think>\nHm.\n</think>\n```",
                "<thin",
                " <b>Seven</b> ",
            )
        ),
    ],
)
async def test_thinking_in_the_text_is_no_part_of_the_answer(model, written, answer):
    reply = await read(model, *(chunk(content=letter) for letter in written), chunk("stop"))
    assert reply.message.text == answer
    assert sent_back(model, reply.message)["content"] == written


async def test_thinking_that_opens_a_reply_is_not_shown_as_it_streams(model):
    shown, written = [], " <think>Is 1 < 2?</think>\n\nYes: 1 < 2."
    await read(model, *(chunk(content=letter) for letter in written), chunk("stop"), shown=shown)
    assert "".join(shown) == "Yes: 1 < 2."


async def test_a_tag_that_was_asked_for_or_read_is_text(model):
    asked = replace(HELLO, messages=(UserMessage("Reason inside <think> tags."),))
    reply = await read(model, chunk("stop", content="<think>Hm.</think>7"), prompt=asked)
    assert reply.message.text == "<think>Hm.</think>7"
    has_read = replace(HELLO, messages=(*HELLO.messages, ToolResult("a", "Hm.\n</think>\n7")))
    reply = await read(
        model, chunk("stop", content="<think>Quote it.</think>Hm.\n</think>\n7"), prompt=has_read
    )
    assert reply.message.text == "Hm.\n</think>\n7"


def error(message, **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    "body",
    [
        [error("The input token count (9) exceeds the maximum number of tokens allowed (8).", code=400)],
        {
            "code": "invalid-argument",
            "error": "This model's maximum prompt length is 8 but the request has 9.",
        },
        error("<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8]"),
        error("You passed 9 input tokens. However, the model's context length is only 8 tokens."),
        error("The decoder prompt (length 9) is longer than the maximum model length of 8."),
        error("input length and `max_tokens` exceed context limit: 7 + 2 > 8", type="invalid_request_error"),
        error("Your input is too large.", code="context_length_exceeded"),
    ],
)
def test_too_long_in_each_providers_words(model, body):
    assert status_failure(400, body, {}).cause == stream_failure(body, None, model.traits).cause == "too_long"


QUOTA = error("You exceeded your current quota.", type="insufficient_quota", code="insufficient_quota")


@pytest.mark.parametrize(
    ("dialect", "status", "body", "cause"),
    [
        ("openai", 429, QUOTA, "no_credit"),
        ("dashscope", 429, QUOTA, "busy"),
        ("dashscope", 429, error("Free allocated quota exceeded.", code="insufficient_quota"), "no_credit"),
        ("dashscope", 400, error("Inappropriate content.", code="data_inspection_failed"), "refusal"),
        (
            "groq",
            400,
            error("Failed.", code="tool_use_failed", failed_generation="content_filter"),
            "bad_call",
        ),
        ("openrouter", 403, error("No.", metadata={"reasons": ["x"], "flagged_input": "a"}), "refusal"),
        ("openrouter", 403, error("Key limit exceeded"), "no_credit"),
        ("openrouter", 403, error("Forbidden"), "bad_key"),
        ("gemini", 400, [error("API key not valid. Please pass a valid API key.")], "bad_key"),
        ("gemini", 429, [error("You exceeded your current quota, please check your billing.")], "busy"),
        ("xai", 400, "Incorrect API key provided: xa***yz.", "bad_key"),
        ("xai", 429, "Your team has either used all available credits or reached its limit.", "no_credit"),
        (
            "mistral",
            422,
            {"detail": [{"msg": "Extra inputs", "input": "insufficient credits"}]},
            "bad_request",
        ),
    ],
)
def test_an_error_has_the_cause_that_its_provider_means(model_at, dialect, status, body, cause):
    failure = status_failure(status, body, {}, model_at(dialect=dialect).traits)
    assert (failure.cause, failure.maybe_billed) == (cause, cause == "bad_call")


def test_geminis_wait_is_read_from_its_error():
    body = [error("Quota exceeded.", details=[{"retryDelay": "37s"}])]
    failure = status_failure(429, body, {})
    assert (failure.retry_after_s, failure.detail) == (37, "HTTP 429: Quota exceeded.")


def test_arguments_that_spell_half_an_emoji_are_mended_and_others_are_kept():
    assert json.loads(arguments_text('{"a": "x\\ud83d"}')) == arguments_object('{"a": "x\\ud83d"}')
    assert arguments_object('{"a": "x\\ud83d"}') == {"a": "x\ufffd"}
    assert arguments_text('{"a":"\\ud83d\\ude00"}') == '{"a":"\\ud83d\\ude00"}'
