"""Matches a prompt against the strong rules, which set the lowest tier that it may get."""

import regex

from tuppence.core.journal.routing import Signals
from tuppence.core.requests import TIERS
from tuppence.core.text import shorten
from tuppence.features.routing.config import RouterConfig, StrongRule
from tuppence.task.keywords import any_phrase

PATTERN_TIMEOUT_S = 0.05
QUOTED_CHARS = 40
QUOTED_MATCHES = 3


def strong_signals(text: str, config: RouterConfig) -> Signals:
    matches = {name: _matches(text, rule) for name, rule in config.strong.items()}
    names = tuple(name for name, rule in config.strong.items() if len(matches[name]) >= rule.min_matches)
    if not names:
        return Signals()
    top = max(names, key=lambda name: TIERS.index(config.strong[name].tier))
    tier = config.strong[top].tier
    words = ", ".join(repr(shorten(match, QUOTED_CHARS)) for match in matches[top][:QUOTED_MATCHES])
    return Signals(names, tier, f"the {top} rule matched {words}, which calls for at least the {tier} tier")


def _matches(text: str, rule: StrongRule) -> list[str]:
    matches = [match for keyword in rule.keywords for match in any_phrase((keyword,)).findall(text)]
    for pattern in rule.patterns:
        try:
            matches += [
                m[0] for m in regex.finditer(pattern, text, regex.I, timeout=PATTERN_TIMEOUT_S) if m[0]
            ]
        except TimeoutError:
            # The stronger model is the safe side, and the reason shows the operator what to fix.
            matches += ["a pattern that took too long"] * rule.min_matches
    return matches
