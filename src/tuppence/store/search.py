"""Finding tasks by the words of their prompts and answers, with SQLite's full-text search."""

import re
import sqlite3
import unicodedata

from tuppence.core.text import well_formed

MIN_PREFIX_CHARS = 3
"""A word this long also finds those that begin with it. A shorter one, or a number, finds only itself."""
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
    "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese, Japanese and Korean
    "\U0001f000-\U0001faff]+"  # emoji
)
_UNSEEN = re.compile("[\x00-\x1f\ufe00-\ufe0f]")
_BETWEEN_WORDS = re.compile(r"[\s,;，；、。]+")
_START_OF_ID = re.compile("[0-9a-f]{6,}")


def searchable(text: str) -> str:
    """In one letter case and width. Where a script puts no spaces between words, each character becomes one."""
    folded = _UNSEEN.sub(" ", unicodedata.normalize("NFKC", well_formed(text)).casefold())
    return _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", folded)


def query_for(search: str) -> str:
    """Finds the tasks that have all of these words, or this id. Each word is quoted, so none is syntax."""
    words = [searchable(word) for word in _BETWEEN_WORDS.split(search)]
    phrases = " ".join(_quoted(word) + " *" * _is_prefix(word) for word in words)
    whole = searchable(search).strip()
    return f"{{prompt answer}} : ({phrases}) OR id : {_quoted(whole)}{' *' * bool(_START_OF_ID.fullmatch(whole))}"


def add_task(db: sqlite3.Connection, task_id: str, prompt: str) -> None:
    query = "INSERT INTO task_words (rowid, id, prompt) SELECT number, id, ? FROM tasks WHERE id = ?"
    db.execute(query, (searchable(prompt), task_id))


def set_answer(db: sqlite3.Connection, number: int, answer: str) -> None:
    db.execute("UPDATE task_words SET answer = ? WHERE rowid = ?", (searchable(answer), number))


def _quoted(word: str) -> str:
    return '"' + word.replace('"', '""') + '"'


def _is_prefix(word: str) -> bool:
    end = word[-MIN_PREFIX_CHARS:]
    return len(end) == MIN_PREFIX_CHARS and end.isalpha()
