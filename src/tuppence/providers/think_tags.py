"""Thinking that a server leaves in a reply's text: between tags, or before a closing tag that the template opened."""

import re
from collections.abc import Sequence

from tuppence.core.calls import Prompt
from tuppence.core.messages import ToolResult, UserMessage

_QUOTES = ("'", '"', "“", "‘")
_SENTENCE_GOES_ON = re.compile(r" [a-z]|[.,;:)…]")


class ThinkTags:
    """A tag that the request itself speaks of is text, as is one in code, in quotes or inside a sentence."""

    def __init__(self, tags: Sequence[str], prompt: Prompt | None) -> None:
        self._tags, self._prompt = tags, prompt
        self._held = ""
        self._closing: str | None = None
        self._has_thought = False
        self._has_begun = not tags

    def preview(self, piece: str) -> str:
        """What to show of a piece now. Only thinking that opens the reply can be known before the end."""
        if self._has_begun:
            return piece
        self._held += piece
        while True:
            if self._closing:
                _, found, rest = self._held.partition(self._closing)
                if not found:
                    self._held = self._held[-len(self._closing) :]
                    return ""
                self._held, self._closing, self._has_thought = rest, None, True
            start = self._held.lstrip()
            tag = next((tag for tag in self._tags if start.startswith(f"<{tag}>")), None)
            if tag and not self._is_asked_for(tag):
                self._held, self._closing = start, f"</{tag}>"
            elif not tag and any(f"<{tag}>".startswith(start) for tag in self._tags):
                return ""
            else:
                self._has_begun = True
                return start if self._has_thought else self._held

    def answer_in(self, text: str) -> str:
        for tag in self._tags:
            if f"{tag}>" in text and not self._is_asked_for(tag):
                text = self._without(tag, text)
        return text

    def _without(self, tag: str, text: str) -> str:
        opening, closing = f"<{tag}>", f"</{tag}>"
        whole = text
        while (start := text.lstrip()).startswith(opening):
            text = start.partition(closing)[2].lstrip()
        if closing not in text or self._was_read(tag):
            return text
        kept: list[str] = []
        kept_to = counted_to = backticks = 0
        may_be_opened = text is whole
        for found in re.finditer(f"{re.escape(opening)}|{re.escape(closing)}", text):
            if (at := found.start()) < kept_to:
                continue
            backticks, counted_to = backticks + text.count("`", counted_to, at), at
            if backticks % 2 or text.endswith(_QUOTES, 0, at) or _SENTENCE_GOES_ON.match(text, found.end()):
                may_be_opened &= found[0] == closing
            elif found[0] == opening:
                if (end := text.find(closing, at)) < 0:
                    break
                kept.append(text[kept_to:at])
                kept_to = counted_to = end + len(closing)
                may_be_opened = False
            elif may_be_opened:
                kept_to, may_be_opened = found.end(), False
        return ("".join(kept) + text[kept_to:]).strip() if kept_to else text

    def _is_asked_for(self, tag: str) -> bool:
        if self._prompt is None:
            return False
        said = (each.text for each in self._prompt.messages if isinstance(each, UserMessage))
        return any(f"{tag}>" in text for text in (self._prompt.system, *said))

    def _was_read(self, tag: str) -> bool:
        messages = self._prompt.messages if self._prompt else ()
        return any(isinstance(each, ToolResult) and f"{tag}>" in each.content for each in messages)
