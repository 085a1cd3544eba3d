"""The input bill of a run of requests, under a provider's cache."""

from datetime import datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Prompt, Usage
from tuppence.core.messages import AssistantMessage, Message, ToolResult
from tuppence.gateway.bounds import BYTES_PER_TOKEN
from tuppence.task.prompt.catalogues import schema_line


class InputBill:
    """Assumes cache marks on the system prompt, the first message and the last, and a cache that never expires."""

    def __init__(self, model: Model, utc: datetime, prefix_is_warm: bool = False) -> None:
        self.nanousd = self.uncached_nanousd = 0
        self._model, self._utc = model, utc
        self._prefix_is_warm = prefix_is_warm
        self._sent: tuple[Message, ...] = ()
        self._prefix = self._first = self._tokens = 0

    def send(self, prompt: Prompt) -> Usage:
        """Every request of a run has the same system prompt and tools."""
        if not self._sent:
            self._prefix = _tokens(prompt.system) + sum(_tokens(schema_line(tool)) for tool in prompt.tools)
            self._first = self._prefix + message_tokens(prompt.messages[0])
            known, size, added = self._prefix * self._prefix_is_warm, self._prefix, prompt.messages
        elif prompt.messages[: len(self._sent)] == self._sent:
            known, size, added = self._tokens, self._tokens, prompt.messages[len(self._sent) :]
        else:
            known, size, added = self._first, self._first, prompt.messages[1:]
        self._sent, self._tokens = prompt.messages, size + sum(map(message_tokens, added))

        least = self._model.traits.cache_min_tokens
        read = next((n for n in (known, self._prefix * self._prefix_is_warm) if n >= least), 0)
        usage = Usage(input=self._tokens)
        if prompt.cache and self._tokens >= least:
            usage = Usage(cache_write=self._tokens - read, cache_read=read)
        rates = self._model.price.rates(self._tokens, self._utc)
        self.nanousd += rates.cost_nanousd(usage)
        self.uncached_nanousd += rates.cost_nanousd(Usage(input=self._tokens))
        return usage


def texts_of(message: Message) -> list[str]:
    calls = message.tool_calls if isinstance(message, AssistantMessage) else ()
    text = message.content if isinstance(message, ToolResult) else message.text
    return [text, *(call.name + call.arguments for call in calls)]


def message_tokens(message: Message) -> int:
    return sum(map(_tokens, texts_of(message)))


def _tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)
