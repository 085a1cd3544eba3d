"""Measures a text in characters, words, sentences, paragraphs, lines or bullets."""

import regex

from tuppence.core.checks import Unit

# Chinese and Japanese put no spaces between words, so each character counts as one, as in word processors.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_PIECE = regex.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}—]+")
_LETTER = regex.compile(r"[\p{L}\p{N}]")
_BULLET = regex.compile(r"^[ \t]*+(?:[-*+•]|\d{1,3}[.)])[ \t]++(?=[^\s*-]|\*\*?\w|-\w)", regex.MULTILINE)
_BLANK_LINE = regex.compile(r"\n[^\S\n]*+\n")
_NO_END = r"(?<!\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e|\p{Lu}\.\p{Lu})\.)"
_SENTENCE_END = regex.compile(rf"[.!?…।؟]{_NO_END}[\"'”’)\]*]{{0,3}}(?=\s)|[。！？]|\n[^\S\n]*+\n")


def measure(text: str, unit: Unit) -> int:
    match unit:
        case "chars":
            return len(text)
        case "bullets":
            return len(_BULLET.findall(text))
        case "lines":
            return sum(bool(line.strip()) for line in text.splitlines())
        case "words":
            pieces = _PIECE.findall(text)
        case "sentences":
            pieces = _SENTENCE_END.split(_BULLET.sub("\n\n", text))
        case "paragraphs":
            pieces = _BLANK_LINE.split(text)
    return sum(_LETTER.search(piece) is not None for piece in pieces)
