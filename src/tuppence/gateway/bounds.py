"""Bounding a model call: its prompt's size, its worst-case cost, and its true cost afterwards."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil, prod

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Prompt, Usage
from tuppence.core.holds import HoldRequest, Role
from tuppence.core.messages import AssistantMessage, Message, ToolResult
from tuppence.core.prices import pico_to_nano
from tuppence.providers.window import cautious_tokens

FRAMING_TOKENS = 32
"""For the markup that a chat template puts around one message, call or tool."""
IMAGE_FRAMING_TOKENS = 160
"""For the message in which the Chat protocol carries an image, with its words."""
BYTES_PER_TOKEN = 4
"""Typical, so good for an estimate and never for a bound."""
PIXELS_PER_TOKEN = 750
"""Likewise, of an image."""
ROOM_FOR_EFFORT = 5000
"""With an output limit of this many tokens, a model keeps the effort that was asked for."""
COUNT_MARGIN = 1.05
"""A provider's count of a prompt is, by its own account, an estimate."""


@dataclass(frozen=True, slots=True)
class Size:
    """A prompt's length in tokens."""

    bound: int
    estimate: int


@dataclass(frozen=True, slots=True)
class Output:
    """The output that a call would like, and the least that is worth paying for."""

    answer_tokens: int
    thinking_tokens: int
    min_tokens: int
    max_tokens: int | None = None
    """A limit that binds even a model that must think."""


def measure(prompt: Prompt, model: Model) -> Size:
    """No token is shorter than a byte, so a prompt's UTF-8 size bounds its length."""
    tools = (f"{t.name}{t.description}{json.dumps(t.parameters)}" for t in prompt.tools)
    texts = [*_texts(prompt.messages, native=True), *tools]
    size = _bytes(prompt.system) + _framed(texts)
    allowance = model.traits.allowance_tokens + (model.traits.tool_allowance_tokens if prompt.tools else 0)
    images = _images_size(prompt.messages, model)
    estimate = _estimate([prompt.system, *texts], size, model)
    return Size(size + allowance + images.bound, estimate + images.estimate)


def measure_growth(counted: Usage, reply: Message, appended: Sequence[Message], model: Model) -> Size:
    """A tighter size, for a prompt that extends one which the provider has counted by a reply and more messages."""
    added, images = _framed(texts := [*_texts(appended)]), _images_size(appended, model)
    # Nothing says how a Chat host counts what it attached to the reply, and is sent back.
    is_chat = bool(model.endpoint and model.endpoint.api == "openai-chat")
    replied = max(counted.output + FRAMING_TOKENS, _framed(_texts([reply], is_chat)))
    estimate = counted.output + _estimate(texts, added, model) + images.estimate
    return Size(counted.prompt + replied + added + images.bound, counted.prompt + estimate)


def estimate_tokens(messages: Iterable[Message]) -> int:
    """Of their text, which is all that some models are sent."""
    return _framed(_texts(messages)) // BYTES_PER_TOKEN


def estimate_image_tokens(message: Message) -> int:
    images = () if isinstance(message, AssistantMessage) else message.images
    return sum(image.width * image.height // PIXELS_PER_TOKEN for image in images)


def from_count(tokens: int) -> Size:
    return Size(ceil(tokens * COUNT_MARGIN) + FRAMING_TOKENS, tokens)


def worst_case(
    attempt_id: str, role: Role, model: Model, size: Size, output: Output, utc: datetime
) -> HoldRequest:
    traits = model.traits
    rates = model.price.dearest(size.bound, utc)
    floor = output.min_tokens + (traits.min_thinking_tokens if traits.must_think else 0)
    wanted = max(output.answer_tokens + output.thinking_tokens, floor if traits.must_think else 0)
    most = min(wanted, model.max_output_tokens, max(floor, model.context_tokens - size.estimate))
    most = most if output.max_tokens is None else min(most, output.max_tokens)
    return HoldRequest(
        attempt_id=attempt_id,
        role=role,
        model=model.name,
        fixed_picousd=ceil(
            (size.bound * rates.input + traits.unbounded_tokens * rates.output) * traits.hold_factor
        ),
        output_rate=ceil(rates.output * traits.hold_factor),
        max_output_tokens=most,
        min_output_tokens=min(floor, most),
        basis=model.basis,
        provider=model.endpoint.name if model.endpoint else "",
    )


def thinking_within(limit_tokens: int, output: Output, model: Model, keep_effort: bool = False) -> int:
    """Thinking's share of a limit that may have shrunk: none, if it would leave too little for the answer."""
    if (keep_effort or limit_tokens >= ROOM_FOR_EFFORT) and "$effort" in str(model.traits.thinking_on):
        return output.thinking_tokens  # Another effort would lose the cache.
    if not output.thinking_tokens or limit_tokens < model.traits.min_thinking_tokens + output.min_tokens:
        return 0
    share = limit_tokens * output.thinking_tokens // (output.answer_tokens + output.thinking_tokens)
    return max(
        model.traits.min_thinking_tokens, min(share, output.thinking_tokens, limit_tokens - output.min_tokens)
    )


def cost_nanousd(bill: Bill, model: Model, utc: datetime) -> int:
    """The cost of a bill at the model's configured price."""
    factor = prod(rates.get(str(bill.terms.get(term)), 1) for term, rates in model.traits.surcharges.items())
    rates = model.price.rates(bill.usage.prompt, utc)
    premium = (bill.long_write_tokens or 0) * max(
        0, ceil(rates.input * bill.long_write_factor) - rates.cache_write
    )
    return ceil((rates.cost_nanousd(bill.usage) + pico_to_nano(premium)) * factor)


def typical_cost(model: Model, utc: datetime) -> int:
    """For ranking models by price: the cost of a typical step."""
    return model.price.rates(0, utc).cost_nanousd(Usage(input=4000, output=1000))


def _images_size(messages: Iterable[Message], model: Model) -> Size:
    shown = [message for message in messages if not isinstance(message, AssistantMessage) and message.images]
    bound = sum(len(message.images) for message in shown) * (
        model.traits.tool_image_tokens + IMAGE_FRAMING_TOKENS
    )
    return Size(bound, min(bound, sum(map(estimate_image_tokens, shown))))


def _estimate(texts: list[str], size: int, model: Model) -> int:
    """Where nobody else would refuse a prompt that is too long, too high an estimate is the lesser harm."""
    if model.traits.cuts_long_prompts:
        return sum(cautious_tokens(text) + FRAMING_TOKENS // BYTES_PER_TOKEN for text in texts)
    return size // BYTES_PER_TOKEN


def _texts(messages: Iterable[Message], native: bool = False) -> Iterator[str]:
    for message in messages:
        yield message.call_id + message.content if isinstance(message, ToolResult) else message.text
        if isinstance(message, AssistantMessage):
            yield from (call.id + call.name + call.arguments for call in message.tool_calls)
            if native and message.native:
                yield json.dumps(message.native, ensure_ascii=False)


def _framed(texts: Iterable[str]) -> int:
    return sum(_bytes(text) + FRAMING_TOKENS for text in texts)


def _bytes(text: str) -> int:
    """Half of a surrogate pair is as long as the character that replaces it."""
    return len(text.encode(errors="surrogatepass"))
