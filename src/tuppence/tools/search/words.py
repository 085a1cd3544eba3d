"""Cutting names and prose into the terms that a word search compares."""

import unicodedata
from functools import lru_cache

import regex
from snowballstemmer.english_stemmer import EnglishStemmer

_JOINS = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|[_.\-]+")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー"
_RUNS = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+)", regex.V1)
_REMOTE = regex.compile(r"mcp__(.+?)__(.+)")
_CLAUSE_ENDS = regex.compile(r"[.?!;,](?!\S)|[\n。？！；，]|\b(?:and|then)\b", regex.IGNORECASE)
_MAX_WORD_CHARS = 40
_FILLERS = frozenset(
    """a about all also am an and any are as at be been but by can could d did do does for from had has have he help
    her here him his how i if in into is it its just like ll m may me might my need no not of on or our please re s
    she should so some t than that the their them then there these they this those to us ve want was we were what
    when where which who why will with would you your""".split()  # noqa: SIM905
)


def spaced(name: str) -> str:
    """`getHTTPStatus_v2` as `get HTTP Status v2`."""
    return _JOINS.sub(" ", name).strip()


def split_name(name: str) -> tuple[str, str]:
    """A tool's MCP server, if it has one, and the rest of its name."""
    found = _REMOTE.fullmatch(name)
    return (found[1], found[2]) if found else ("", name)


def clauses(text: str) -> list[str]:
    """The parts of a request for several things. Empty if it asks for one."""
    parts = [part.strip() for part in _CLAUSE_ENDS.split(text) if len(terms(part)) >= 2]
    return parts if len(parts) > 1 else []


def terms(text: str) -> list[str]:
    """Stems of words. A script that is written without spaces gives its characters and their pairs."""
    found: list[str] = []
    for unspaced, word in _RUNS.findall(spaced(unicodedata.normalize("NFKC", text)).casefold()):
        if unspaced:
            found += [*unspaced, *(unspaced[at : at + 2] for at in range(len(unspaced) - 1))]
        elif word not in _FILLERS:
            found.append(_stem(word[:_MAX_WORD_CHARS]))
    return found


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    # A stemmer holds the word that it is working on, so threads cannot share one.
    stem: str = EnglishStemmer().stemWord(word)
    return stem
