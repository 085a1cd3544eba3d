"""Turns what a tool returned or raised into text that is safe to journal and to send."""

import os
import re
import traceback
from collections.abc import Iterable
from dataclasses import replace

from tuppence.core.text import MIN_SECRET_CHARS, well_formed
from tuppence.tools.base import NeedsApproval, NotRun, ToolError, ToolFailure, ToolLimits, ToolOutcome

NOTE_CHARS = 400

_SURROGATE = re.compile("[\ud800-\udfff]")
_BAD_CALL = (ValueError, LookupError, TypeError, ArithmeticError, AssertionError, FileNotFoundError)
"""Exceptions that mean bad arguments. Such a call would fail again, and says nothing of the tool's health."""


def page_chars(limits: ToolLimits) -> int:
    """How much a built-in may return and still have room to say how to get the rest."""
    return max(limits.max_output_chars - NOTE_CHARS, limits.max_output_chars // 2, 2)


def outcome_of(error: BaseException) -> ToolOutcome:
    if isinstance(error, ToolFailure):
        return error.outcome
    cause = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, NeedsApproval):
        return ToolOutcome(str(error), "needs_approval")
    if isinstance(error, ToolError):
        return ToolOutcome(str(error) or cause, "error")
    if isinstance(error, NotRun):
        return ToolOutcome(cause, "not_run")
    # A request that was sent and never answered may have been carried out. HTTP clients each have their own class.
    if isinstance(error, ConnectionResetError) or any(
        "Timeout" in cls.__name__ for cls in type(error).__mro__
    ):
        return ToolOutcome(cause, "unknown")
    if isinstance(error, _BAD_CALL):
        return ToolOutcome(cause, "error", raised=True)
    return ToolOutcome(cause, "broken")


def masked_and_clipped(outcome: ToolOutcome, secret_env: Iterable[str], max_chars: int) -> ToolOutcome:
    text = outcome.content
    # Masking comes first, as clipping could cut a key in two and leave half of it.
    for name in sorted(secret_env):
        if len(secret := os.environ.get(name, "")) >= MIN_SECRET_CHARS:
            text = text.replace(secret, f"[{name} hidden]")
    return replace(outcome, content=well_formed(clip(text, max_chars)))


def clip(text: str, max_chars: int) -> str:
    """At most `max_chars`, from both ends: commands put their summary last."""
    if len(text) <= max_chars:
        return text
    kept = max_chars - len(gap(len(text), "characters"))
    if kept < 2:
        return text[:max_chars]
    return text[: kept - kept // 2] + gap(len(text) - kept, "characters") + text[-(kept // 2) :]


def gap(count: int, unit: str) -> str:
    return f"\n[{count:,} {unit} left out]\n"


def truncate(text: str, max_chars: int = 80) -> str:
    """The start of a text. Unlike `shorten` it keeps the spacing, which may be what a model got wrong."""
    return text if len(text) <= max_chars else text[: max_chars - 1] + "…"


def has_surrogate(text: str) -> bool:
    return not text.isascii() and _SURROGATE.search(text) is not None
