"""A `Say` as the model would produce it: counted, and cut at the output limit."""

import json
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate

from .billing import BYTES_PER_TOKEN, Tokens, count_tokens, usd
from .replies import Say

MAX_PIECES = 8


@dataclass(frozen=True)
class SentCall:
    id: str | None
    name: str
    arguments: str


@dataclass(frozen=True)
class Answer:
    thinking: str
    text: str
    calls: list[SentCall]
    stop: str
    tokens: Tokens
    thinking_tokens: int
    reported_cost_usd: Decimal | None
    searches: int = 0

    @property
    def thinks(self) -> bool:
        return bool(self.thinking or self.thinking_tokens)


def generate(say: Say, prompt: Tokens, limit_tokens: int | None) -> Answer:
    calls = [SentCall(call.id, call.name, _as_sent(call.arguments)) for call in say.calls]
    content_tokens = count_tokens(say.text) + sum(count_tokens(call.name + call.arguments) for call in calls)
    thinking_tokens = say.thinking_tokens or count_tokens(say.thinking)
    counted = thinking_tokens + content_tokens if say.output_tokens is None else say.output_tokens
    tokens = say.tokens or replace(prompt, output=counted)
    answer = Answer(
        thinking=say.thinking,
        text=say.text,
        calls=calls,
        stop=say.stop or ("tool_use" if calls else "end_turn"),
        tokens=tokens,
        thinking_tokens=min(thinking_tokens, tokens.output),
        reported_cost_usd=None if say.cost_usd is None else usd(say.cost_usd),
    )
    if limit_tokens is None or tokens.output <= limit_tokens:
        return answer
    return _cut(answer, content_tokens, limit_tokens)


def with_searches(answer: Answer, found_tokens: list[int]) -> Answer:
    """After each search the model reads its whole prompt again, and all that it has found."""
    tokens = answer.tokens
    again = sum(tokens.prompt + found for found in accumulate(found_tokens))
    return replace(answer, tokens=replace(tokens, input=tokens.input + again), searches=len(found_tokens))


def _as_sent(arguments: object) -> str:
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"), default=dict)


def _cut(answer: Answer, content_tokens: int, limit_tokens: int) -> Answer:
    """Thinking comes first. The content keeps the share of itself that fits in what is left."""
    thinking_tokens = min(answer.thinking_tokens, limit_tokens)
    wanted_tokens = max(1, answer.tokens.output - answer.thinking_tokens)
    room_tokens = content_tokens * (limit_tokens - thinking_tokens) // wanted_tokens
    text = _head(answer.text, room_tokens)
    room_tokens -= count_tokens(answer.text)
    calls = []
    for call in answer.calls:
        if room_tokens <= 0:
            break
        written = _head(call.name + call.arguments, room_tokens)
        calls.append(replace(call, arguments=written[len(call.name) :]))
        room_tokens -= count_tokens(call.name + call.arguments)
    return replace(
        answer,
        thinking=_head(answer.thinking, limit_tokens),
        text=text,
        calls=calls,
        stop="max_tokens",
        tokens=replace(answer.tokens, output=limit_tokens),
        thinking_tokens=thinking_tokens,
    )


def _head(text: str, tokens: int) -> str:
    return text.encode()[: tokens * BYTES_PER_TOKEN].decode(errors="ignore")


def pieces(text: str) -> list[str]:
    """Split text for streaming: short text by the token, long text into a bounded number of events."""
    size = max(BYTES_PER_TOKEN, -(-len(text) // MAX_PIECES))
    return [text[start : start + size] for start in range(0, len(text), size)]
