"""The live checks of one model: an answer, a tool round trip, a cache hit and the output limit."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Reply, Usage
from tuppence.core.messages import AssistantMessage, Message, ToolResult, replayable
from tuppence.core.text import shorten
from tuppence.doctor.findings import Diagnosis
from tuppence.doctor.live import prompts
from tuppence.doctor.live.caller import Caller, Sent
from tuppence.gateway import bounds
from tuppence.gateway.model_calls import PROBE_TOKENS, Bound
from tuppence.local.text_calls import calls_in, in_model_format
from tuppence.providers.fields import arguments_object

ANSWER_TOKENS, LEAST_TOKENS = 1024, 128
"""A reply takes a few tokens. The rest is for a model that thinks unasked, and shrinks when money is short."""
LOCAL_PREFIX_TOKENS = 256
"""Local engines cache blocks of up to 128 tokens, and may read only a few tokens a second."""
HIT_SHARE = 0.5
"""Caches keep whole blocks, and much of a short prompt can lie in the last."""
CACHE_WAIT_S = 3
"""Some providers make an entry readable only a moment after the reply."""
THINKING_TEST_NANOUSD = 3_000_000
"""The limit is tested with thinking on where so much output costs less than this."""
QUOTED_CHARS = 80


async def run_checks(caller: Caller) -> AsyncIterator[Diagnosis]:
    answer = await caller.send("answer", prompts.QUESTION, _output(caller))
    yield _answer(answer, caller.model)
    if isinstance(answer.outcome, Failure):
        return
    if caller.model.tools:
        yield await _tools(caller)
    yield await _cache(caller)
    yield await _limit(caller)


def largest_hold_nanousd(model: Model) -> int:
    """The room that the dearest of the calls needs."""
    size = bounds.measure(prompts.long_prompt(model.traits.cache_min_tokens, model.tools), model)
    output = bounds.Output(LEAST_TOKENS, 0, LEAST_TOKENS)
    hold = Bound("main", model, size, output).hold("", datetime.now(UTC))
    return hold.worst_nanousd(hold.min_output_tokens)


def _answer(sent: Sent, model: Model) -> Diagnosis:
    if isinstance(reply := sent.outcome, Failure):
        return _failed(sent, reply, model)
    said = _quoted(reply)
    if reply.stop == "length" and not reply.message.text.strip():
        detail = (
            f"it wrote no answer in {sent.hold.output_tokens:,} tokens, as when thinking cannot be turned off"
        )
        return Diagnosis("answer", "problem", detail, f"set {_trait(model, 'thinking_off')}, or must_think")
    if reply.stop not in ("end", "length") or not reply.message.text.strip():
        return Diagnosis("answer", "problem", f"it ended with `{reply.stop}`, and said {said}")
    if reply.stop == "length":
        fix = "check the server's chat template and its stop tokens"
        return Diagnosis("answer", "note", f"asked for one word, it went on to the limit: {said}", fix)
    if reply.bill and reply.bill.thinking_tokens and not model.traits.must_think:
        detail = f"it thought for {reply.bill.thinking_tokens:,} tokens, although it was not asked to"
        return Diagnosis("answer", "note", detail, f"set {_trait(model, 'thinking_off')}, or must_think")
    return Diagnosis("answer", "ok", said)


async def _tools(caller: Caller) -> Diagnosis:
    """With thinking on, as in a task, since sending thinking back is what providers most often refuse."""
    model = caller.model
    output = _output(caller, has_tool=True)
    without = f"if it cannot use tools, set models.{model.name}.tools to false"
    if model.endpoint is None:
        without = "try another model" if model.is_floor else "check vllm.tool_parser, or try another model"
    first = await caller.send("tools", prompts.long_prompt(_prefix_tokens(caller), True), output)
    if isinstance(reply := first.outcome, Failure):
        return _failed(first, reply, model, without)
    message = replayable(_with_written_calls(reply.message) if caller.is_local else reply.message, (), 0)
    if reply.stop != "end" or not message.tool_calls:
        how = "" if reply.stop == "end" else f", and ended with `{reply.stop}`"
        return Diagnosis("tools", "problem", f"it made no call{how}. It said {_quoted(reply)}", without)
    for call in message.tool_calls:
        if call.name != prompts.STOCK.name or not arguments_object(call.arguments).get("sku"):
            written = shorten(f"{call.name}({call.arguments})", QUOTED_CHARS)
            return Diagnosis("tools", "problem", f"its call does not fit the tool: {written}", without)

    units = str(100 + secrets.randbelow(900))
    results = [ToolResult(call.id, f"{units} units in stock") for call in message.tool_calls]
    second = await _extend(caller, "tools", first, message, results, output)
    if isinstance(last := second.outcome, Failure):
        failed = _failed(second, last, model, "report it as a bug: no task could use a tool")
        return replace(failed, detail=f"when its call was sent back with the result, {failed.detail}")
    if last.stop not in ("end", "length") or units not in last.message.text:
        did = "called the tool again" if last.message.tool_calls else f"said {_quoted(last)}"
        return Diagnosis("tools", "problem", f"told that {units} are in stock, it {did}", without)
    if not reply.message.tool_calls:
        detail = "it used the tool, but its call came as text, which Tuppence had to read"
        return Diagnosis("tools", "note", detail, "start the server with a tool parser for this model")
    return Diagnosis("tools", "ok", "it called the tool, and answered from the result")


def _with_written_calls(message: AssistantMessage) -> AssistantMessage:
    if message.tool_calls or not (calls := calls_in(message.text, (prompts.STOCK.name,))):
        return message
    text = in_model_format(calls, message.text)
    return AssistantMessage("", calls, ({"content": text},) if text else ())


async def _cache(caller: Caller) -> Diagnosis:
    """The round trip serves for this too, where there was one."""
    model, output = caller.model, _output(caller)
    answered = [sent for sent in caller.sent if sent.check == "tools" and isinstance(sent.outcome, Reply)]
    if len(answered) == 2:
        first, second = answered
        output = _output(caller, has_tool=True)
    else:
        first = await caller.send("cache", prompts.long_prompt(_prefix_tokens(caller), False), output)
        if isinstance(first.outcome, Failure):
            return _failed(first, first.outcome, model)
        said = AssistantMessage(first.outcome.message.text.strip() or "Hello.")
        second = await _extend(caller, "cache", first, said, [prompts.FOLLOW_UP], output)
    if (bill := second.outcome.bill) and bill.reports_cache and not bill.usage.cache_read:
        await asyncio.sleep(CACHE_WAIT_S)
        second = await caller.send("cache", second.prompt, output, second.size)
    if isinstance(second.outcome, Failure):
        return _failed(second, second.outcome, model)
    if not ((bill := second.outcome.bill) and bill.reports_cache):
        return Diagnosis("cache", "note", "its usage does not say what was read from a cache")
    before = _usage(first)
    read = f"{bill.usage.cache_read:,} of {bill.usage.prompt:,} tokens came from the cache"
    if bill.usage.cache_read >= max(1, HIT_SHARE * before.prompt):
        return Diagnosis("cache", "ok", read)
    if not model.price.is_free and before.cache_write and bill.usage.cache_write > bill.usage.cache_read:
        detail = f"{read}, and yet each call is billed for writing it"
        return Diagnosis("cache", "problem", detail, f"set {_trait(model, 'cache_mark')} to null")
    return Diagnosis("cache", "note", f"{read}, so long tasks may cost more or run slower")


async def _limit(caller: Caller) -> Diagnosis:
    model, traits = caller.model, caller.model.traits
    limit = PROBE_TOKENS + traits.min_thinking_tokens
    price = model.price.rates(0, datetime.now(UTC)).cost_nanousd(Usage(output=limit))
    # Some providers leave thinking out of the limit.
    thinking = traits.min_thinking_tokens if _thinks(caller) and price < THINKING_TEST_NANOUSD else 0
    limit = PROBE_TOKENS + thinking
    output = bounds.Output(PROBE_TOKENS, thinking, PROBE_TOKENS, limit)
    sent = await caller.send("limit", prompts.overlong(limit), output)
    if isinstance(reply := sent.outcome, Failure):
        failed = _failed(sent, reply, model)
        # A task never gives such a model so low a limit.
        is_too_low = reply.cause == "bad_request" and traits.must_think and not thinking
        return Diagnosis("limit", "note", f"not tested: {failed.detail}") if is_too_low else failed
    limit = sent.hold.output_tokens
    # Without a count, each number in a reply that was not cut is at least a token.
    numbers = 0 if reply.stop == "length" else reply.message.text.count(",")
    written = reply.bill.usage.output if reply.bill else numbers
    if limit < written <= limit + traits.unbounded_tokens:
        detail = f"it wrote {written:,} tokens with a limit of {limit:,}, which its holds allow for"
        return Diagnosis("limit", "note", detail)
    if written > limit:
        harm = "" if model.price.is_free else ", so the cap does not hold for this model"
        fix = f"correct {_trait(model, 'output_field')}, or thinking_outside_limit"
        detail = f"it wrote {written:,} tokens with {traits.output_field} at {limit:,}{harm}"
        return Diagnosis("limit", "problem", detail, fix)
    if reply.stop == "length":
        included = ", thinking included" if thinking else ""
        return Diagnosis("limit", "ok", f"it stopped at {limit:,} tokens{included}")
    if written == limit:
        detail = (
            f"it stopped at {limit:,} tokens without saying so, so half an answer can pass for a whole one"
        )
        return Diagnosis("limit", "problem", detail)
    return Diagnosis(
        "limit", "note", f"not tested: it ended by itself within {limit:,} tokens: {_quoted(reply)}"
    )


async def _extend(
    caller: Caller,
    check: str,
    earlier: Sent,
    reply: AssistantMessage,
    added: Sequence[Message],
    output: bounds.Output,
) -> Sent:
    """With the tighter bound that a task's later steps have."""
    prompt = replace(earlier.prompt, messages=(*earlier.prompt.messages, reply, *added))
    counted = _usage(earlier)
    size = bounds.measure_growth(counted, reply, added, caller.model) if counted.prompt else None
    return await caller.send(check, prompt, output, size)


