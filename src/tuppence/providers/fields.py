"""The fields of a request that a model's traits decide."""

import hashlib
import json
import math
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from tuppence.config.loader import merge
from tuppence.core.messages import Json
from tuppence.core.text import mended
from tuppence.providers.base import Attempt

CACHED_CHARS = 1000


def trait_fields(attempt: Attempt) -> Json:
    """The output limit, the thinking controls and the cache options."""
    traits = attempt.model.traits
    asked = traits.thinking_on if attempt.thinking_tokens else None
    thinking = traits.thinking_off if asked is None else asked
    caching = traits.cache_body if attempt.prompt.cache else traits.one_off_body
    fields: Json = filled(merge(merge(traits.body, thinking), caching), attempt)
    apart = attempt.thinking_tokens if traits.thinking_outside_limit else 0
    return fields | {traits.output_field: attempt.output_tokens - apart}


def sampling_fields(attempt: Attempt) -> Json:
    if (sampling := attempt.sampling) is None:
        return {}
    fields: Json = {"temperature": sampling.temperature}
    if sampling.top_p is not None:
        fields["top_p"] = sampling.top_p
    if sampling.schema is not None:
        named, endpoint = {"name": "answer", "schema": sampling.schema}, attempt.model.endpoint
        match endpoint.api if endpoint else "openai-chat":
            case "openai-chat":
                fields["response_format"] = {"type": "json_schema", "json_schema": named}
            case "openai-responses":
                fields["text"] = {"format": {"type": "json_schema", "strict": False, **named}}
            case "anthropic":
                fields["output_config"] = {"format": {"type": "json_schema", "schema": sampling.schema}}
    return fields


def cache_marks(attempt: Attempt) -> tuple[Json, Json]:
    """What to add to the system prompt and the first message, which outlast compaction, and to the last block.

    Nothing on a one-off call.
    """
    traits = attempt.model.traits
    mark = (traits.cache_mark or {}) if attempt.prompt.cache else {}
    return mark, mark if traits.marks_last else {}


def arguments_object(text: str) -> Json:
    """A call's arguments for replay. Providers refuse history whose arguments are not an object."""
    try:
        arguments = mended(json.loads(text))
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def arguments_text(text: str) -> str:
    return (_cached_text if len(text) <= CACHED_CHARS else _replayed_text)(text)


def _replayed_text(text: str) -> str:
    """As the model wrote them, unless they are no object or spell half of a surrogate pair."""
    arguments = arguments_object(text)
    is_intact = arguments and ("\\u" not in text or arguments == json.loads(text))
    return text if is_intact else json.dumps(arguments, ensure_ascii=False)


_cached_text = lru_cache(maxsize=8192)(_replayed_text)
"""Each step asks this again of every earlier call."""


def filled(value: Any, attempt: Attempt) -> Any:
    if isinstance(value, dict):
        return {key: filled(item, attempt) for key, item in value.items()}
    match value:
        case "$thinking_tokens":
            return attempt.thinking_tokens
        case "$effort":
            efforts = attempt.model.traits.efforts
            wanted = max(attempt.thinking_tokens, 1)
            # Nearest by ratio; a tie goes to the higher effort.
            return min(efforts, key=lambda name: (abs(math.log2(efforts[name] / wanted)), -efforts[name]))
        case "$cache_key":
            prefix = repr((attempt.prompt.system, attempt.prompt.tools))
            return hashlib.sha256(prefix.encode()).hexdigest()[:32]
        case "$input_price" | "$output_price":
            rates = attempt.model.price.rates(attempt.prompt_bound, datetime.now(UTC))
            return (rates.input if value == "$input_price" else rates.output) / 10**6
    return value
