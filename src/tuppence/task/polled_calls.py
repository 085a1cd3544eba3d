"""Recognising polling: calls that are meant to be repeated until their result changes."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tuppence.core.journal.conversation import Step
from tuppence.core.messages import ToolCall


@dataclass(frozen=True, slots=True)
class Polling:
    names: Collection[str] = ()
    patterns: Collection[str] = ()
    """For a tool's name, or as `Bash(gh run view *)` for a command."""

    def among(self, steps: Iterable[Step]) -> bool:
        return any(self._covers(call) for step in steps for call in step.message.tool_calls)

    def _covers(self, call: ToolCall) -> bool:
        if call.name in self.names:
            return True
        forms = [call.name]
        if self.patterns:
            with suppress(ValueError, TypeError, KeyError, RecursionError):
                forms.append(f"{call.name}({json.loads(call.arguments)['command']})")
        return any(fnmatchcase(form, pattern) for form in forms for pattern in self.patterns)
