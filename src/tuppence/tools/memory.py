"""The tools Remember and Forget, and the words by which a request asks for them, in the languages of kinds.yaml."""

import re

from tuppence.tools.base import Tool
from tuppence.tools.builtin.definition import STRING, builtin

REMEMBER, FORGET = "Remember", "Forget"
MEMORY_TOOLS = (REMEMBER, FORGET)
MAX_FACT_CHARS = 400

_MENTION = re.compile(
    r"remember|forget|memori[sz]|in mind|记住|记得|忘记|忘掉|recuerd|olvid|souvien|rappelle-toi|retiens|oublie"
    r"|merke? dir|vergiss|lembr|esque[cç]|ricord|dimentic|覚えて|忘れて|запомн|забудь",
    re.IGNORECASE,
)
_PLEASE = r"(?:(?:please|also|and|por favor|bitte|per favore|пожалуйста),? |请)?"
_THAT = r"(?:\s*[:,：，]\s*|\s+)(?:(?:that|que|de que|dass|che|что|about) |qu['’])?"
_ORDERS = [
    (tool, re.compile(pattern, re.IGNORECASE))
    for tool, pattern in (
        (
            REMEMBER,
            rf"{_PLEASE}(?:(?:remember(?: this(?=:))?|memori[sz]e|keep in mind|do(?:n['’]t| not) forget|recuerda"
            rf"|souviens-toi|rappelle-toi|retiens|merke? dir|lembre(?:-se)?|ricorda(?:ti)?|запомни(?:те)?){_THAT}"
            r"(?!to )|记住[:,：，\s]*)(.+)",
        ),
        (REMEMBER, rf"(.+?)[,;]? {_PLEASE}remember (?:that|this|it)[.!]?"),
        (REMEMBER, r"(.+?)(?:ことを|と|を)?覚えて(?:おいて)?(?:ください)?。?"),
        (
            FORGET,
            rf"{_PLEASE}(?:(?:forget|olvida|oublie|vergiss|esqueça|dimentica|забудь(?:те)?){_THAT}(?!it\b)"
            r"|忘[记掉][:,：，\s]*)(.+)",
        ),
    )
]


def memory_tools() -> tuple[Tool, Tool]:
    """The loop answers both, since they need the task's owner and what it has read."""
    descriptions = (
        "Keep one lasting fact about the user or their work for later tasks. One sentence that stands alone.",
        "Delete a remembered fact that is wrong or unwanted. Give its words.",
    )
    remember, forget = (
        builtin(name, description, None, effect="write", timeout_s=0, required={"fact": STRING})
        for name, description in zip(MEMORY_TOOLS, descriptions, strict=True)
    )
    return remember, forget


def mentions_memory(request: str) -> bool:
    return bool(_MENTION.search(request))


def memory_order(request: str) -> tuple[str, str] | None:
    """The tool and the fact, where a request is nothing but an order to remember or forget something."""
    if len(request) > 2 * MAX_FACT_CHARS or "?" in request or "？" in request:
        return None
    line = " ".join(request.split())
    return next(((tool, found[1]) for tool, order in _ORDERS if (found := order.fullmatch(line))), None)
