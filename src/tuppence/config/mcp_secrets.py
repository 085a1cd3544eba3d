"""Which of the values given to an MCP server are secrets.

Not all are: hiding a folder's or a repository's name from every tool result would wreck the task.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

_SECRET_NAME = re.compile(
    r"(key|token|secret|pass(word|wd|phrase)|(^|[_-])(pat|pass|pw|sig)|auth(orization)?|credentials?|cookie|dsn)$",
    re.IGNORECASE,
)
_KEY_LIKE = re.compile(r"(?=[a-z]{0,19}\d)(?=\d{0,19}[a-z])[a-z\d]{20}", re.IGNORECASE)
_AFTER_SCHEME = re.compile(r"\b(?:bearer|basic) +([\w.~+/=-]+)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_ASSIGNED = re.compile(r"(?:^|[?&; ])([\w-]{1,100})=([^&;\s]+)")


def is_secret(name: str, value: str) -> bool:
    """Judges by the name or the value's form. The path of a key file is not a secret, nor is a long id."""
    if name.lower().endswith("id") or (value.startswith("/") and os.path.exists(value)):  # noqa: PTH110
        return False
    return bool(_SECRET_NAME.search(name) or ("/" not in value and _KEY_LIKE.search(value)))


def secrets_in(named: Iterable[Mapping[str, str]], words: Sequence[str]) -> list[str]:
    """The secrets in variables and headers, and in the words of a command line or an address."""
    pairs = [pair for values in named for pair in values.items()]
    texts = [*words, *(value for _, value in pairs)]
    pairs += [
        (flag, value) for flag, value in pairwise(words) if _is_flag(flag) and not value.startswith("-")
    ]
    pairs += [pair for text in texts for pair in _ASSIGNED.findall(text)]
    found = [value for name, value in pairs if is_secret(name, value)]
    for text in texts:
        found += _AFTER_SCHEME.findall(text) + _URL_PASSWORD.findall(text)
    return [*dict.fromkeys(found)]


def _is_flag(word: str) -> bool:
    return word.startswith("--") and "=" not in word and _SECRET_NAME.search(word) is not None
