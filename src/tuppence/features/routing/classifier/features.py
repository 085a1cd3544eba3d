"""What is read from a prompt: its terms, as hashes, and its shape. A change here needs a new model `format`."""

import re
import unicodedata
import zlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tuppence.core.text import well_formed
from tuppence.features.routing.classifier.arrays import Floats, Ints

END_CHARS = 1000
"""Read at each end of a prompt, which bounds the time of a decision."""

# Chinese and Japanese put no space between words, so each character is one, and pairs stand for words.
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|\S")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_RUN_CHARS = 4
_COUNTED = tuple(
    re.compile(pattern)
    for pattern in (
        r"\d\.\d",
        r"[.?!](?:\s|$)|。",
        r",",
        r"[-+*/^=<>]",
        r"[(\[{]",
        r"\\",
        r"%",
        r"\w{9,}",
        r"\b(?:than|twice|half|times|third|less|more|fewer|ratio)\b",
        r"\b(?:if|unless|when|while|before|after|then|until|each|every|per)\b",
        r"\b(?:not|no|never|except|false|least)\b",
    )
)
SHAPE_WIDTH = len(_COUNTED) + 12


@dataclass(frozen=True, slots=True)
class Features:
    terms: Ints
    """Sorted. Words and pairs of words are even, and runs of characters are odd."""
    counts: Ints
    shape: Floats


def features_of(prompt: str) -> Features:
    text = prompt.replace("\r\n", "\n").strip()
    text = well_formed(text if len(text) <= 2 * END_CHARS else text[:END_CHARS] + text[-END_CHARS:])
    text = unicodedata.normalize("NFKC", text).lower()
    tokens = _TOKEN.findall(text)
    phrases = [*tokens, *map(" ".join, pairwise(tokens))]
    words = np.array([zlib.crc32(phrase.encode()) for phrase in phrases], np.int64)
    terms, counts = np.unique(np.concatenate([words & ~1, _runs(text) | 1]), return_counts=True)
    return Features(terms, counts, _shape(text, tokens))


def _runs(text: str) -> Ints:
    """A hash of each run of characters, which sees through inflection and into code."""
    codes = np.frombuffer(f" {' '.join(text.split())} ".encode("utf-32-le"), "<u4").astype(np.int64)
    hashes = np.zeros(max(len(codes) - _RUN_CHARS + 1, 0), np.int64)
    for offset in range(_RUN_CHARS):
        hashes = (hashes + codes[offset : offset + len(hashes)]) * 16_777_618 % 4_294_967_291
    return hashes


def _shape(text: str, tokens: list[str]) -> Floats:
    numbers = _NUMBER.findall(text)
    words = [token for token in tokens if token[0].isalnum()]
    lines = [len(line) for line in text.split("\n")]
    counts = (
        *(len(text), len(words), len(set(words)), len(lines), max(lines), lines[0]),
        *(len(numbers), len(set(numbers)), max(map(len, numbers), default=0)),
        *(len(pattern.findall(text)) for pattern in _COUNTED),
    )
    ratios = (
        len(set(words)) / (len(words) + 1),
        sum(map(len, words)) / (len(words) + 1),
        sum(map(len, numbers)) / (len(text) + 1),
    )
    return np.concatenate([np.log1p(counts), ratios])
