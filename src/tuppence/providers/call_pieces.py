"""Putting tool calls together from a Chat stream.

The protocol numbers each call, and names it once. Servers also send no index, one index for every call or a new one
for every piece; no id, one id for every call or a new one for every piece; and the name again, or in parts.
"""

import json
from dataclasses import dataclass, field

from tuppence.core.messages import Json, ToolCall
from tuppence.providers.field_pieces import joined_fields


@dataclass(slots=True)
class _Call:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    attached: list[Json] = field(default_factory=list)
    repeats_name: bool = False
    is_echo: bool = False
    """If no arguments follow, it was only the last call's name once more."""

    @property
    def text(self) -> str:
        # Some servers open a call with an empty object, and then send the real one.
        is_placeholder = self.arguments[:1] == ["{}"] and "".join(self.arguments[1:]).lstrip().startswith("{")
        return "".join(self.arguments[is_placeholder:])

    def is_whole(self) -> bool:
        if not self.arguments or self.arguments[-1].rstrip()[-1:] not in ("}", ""):
            return False
        try:
            json.loads(self.text)
        except (ValueError, RecursionError):
            return False
        return True


class CallPieces:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[object, _Call] = {}
        self._by_id: dict[str, _Call] = {}

    def add(self, piece: Json, is_whole: bool = False) -> None:
        function = piece.get("function") or {}
        index, call_id, name = piece.get("index"), str(piece.get("id") or ""), function.get("name") or ""
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        last = None if is_whole else self._last_for(index, call_id, name)
        if last and not _starts_a_call(last, index, call_id, name, arguments):
            call = last
            call.repeats_name |= bool(name) and name == call.name
        else:
            self._calls.append(call := _Call())
            if last and name == last.name:
                call.is_echo = last.repeats_name or call_id in ("", last.id)
        call.id = call.id or call_id
        call.name += name if name != call.name else ""
        call.arguments += [arguments] if arguments else []
        attached = _without(piece, "index", "id", "type", "function")
        if inner := _without(function, "name", "arguments"):
            attached["function"] = inner
        call.attached += [attached] if attached else []
        self._by_index[index] = self._by_id[call_id] = call

    def calls(self) -> list[tuple[ToolCall, Json]]:
        """Each with whatever else the provider attached to it."""
        return [
            (ToolCall(call.id, call.name, call.text), joined_fields(call.attached))
            for call in self._calls
            if call.arguments or (call.name and not call.is_echo)
        ]

    def _last_for(self, index: object, call_id: str, name: str) -> _Call | None:
        """The call that a piece may belong to."""
        latest = self._calls[-1] if self._calls else None
        known = self._by_id.get(call_id) if call_id else None
        if index is None:
            return known or latest
        if numbered := self._by_index.get(index):
            return known if known and not name and not known.is_whole() else numbered
        goes_on = latest and not name and call_id in ("", latest.id) and not latest.is_whole()
        return latest if goes_on else None


def _starts_a_call(last: _Call, index: object, call_id: str, name: str, arguments: str) -> bool:
    if not (name and last.name):
        return False
    if name == last.name:
        return arguments.lstrip()[:1] in ("", "{") and last.is_whole()
    # A name may come in parts, but only before the arguments, and only where an index or an id ties them together.
    is_tied = call_id == last.id if call_id else index is not None
    return bool(last.arguments) or not is_tied


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names and value is not None}
