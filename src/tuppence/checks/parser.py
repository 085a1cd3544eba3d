"""Finding the JSON or the label in what a model wrote."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tuppence.core.messages import Json

_OPENING = re.compile(r"[{\[]")
_BRACKET = re.compile(r"[{}\[\]]")
_WRAPPING = " \t\r\n\"'`*“”‘’.。!"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.20} is not a number that JSON can hold")
    return number


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    # Readers disagree on which of the two counts, so the one that was checked might not be the one used.
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r:.60} occurs twice")
        found[key] = value
    return found


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, object_pairs_hook=_unique)


def read_json(text: str) -> tuple[str, Any]:
    """The JSON's own text and its value: the whole answer, its one code block, or one value set off from prose.

    Raises `ValueError` when there is none. A part of a broken value is never taken for the whole.
    """
    text = text.strip()
    try:
        with suppress(json.JSONDecodeError):
            return text, _DECODER.decode(text)
        parts = text.split("```")
        if len(parts) == 3 and not _OPENING.match(text):
            text = re.sub(r"(?i)^json\w?\b", "", parts[1]).strip()
        elif opening := _OPENING.search(text):
            before = text[: opening.start()].rstrip(" \t")
            if not before or before.endswith((":", "\n")):
                value, end = _DECODER.raw_decode(text, opening.start())
                if not _BRACKET.search(text, end):
                    return text[opening.start() : end], value
        return text, _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read_label(text: str, labels: Sequence[str]) -> str | None:
    """The label in its declared spelling. One that is only mentioned does not count: "this is not spam"."""
    text = text.strip()
    if text in labels:
        return text
    if text.startswith('"'):
        with suppress(ValueError):
            text = str(json.loads(text))
        if text in labels:
            return text
    for said in (text, "" if "\n" in text else text.partition(":")[2]):
        folded = fold(said)
        matches = [label for label in labels if folded and fold(label) == folded]
        if len(matches) == 1:
            return matches[0]
    return None


def fold(text: str) -> str:
    """A short answer without the differences that carry no meaning."""
    words = re.sub(
        r"_|(?<=[^\W\d])-(?=[^\W\d])", " ", text.rstrip(_WRAPPING).lstrip(_WRAPPING.replace(".", ""))
    )
    return " ".join(words.casefold().split())
