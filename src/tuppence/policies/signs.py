"""Reading a prompt's words against keywords and the strong rules."""

import regex

from tuppence.config.routing import RouterConfig, StrongRule
from tuppence.core.requests import TIERS
from tuppence.core.routes import Signs
from tuppence.core.text import shorten
from tuppence.policies.facts import any_phrase

SCANNED_CHARS = 400
"""At each end of a prompt. An instruction stands there; what lies between is usually pasted material."""
PATTERN_TIMEOUT_S = 0.05
QUOTED_CHARS = 40
QUOTED_MATCHES = 3


def ends_of(prompt: str) -> str:
    text = (
        prompt
        if len(prompt) <= 2 * SCANNED_CHARS
        else f"{prompt[:SCANNED_CHARS]} … {prompt[-SCANNED_CHARS:]}"
    )
    return " ".join(text.lower().split())


def found_in(text: str, keywords: tuple[str, ...]) -> list[str]:
    return [word for word in keywords if word.lower() in text and any_phrase((word,)).search(text)]


def strong_signs(text: str, config: RouterConfig) -> Signs:
    matches = {name: _matches(text, rule) for name, rule in config.strong.items()}
    names = tuple(name for name, rule in config.strong.items() if len(matches[name]) >= rule.min_matches)
    if not names:
        return Signs()
    top = max(names, key=lambda name: TIERS.index(config.strong[name].tier))
    tier = config.strong[top].tier
    words = ", ".join(repr(shorten(match, QUOTED_CHARS)) for match in matches[top][:QUOTED_MATCHES])
    return Signs(names, tier, f"the {top} rule matched {words}, which calls for at least the {tier} tier")


def _matches(text: str, rule: StrongRule) -> list[str]:
    matches = [match for keyword in rule.keywords for match in any_phrase((keyword,)).findall(text)]
    for pattern in rule.patterns:
        try:
            matches += [
                m[0] for m in regex.finditer(pattern, text, regex.I, timeout=PATTERN_TIMEOUT_S) if m[0]
            ]
        except TimeoutError:
            # The stronger model is the safe side, and the reason shows the operator what to mend.
            matches += ["a pattern that took too long"] * rule.min_matches
    return matches
