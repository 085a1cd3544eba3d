"""Making, steering and removing schedules. Each change may be applied twice."""

import json
import sqlite3
from dataclasses import dataclass
from decimal import Decimal

from tuppence.core.errors import Conflict, InvalidRequest
from tuppence.core.holds import Caps
from tuppence.ledger.alerts import alert
from tuppence.ledger.origins import LimitOrigin, accounts_of
from tuppence.messaging.config import DEFAULT
from tuppence.schedules import store
from tuppence.schedules.config import MAX_SCHEDULES, ScheduleConfig
from tuppence.schedules.costs import limits_nanousd
from tuppence.schedules.store import Stored
from tuppence.schedules.timing import show_moment
from tuppence.schedules.views import Source

MAX_OF_A_KEY = 20
MAX_OF_AGENTS = 50
"""Among the operator's, so that agents cannot take every place."""
MIN_EVERY_S = 60
"""For a key or an agent, whose rate of requests a schedule would otherwise get round."""
PAST_S = 300
"""A moment further back than this is taken for a mistake in the date or the zone."""
FINISHED_KEPT = 20


@dataclass(frozen=True, slots=True)
class Add:
    """Returns the schedule's id. That is an earlier one's, if it has the same name and definition."""

    id: str
    name: str
    definition: ScheduleConfig
    caps: Caps
    source: Source = "person"
    key_id: str | None = None
    made_by: str | None = None
    places: tuple[str, ...] = ()
    """In place of the definition's, such as the chat in which it was asked for."""
    run_nanousd: int = 0
    check_nanousd: int = 0

    def apply(self, db: sqlite3.Connection, now: float) -> str:
        if store.by_id(db, self.id):
            return self.id
        for same_name in store.select(db, "name = ? AND key_id IS ?", self.name, self.key_id):
            if store.definition(db, same_name.id) == self.definition:
                return same_name.id
            if same_name.next_at is not None or same_name.source == "config":
                raise Conflict(f"there is already a schedule named {self.name!r}; remove it, or rename this")
            Remove(same_name.id).apply(db, now)
        self.check(db, now)
        self.insert(db, now)
        return self.id

    def check(self, db: sqlite3.Connection, now: float) -> None:
        timing = self.definition.timing
        if timing.at is not None and timing.at < now - PAST_S:
            then, present = (show_moment(each, timing.zone) for each in (timing.at, now))
            raise InvalidRequest(f"at: {then} has passed; it is now {present} in {timing.zone}")
        if (self.key_id or self.source == "agent") and (timing.every_s or MIN_EVERY_S) < MIN_EVERY_S:
            raise InvalidRequest(f"every_s: must be at least {MIN_EVERY_S}")
        own = store.select(db, "key_id IS ? AND next_at IS NOT NULL", self.key_id)
        if len(own) >= (most := MAX_OF_A_KEY if self.key_id else MAX_SCHEDULES):
            raise Conflict(f"there are {most} schedules, which is the limit; remove one")
        if self.source == "agent" and sum(each.source == "agent" for each in own) >= MAX_OF_AGENTS:
            raise Conflict(f"agents have made {MAX_OF_AGENTS} schedules, which is the limit; remove one")

    def insert(self, db: sqlite3.Connection, now: float) -> None:
        columns = {name: getattr(self, name) for name in ("id", "key_id", "name", "source", "made_by")}
        columns |= self.columns | {"created_at": now, "planned_at": now, "check_nanousd": self.check_nanousd}
        columns["next_at"] = self.definition.timing.first(now)
        marks = ", ".join("?" * len(columns))
        db.execute(f"INSERT INTO schedules ({', '.join(columns)}) VALUES ({marks})", [*columns.values()])
        db.execute(
            "INSERT INTO schedule_texts VALUES (?, ?, NULL)", (self.id, self.definition.model_dump_json())
        )
        for schedule in store.select(db, "id = ?", self.id):
            _limit(db, schedule, self.caps, now)
        finished = store.select(db, "key_id IS ? AND next_at IS NULL AND source != 'config'", self.key_id)
        for old in sorted(finished, key=lambda each: each.planned_at)[:-FINISHED_KEPT]:
            Remove(old.id).apply(db, now)

    @property
    def columns(self) -> dict[str, object]:
        """Those that follow from the definition. A key cannot send to the operator's places."""
        named = self.definition.notify
        places = self.places or ((DEFAULT,) * (self.key_id is None) if named is None else named)
        return {"kind": self.definition.kind, "places": json.dumps(places), "run_nanousd": self.run_nanousd}


