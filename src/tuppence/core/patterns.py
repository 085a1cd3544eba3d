"""Validating callers' regular expressions, so that compiling one takes bounded time."""

import re

MAX_PATTERN_CHARS = 2_000
MAX_UNROLLED = 5_000

_TOKEN = re.compile(
    r"\(\?\#(?:\\.|[^)])*\)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\]|\{(?P<times>\d+)(?:,\d*)?\}|.",
    re.DOTALL,
)
_OTHER_SYNTAX = re.compile(r"\(\?[a-zA-Z0-9]*(?:x|V1)[a-zA-Z0-9-]*[:)]")
_RECURSION = re.compile(r"(?<!\\)(?:\\\\)*+\(\?(?:R|[+-]?\d|&|P[>&])")


def usable_pattern(pattern: str) -> str:
    """Raises `ValueError` unless the `regex` module can compile it quickly."""
    import regex

    if len(pattern) > MAX_PATTERN_CHARS:
        raise ValueError(f"a pattern may have at most {MAX_PATTERN_CHARS:,} characters")
    if _OTHER_SYNTAX.search(pattern):
        raise ValueError("a pattern may not set the flags x or V1")
    if _RECURSION.search(pattern):
        raise ValueError("a pattern may not call itself or its groups")
    if _unrolled_size(pattern) > MAX_UNROLLED:
        raise ValueError(f"the pattern's repeats multiply to over {MAX_UNROLLED:,}; use a length check")
    try:
        regex.compile(pattern)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"{pattern[:80]!r} is not a regular expression: {error}") from None
    return pattern


def _unrolled_size(pattern: str) -> int:
    """Compiling copies a repeat's body once for each time that it must match, and has no timeout."""
    groups = [0]
    last = 0
    for token in _TOKEN.finditer(pattern):
        if token[0].startswith("(?#"):
            continue
        if token[0] == "(":
            groups.append(0)
            last = 0
            continue
        if token["times"] or token[0] == "+":
            last += (added := last * int(token["times"] or 1))
        else:
            last = added = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
        groups[-1] += added
    return sum(groups)
