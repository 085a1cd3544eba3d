"""Noticing, while a reply streams, that the model has begun to repeat itself."""

import re
from collections import OrderedDict
from dataclasses import dataclass

from tuppence.features.guards.config import GuardsConfig

_STOPS = ".!?。！？"
_END = re.compile(f"[{_STOPS}\n]")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})([^`]*)$")
_DATA_LINE = re.compile(r"""\A(?: {4}|\s+["']|\s*(?:[}\]<]|\[[\[{\d]|//|\#(?!\#)))""")
_DATA = re.compile(r"""[{|\t]|\[\s*["']|":|[;(){}]\s*\Z""")
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]\s|\d+(?:[)、]|\.\Z))")
_HAN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_NUMBER = re.compile(r"\d+")


@dataclass(slots=True)
class _Occurrence:
    position: int
    """Of the latest occurrence, counted in pieces."""
    period: int = 0
    run: int = 1
    """Occurrences with nothing new between them."""
    loose_run: int = 1
    """Occurrences with nothing but numbers new between them."""


class RepetitionWatch:
    """One for each stream. The verdict does not depend on how the text was divided.

    A refrain, or a line that every item of a list has, comes back with new text in between. A loop does not.
    """

    def __init__(self, config: GuardsConfig) -> None:
        self._rules = config.stream
        self._partial = ""
        self._sentences: OrderedDict[int, _Occurrence] = OrderedDict()
        self._shapes: OrderedDict[int, None] = OrderedDict()
        self._position = self._last_new = self._last_new_shape = 0
        self._fence = ""
        self._line_starts = True
        self._line_is_data = self._line_is_item = False
        self._looping = False

    def feed(self, text: str) -> bool:
        """True from the moment that the stream should be cut."""
        start = 0
        while start < len(text) and not self._looping:
            limit = start + self._rules.max_sentence_chars - len(self._partial)
            found = _END.search(text, start, limit)
            end = found.end() if found else limit
            self._partial += text[start:end]
            if end <= len(text):
                self._looping = self._take(self._partial)
                self._partial = ""
            start = end
        return self._looping

    def _take(self, piece: str) -> bool:
        is_prose = self._follow_layout(piece)
        sentence = " ".join(piece.split()).lstrip("\"'”’*_) ")
        if not sentence.strip(_STOPS):
            return False
        seen = self._record(sentence)
        if not is_prose or seen.loose_run == 1 or self._is_short(sentence):
            return False
        strict = sentence[-1] in _STOPS and not self._line_is_item
        return (strict and seen.run >= self._rules.occurrences) or (
            seen.loose_run >= self._rules.loose_occurrences
        )

    def _follow_layout(self, piece: str) -> bool:
        """Whether the piece is prose. Once a line shows itself to be code or data, the rest of it is too."""
        if self._line_starts:
            self._line_is_data = bool(self._fence or _DATA_LINE.match(piece))
            self._line_is_item = bool(_LIST_ITEM.match(piece))
            if fence := _FENCE.match(piece):
                self._line_is_data = True
                if not self._fence:
                    self._fence = fence[1]
                elif fence[1].startswith(self._fence) and not fence[2].strip():
                    self._fence = ""
        self._line_is_data = self._line_is_data or bool(_DATA.search(piece))
        self._line_starts = piece.endswith("\n")
        # An odd backtick means that the stop was inside inline code.
        return not self._line_is_data and piece.count("`") % 2 == 0

    def _record(self, sentence: str) -> _Occurrence:
        self._position += 1
        key, shape = hash(sentence), hash(_NUMBER.sub("0", sentence))
        if self._shapes.pop(shape, True):
            self._last_new_shape = self._position
        self._shapes[shape] = None
        if (seen := self._sentences.pop(key, None)) is None:
            self._last_new = self._position
            seen = _Occurrence(self._position)
        else:
            self._record_repeat(seen)
        self._sentences[key] = seen
        for memory in (self._shapes, self._sentences):
            if len(memory) > self._rules.memory_sentences:
                memory.popitem(last=False)
        return seen

    def _record_repeat(self, seen: _Occurrence) -> None:
        period = self._position - seen.position
        if self._last_new > seen.position:
            seen.run = 1
        else:
            # A loop's first lap was new when it was written. It counts if the second is as long.
            seen.run += 2 if seen.run == 1 and period == seen.period else 1
        seen.loose_run = 1 if self._last_new_shape > seen.position else seen.loose_run + 1
        seen.position, seen.period = self._position, period

    def _is_short(self, sentence: str) -> bool:
        rest, han_chars = _HAN.subn(" ", sentence)
        return len(_WORD.findall(rest)) / self._rules.min_words + han_chars / self._rules.min_han_chars < 1
