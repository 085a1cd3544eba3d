"""Detects flawed replies: empty, only a promise, an echo, or a call written as text. In doubt, none is flawed."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache

from tuppence.core.journal.events import OUT_OF_ROOM
from tuppence.core.messages import AssistantMessage
from tuppence.features.guards.config import GuardsConfig, ReplyGuardConfig
from tuppence.features.guards.ladder import WAY_OUT
from tuppence.task.progress import CANNOT
from tuppence.task.verdicts import Halt, Nudge

_FLAWS = {
    "empty": ("was empty", "Call a tool, or give your answer."),
    "thinking_only": ("held only thinking", "Call a tool, or give your answer."),
    OUT_OF_ROOM: ("spent its whole limit on thinking", "Think less, then call a tool or give your answer."),
    "promise_only": ("only said what would be done", "Make the tool call now, or give your answer."),
    "echo": ("only repeated the prompt", "Do what the request asks."),
    "bad_call": (
        "held a tool call that the provider could not read",
        "Nothing ran. Call a tool that you have, with arguments that match its schema, or give your answer.",
    ),
    "leaked_call": (
        "held a tool call written as text",
        "Nothing ran. Make a real call to a tool that you have, or answer in plain words.",
    ),
}
_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)|`[^`\n]*`|^(?: {4}|\t|>)[^\n]*", re.DOTALL | re.MULTILINE)
_CLAUSE_END = re.compile(r"[.!,;:](?=\s|\Z)|[\n。！，；：…—–]| - |\.\.+")
_ROLE_LABEL = re.compile(r"\A(?:user|human|system|assistant|用户|系统) ?[:：] ?")
_CALL_BODY = r"""(?:\s*[{\[<]|["']|\s*[\w.-]+\s*[{(<>\[]|[\w.-]+ (?:json|code)\b)"""
"""What follows a marker in a call, and not in a sentence about one."""


def flaw_in(
    message: AssistantMessage, request_text: str, system: str, has_tools: bool, config: GuardsConfig
) -> str | None:
    if message.tool_calls:
        return None
    rules = config.replies
    if not message.text.strip():
        return "thinking_only" if message.native else "empty"
    text = _after_thinking(message.text.strip(), request_text, rules)
    if not text:
        return "thinking_only"
    if text.startswith(CANNOT):
        return None
    if _leaks_call(text, request_text, system, has_tools, rules):
        return "leaked_call"
    if _echoes(text, request_text, system, rules):
        return "echo"
    return "promise_only" if has_tools and _only_promises(text, request_text, system, rules) else None


def correction(flaws: Sequence[str], config: GuardsConfig) -> Nudge | Halt:
    """For the flaws in a row so far, the latest last."""
    fault, advice = _FLAWS[flaws[-1]]
    if len(flaws) > config.replies.corrections:
        return Halt("stopped", f"the model gave no usable reply in {len(flaws)} tries; the last {fault}")
    return Nudge(f"Your last reply {fault}. {advice} {WAY_OUT}", f"the reply {fault}")


def _after_thinking(text: str, request: str, rules: ReplyGuardConfig) -> str:
    """Some servers leave a model's thinking in its text."""
    for tag in rules.thinking_tags:
        if text.startswith(f"<{tag}>") and f"<{tag}>" not in request:
            return text.partition(f"</{tag}>")[2].strip()
    return text


def _leaks_call(text: str, request: str, system: str, has_tools: bool, rules: ReplyGuardConfig) -> bool:
    if has_tools and _is_bare_call(text):
        asked_for = _mentions(request, ("json",)) or '"arguments"' in request or '"arguments"' in system
    else:
        markers = [marker for marker in rules.call_markers if marker in text]
        prose = _CODE.sub("", text) if markers else ""
        if not any(re.search(re.escape(marker) + _CALL_BODY, prose) for marker in markers):
            return False
        asked_for = any(marker in request for marker in markers)
    return not asked_for and not _mentions(request, rules.syntax_words)


def _is_bare_call(text: str) -> bool:
    if not text.startswith(("{", "[")):
        return False
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    call = value[0] if isinstance(value, list) and value else value
    if not isinstance(call, dict):
        return False
    keys = call.keys() - {"id", "type"}
    # A schema has `parameters` too, but they have `properties`.
    arguments = call.get("arguments", call.get("parameters"))
    return len(keys) == 2 and "name" in keys and isinstance(arguments, dict) and "properties" not in arguments


def _echoes(text: str, request: str, system: str, rules: ReplyGuardConfig) -> bool:
    """Only an exact copy: a corrected text differs from its original by as little as one capital."""
    reply = _squeeze(text)
    if label := _ROLE_LABEL.match(reply[:20].lower()):
        reply = reply[label.end() :]
    if len(reply) < rules.echo_min_chars:
        return False
    opening = _squeeze(system[: rules.system_echo_chars])
    if len(request) <= 2 * len(text) and reply == _squeeze(request):
        excused = _mentions(system, rules.rework_words)
    elif reply == opening or (
        len(system) >= rules.system_echo_chars and opening and reply.startswith(opening)
    ):
        excused = False
    else:
        return False
    return not excused and not _mentions(request, rules.repeat_words)


def _only_promises(text: str, request: str, system: str, rules: ReplyGuardConfig) -> bool:
    if len(text) > rules.promise_max_chars or "?" in text or "？" in text:
        return False
    plain = text.replace("’", "'").casefold()
    fillers = {filler.casefold() for filler in rules.fillers}
    clauses = [c for part in _CLAUSE_END.split(plain) if (c := part.strip(" .")) and c not in fillers]
    promise = _promise(rules.openers, rules.adverbs, rules.actions, rules.fillers)
    return (
        bool(clauses)
        and all(map(promise.match, clauses))
        and not _mentions(plain, rules.conditions)
        and not _mentions(request, rules.rework_words + rules.compose_words + rules.repeat_words)
        and not _mentions(system, rules.rework_words)
        and plain.rstrip(".。") not in request.casefold()
    )


def _squeeze(text: str) -> str:
    return " ".join(text.split())


def _mentions(text: str, phrases: tuple[str, ...]) -> bool:
    lowered = text.casefold()
    return any(p.casefold() in lowered and re.search(_any_of((p,)), lowered) for p in phrases)


@lru_cache(maxsize=8)
def _promise(
    openers: tuple[str, ...], adverbs: tuple[str, ...], actions: tuple[str, ...], fillers: tuple[str, ...]
) -> re.Pattern[str]:
    lead, adverb = _any_of(fillers + adverbs), _any_of(adverbs)
    return re.compile(rf"(?:{lead} ?){{0,2}}{_any_of(openers)} ?(?:{adverb} ?){{0,3}}{_any_of(actions)}")


def _any_of(phrases: tuple[str, ...]) -> str:
    """Whole words in a Latin script. `\\b` would not do, since it counts Chinese characters as letters."""
    options = (
        rf"(?<![a-z]){re.escape(phrase)}(?![a-z])" if phrase.isascii() else re.escape(phrase)
        for phrase in map(str.casefold, phrases)
    )
    return f"(?:{'|'.join(options) or '(?!)'})"
