"""Keeping a prompt within the window of a server that would cut it in silence."""

import re
from collections.abc import Iterator

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Failure
from tuppence.core.messages import Json

_ASCII_TOKEN = re.compile(r"(?<![A-Za-z])[A-Za-z]{1,4}|[A-Za-z]{1,2}|[0-9]|[!-/:-@\[-`{-~]{1,2}|\s{2,}|\n")
"""Common English words make longer tokens, but other languages' words, names and figures do not."""
_PROMPT_FIELDS = ("system", "instructions", "messages", "input", "tools")
_IMAGE_FIELDS = ("image_url", "source")


def cautious_tokens(text: str) -> int:
    """An estimate that errs high, unless the tokenizer was never trained on the text's language."""
    wide_bytes = len(text.encode(errors="surrogatepass")) - len(text.encode("ascii", "ignore"))
    return len(_ASCII_TOKEN.findall(text)) + wide_bytes // 2


def too_long(tokens: int, model: Model) -> Failure:
    fix = f"; if its server has a larger window, set models.{model.name}.context_tokens"
    detail = f"about {tokens:,} tokens, of {model.context_tokens:,}"
    return Failure("too_long", detail + fix * model.traits.cuts_long_prompts)


def would_be_cut(body: Json, model: Model) -> Failure | None:
    if not model.traits.cuts_long_prompts:
        return None
    tokens = sum(map(cautious_tokens, _texts([body.get(name) for name in _PROMPT_FIELDS])))
    return too_long(tokens, model) if tokens >= model.context_tokens else None


def was_cut(bill: Bill | None, model: Model) -> Failure | None:
    """Such a server counts a prompt that it has shortened as exactly its window, which may be the default one."""
    windows = model.context_tokens, model.traits.context_tokens
    if bill and model.traits.cuts_long_prompts and bill.usage.prompt in windows:
        return Failure("too_long", f"the server cut the prompt to {bill.usage.prompt:,} tokens", True, bill)
    return None


def _texts(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str() as text:
                yield text
            case list() as items:
                pending += items
            case dict() as fields:
                pending += (part for item in fields.items() if item[0] not in _IMAGE_FIELDS for part in item)
