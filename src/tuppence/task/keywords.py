"""Finding keywords in a request."""

import re
from functools import lru_cache

SCANNED_CHARS = 400
"""At each end of a prompt. An instruction stands there; what lies between is usually pasted material."""


@lru_cache(maxsize=4096)
def any_phrase(phrases: tuple[str, ...]) -> re.Pattern[str]:
    # Boundaries are ASCII only, because Chinese puts no space between words.
    options = "|".join(map(re.escape, sorted(filter(None, phrases), key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![a-z0-9])(?:{options})(?![a-z0-9])", re.IGNORECASE)


def ends_of(prompt: str) -> str:
    if len(prompt) > 2 * SCANNED_CHARS:
        prompt = f"{prompt[:SCANNED_CHARS]} … {prompt[-SCANNED_CHARS:]}"
    return " ".join(prompt.lower().split())


def found_in(text: str, keywords: tuple[str, ...]) -> list[str]:
    return [word for word in keywords if word.lower() in text and any_phrase((word,)).search(text)]
