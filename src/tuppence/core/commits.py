"""The messages between a loop and the ledger (claim, commit, receipt), and their encoding."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeAlias, TypeVar

import msgpack
from pydantic import TypeAdapter

from tuppence.core.controls import Overrides
from tuppence.core.conversations import Proxied
from tuppence.core.holds import HoldRequest, Settlement, Verdict
from tuppence.core.journal.events import JournalEvent
from tuppence.core.parking import ParkedCall

T = TypeVar("T")
NewAlert: TypeAlias = tuple[str, str, tuple[str, ...]]
"""Its kind, its message, and the cause with which it ends, if any (store/alerts.py)."""


@dataclass(frozen=True, slots=True)
class Commit:
    """Applied in one transaction. Sending it again changes nothing."""

    task_id: str
    epoch: int
    number: int
    """Counts up from 1 within an epoch."""
    settlements: tuple[Settlement, ...] = ()
    events: tuple[JournalEvent, ...] = ()
    hold: HoldRequest | None = None
    alerts: tuple[NewAlert, ...] = ()
    assumed: Overrides | None = None
    """The overrides under which the hold was planned. If they have changed, it is not considered."""
    proxied: Proxied | None = None
    parked: ParkedCall | None = None


@dataclass(frozen=True, slots=True)
class Receipt:
    hold: Verdict | None = None
    superseded: bool = False
    """Another loop has the task now. Only the settlements were taken."""
    cancelled: bool = False
    day_used: float = 0.0
    """The share of today's cap that is spent."""
    overrides: Overrides = field(default_factory=Overrides)
    left_nanousd: int = 0
    """Under the tightest limit. Only for a proxied commit."""


@dataclass(frozen=True, slots=True)
class Claim:
    """A loop's right to run a task."""

    epoch: int
    crashes: int
    """How often in a row it was claimed before, and got no further."""
    receipt: Receipt
    key_name: str | None = None
    """Of the key that sent the task. None for the operator."""


class Codec(Generic[T]):
    """A value as msgpack, which crosses between actors faster than its pickle."""

    def __init__(self, type_: type[T]) -> None:
        self._type = type_

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._type)

    def pack(self, value: T) -> bytes:
        # Models write JSON, whose integers have no limit; msgpack's have 64 bits.
        data = self._adapter.dump_python(value, mode="json")
        return bytes(msgpack.packb(data, default=lambda big: msgpack.ExtType(0, str(big).encode())))

    def unpack(self, data: bytes) -> T:
        return self._adapter.validate_python(msgpack.unpackb(data, ext_hook=lambda _, digits: int(digits)))


COMMIT = Codec(Commit)
RECEIPT = Codec(Receipt)
CLAIM = Codec(Claim)
COMMITS = Codec(list[Commit])
RECEIPTS = Codec(list[Receipt])
