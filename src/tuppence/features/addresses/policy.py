"""Decides whether a URL or a search query in a tool call could leak what the task has read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote_plus

from tuppence.core.messages import Json
from tuppence.tools.search.words import spaced, terms

_NAMES_AN_ADDRESS = re.compile(r"(?i)(?:url|uri|href|link|endpoint|address)s?$")
_OPAQUE = re.compile(r"(?=[A-Za-z0-9+=]*\d)[A-Za-z0-9+=]{20,}")
_CODE = re.compile(r"(?=[\w.-]*[\d@])[\w@.-]{6,}")
_WORD = re.compile(r"[^\W_]{3,}")
_SEARCH_SELLERS = frozenset({"web", "internet", "brave", "tavily", "exa", "searxng", "duckduckgo", "kagi"})
MIN_VALUE_CHARS = 6


@dataclass(slots=True)
class TextsRead:
    """What a task, its parents and its subagents have read."""

    user_messages: list[str] = field(default_factory=list)
    given: list[str] = field(default_factory=list)
    """Texts that the model did not write, so it did not make up the addresses in them."""
    files: list[str] = field(default_factory=list)
    """Private data."""
    results: list[str] = field(default_factory=list)
    """Of the operator's tools, which may be private or public."""
    records: list[str] = field(default_factory=list)
    """Those results that name no address, as a search's would, and so are likely to be private."""
    facts: list[str] = field(default_factory=list)
    """Those that were remembered for its owner, which are private too."""
    public: list[str] = field(default_factory=list)
    """Pages, a search's results, and queries that have been sent."""
    has_read_a_page: bool = False


def addresses_in(arguments: Json) -> list[str]:
    values = (value for name, value in arguments.items() if _NAMES_AN_ADDRESS.search(name))
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item.strip() for item in items if isinstance(item, str) and "://" in item]


def why_ask(url: str, texts: TextsRead) -> str | None:
    url = url.partition("#")[0]
    address = _plain(url.partition("://")[2] or url).rstrip("/")
    if any(address in _plain(text) for text in (*texts.user_messages, *texts.given)):
        return None
    if (texts.files or texts.facts) and texts.has_read_a_page:
        private = "private files" if texts.files else "remembered facts"
        return f"the task has read both {private} and the web, and this address is of the model's own making"
    # A file or a tool's result can hold injected instructions too. An address from memory leaks neither.
    if (read := "\n".join((*texts.files, *texts.facts, *texts.results)).casefold()) and _may_leak(
        url, address, read, texts
    ):
        return "this address is of the model's own making, and may carry something that the task has read"
    return None


def is_web_search(tool: str) -> bool:
    """By its name, such as WebSearch or mcp__brave__brave_news_search. A search of mail or files is not one."""
    words = {*spaced(tool).lower().split()}
    return "websearch" in words or ("search" in words and bool(words & _SEARCH_SELLERS))


def strings_in(value: object) -> str:
    if isinstance(value, dict | list):
        return "\n".join(map(strings_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def why_ask_about_query(query: str, texts: TextsRead) -> str | None:
    """A page can ask for data in any disguise, so after a file any new word counts. Facts are few and short."""
    known = (*texts.user_messages, *texts.public)
    if not texts.has_read_a_page or not (new := _terms([query]) - _terms(known)):
        return None
    private = (*texts.facts, *texts.results)
    is_coded = any(not any(run in text for text in known) for run in _OPAQUE.findall(query))
    if texts.files or (private and (is_coded or new & _terms(private))):
        return (
            "the task has read both private data and a stranger's text, and this search may carry some of it"
        )
    return None


def _terms(texts: Iterable[str]) -> set[str]:
    return {term for text in texts for term in terms(text)}


def _may_leak(url: str, address: str, read: str, texts: TextsRead) -> bool:
    pairs = parse_qsl(url.partition("?")[2], keep_blank_values=True)
    if (texts.files or texts.facts) and (pairs or "@" in address or " " in address):
        return True
    values = [value for _, value in pairs if len(value) >= MIN_VALUE_CHARS]
    asked = "\n".join(texts.user_messages).casefold()
    if texts.records and texts.has_read_a_page:
        words = _words(address.partition("/")[2]) - _words(asked)
        if pairs or len(words & _words("\n".join(texts.records))) > 1:
            return True
    numbers = (word for word in _words(address.partition("/")[2]) if word.isdigit() and len(word) > 4)
    pieces = (piece.casefold() for piece in (*values, *_CODE.findall(address), *numbers))
    return bool(_OPAQUE.search(address)) or any(piece in read and piece not in asked for piece in pieces)


def _words(text: str) -> set[str]:
    return {*_WORD.findall(text.casefold())}


def _plain(text: str) -> str:
    return unquote_plus(text).replace("&amp;", "&").replace("\\/", "/")
