"""Finds the facts in a person's messages that compaction must keep, and the messages that it may drop."""

import re
from collections.abc import Iterable

from tuppence.task.keywords import any_phrase

MAX_CHATTER_CHARS = 200

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
# Each form starts only at the edge of a word, so that a long word is read once.
_FACT = re.compile(
    "|".join(
        (
            r"\b(?:https?://|www\.)[^\s<>\"']*[^\s<>\"'.,;:!?)\]]",
            r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+",
            rf"\b(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? \d{{4}})?\b",
            r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|today|tomorrow|yesterday)\b",
            r"(?<![\w+])\+?\(?\d{1,4}\)?(?:[ .-]\(?\d{2,4}\)?){2,5}(?!\w)",
            # Any word with a digit: ids, amounts, times and dates in figures.
            r"(?<![\w-])[$€£¥#]?(?=[a-z_-]*+\d)[\w-]++(?:[.,:/]\d++)*+%?",
        )
    ),
    re.IGNORECASE | re.ASCII,
)


def facts_in(text: str) -> list[str]:
    """E-mail addresses, phone numbers, URLs, ids, amounts and dates."""
    return [*dict.fromkeys(_FACT.findall(text))]


def lost_facts(said: Iterable[str], kept: str) -> list[str]:
    held = set(facts_in(kept))
    return [*dict.fromkeys(fact for text in said for fact in facts_in(text) if fact not in held)]


def is_chatter(text: str, phrases: tuple[str, ...]) -> bool:
    """Nothing but pleasantries. Any other word may be a rule or an answer, in a language that we do not know."""
    if len(text) > MAX_CHATTER_CHARS:
        return False
    rest, found = any_phrase(phrases).subn("", text)
    return found > 0 and not rest.strip(" \t\r\n.,!?。，、！？")