@dataclass(frozen=True, slots=True)
class FollowConfig:
    """Brings the stored schedules into line with the config's, and every default budget with its caps."""

    names: frozenset[str]
    changed: tuple[Add, ...]
    caps: Caps

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        for schedule in store.select(db, "key_id IS NULL"):
            if schedule.source == "config" and schedule.name not in self.names:
                Remove(schedule.id).apply(db, now)
            elif schedule.source != "config" and schedule.name in self.names:
                update(db, schedule.id, name=(name := f"{schedule.name[:50]}-{schedule.id}"))
                alert(
                    db,
                    "schedule",
                    f"the config took the name {schedule.name}, so that one is now {name}",
                    now,
                )
        for new in self.changed:
            if old := store.by_id(db, new.id):
                _redefine(db, old, new, now)
            else:
                new.insert(db, now)
        for schedule in store.visible_to(db, None):
            _limit(db, schedule, self.caps, now)


@dataclass(frozen=True, slots=True)
class Remove:
    """A run that has begun goes on."""

    id: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute("DELETE FROM schedules WHERE id = ?", (self.id,))


@dataclass(frozen=True, slots=True)
class Pause:
    id: str
    reason: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        update(db, self.id, paused=self.reason)


@dataclass(frozen=True, slots=True)
class Resume:
    """What fell due during the pause is not made up, unless it was the schedule's one moment."""

    id: str
    caps: Caps
    limits: dict[str, Decimal]

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        for schedule in store.select(db, "id = ?", self.id):
            definition = store.definition(db, self.id).model_copy(update=self.limits)
            _store_definition(db, self.id, definition)
            _limit(db, schedule, self.caps, now)
            if schedule.paused:
                update(db, self.id, paused=None, problem=None, failed_runs=0, failed_checks=0)
                if schedule.is_due(now):
                    update(db, self.id, next_at=definition.timing.first(now), planned_at=now)


def update(db: sqlite3.Connection, schedule_id: str, **columns: object) -> None:
    assignments = "".join(f", {name} = ?" for name in columns)
    db.execute(
        f"UPDATE schedules SET version = version + 1{assignments} WHERE id = ?",
        [*columns.values(), schedule_id],
    )


def _redefine(db: sqlite3.Connection, old: Stored, new: Add, now: float) -> None:
    """It keeps its history, and its place in time unless that is what changed."""
    before, after = store.definition(db, old.id), new.definition
    if before == after:
        return
    _store_definition(db, old.id, after)
    update(db, old.id, **new.columns, problem=None)
    if old.paused and (old.failed_runs or old.failed_checks):
        Resume(old.id, new.caps, {}).apply(db, now)  # The edit may be the mend.
    if before.timing != after.timing:
        update(db, old.id, next_at=after.timing.first(now), planned_at=now)
    if _watched(before) != _watched(after):
        db.execute("UPDATE schedule_texts SET seen = NULL WHERE id = ?", (old.id,))
        update(db, old.id, checked_at=None, check_nanousd=0)


def _watched(definition: ScheduleConfig) -> object:
    return definition.watch, definition.task and definition.task.workspace


def _store_definition(db: sqlite3.Connection, schedule_id: str, definition: ScheduleConfig) -> None:
    query = "UPDATE schedule_texts SET definition = ? WHERE id = ?"
    db.execute(query, (definition.model_dump_json(), schedule_id))


def _limit(db: sqlite3.Connection, schedule: Stored, caps: Caps, now: float) -> None:
    """Tell the ledger its budget. If that is new, a run that waits for money tries again."""
    limits = limits_nanousd(store.definition(db, schedule.id), caps)
    if limits != tuple(each.cap_nanousd for each in accounts_of(db, schedule.origin, schedule.key_id, "")):
        LimitOrigin(schedule.origin, *limits, key_id=schedule.key_id).apply(db, now)
        query = "UPDATE tasks SET wake_at = ? WHERE origin = ? AND key_id IS ? AND status = 'deferred'"
        db.execute(query, (now, schedule.origin.label, schedule.key_id))