def _failed(sent: Sent, failure: Failure, model: Model, if_refused: str | None = None) -> Diagnosis:
    provider = model.endpoint
    # Some servers refuse a request with a 500.
    fixes = {"bad_request": if_refused, "busy": if_refused if failure.status == 500 else "try again later"}
    if provider:
        fixes |= {
            "bad_key": f"check the key in {provider.api_key_env or f'providers.{provider.name}.api_key_env'}",
            "no_credit": "add credit to the account",
            "unreachable": f"check providers.{provider.name}.base_url, and the network",
            "timeout": f"try again, or raise providers.{provider.name}.timeout_s",
        }
    detail = f"the call failed as `{failure.cause}`: {failure.detail}"
    return Diagnosis(sent.check, "problem", detail, fixes.get(failure.cause))


def _output(caller: Caller, has_tool: bool = False) -> bounds.Output:
    traits = caller.model.traits
    thinks = has_tool and _thinks(caller) and traits.thinks_with_tools
    return bounds.Output(ANSWER_TOKENS, traits.min_thinking_tokens if thinks else 0, LEAST_TOKENS)


def _thinks(caller: Caller) -> bool:
    return caller.model.traits.thinking_on is not None and not caller.is_local


def _prefix_tokens(caller: Caller) -> int:
    wanted = LOCAL_PREFIX_TOKENS if caller.is_local else caller.model.traits.cache_min_tokens
    return min(wanted, caller.model.context_tokens // 3)


def _usage(sent: Sent) -> Usage:
    return sent.outcome.bill.usage if sent.outcome.bill else Usage()


def _quoted(reply: Reply) -> str:
    return json.dumps(shorten(reply.message.text, QUOTED_CHARS), ensure_ascii=False)


def _trait(model: Model, name: str) -> str:
    return f"models.{model.name}.traits.{name}"
