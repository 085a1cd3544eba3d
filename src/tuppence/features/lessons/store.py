"""Lessons in the database: reading and searching them, and the changes that the ledger applies."""

import json
import sqlite3
from dataclasses import dataclass

from tuppence.core.errors import InvalidRequest, NotFound
from tuppence.core.text import well_formed
from tuppence.features.lessons.views import Lesson, LessonEdit, LessonStatus, NewLesson

MAX_QUERY_CHARS = 1000


def list_lessons(db: sqlite3.Connection, status: LessonStatus | None = None) -> list[Lesson]:
    """Oldest first. Rejected ones are listed only when asked for."""
    query = "SELECT * FROM lessons WHERE status IN (?, ?) ORDER BY id"
    return [_lesson(row) for row in db.execute(query, (status or "proposed", status or "accepted"))]


def blocking_lessons(db: sqlite3.Connection) -> list[Lesson]:
    return [*map(_lesson, db.execute("SELECT * FROM lessons WHERE status = 'accepted' AND blocks"))]


def search_lessons(db: sqlite3.Connection, words: str, status: LessonStatus | None = None) -> list[Lesson]:
    """Those with any of the words, best first. A plain substring counts too, as Chinese has no word breaks."""
    if len(words) > MAX_QUERY_CHARS:
        raise InvalidRequest(f"the search is over the limit of {MAX_QUERY_CHARS:,} characters")
    if not (terms := well_formed(words).replace("\0", " ").split()):
        raise InvalidRequest("the search is empty")
    # In quotes, no word is an operator.
    match = " OR ".join('"' + term.replace('"', '""') + '"' for term in terms)
    rows = db.execute(
        "WITH hits AS MATERIALIZED (SELECT rowid AS id, rank FROM lesson_index WHERE lesson_index MATCH ?)"
        " SELECT lessons.* FROM lessons LEFT JOIN hits USING (id)"
        " WHERE status IN (?, ?) AND (rank IS NOT NULL OR instr(text, ?)) ORDER BY rank NULLS LAST, id",
        (match, status or "proposed", status or "accepted", " ".join(terms)),
    )
    return [*map(_lesson, rows)]


@dataclass(frozen=True, slots=True)
class AddLesson:
    """A person's own lesson. Adding the same one again returns the first."""

    lesson: NewLesson

    def apply(self, db: sqlite3.Connection, now: float) -> Lesson:
        _require_a_target(self.lesson)
        same = db.execute(
            "SELECT id FROM lessons WHERE status = 'accepted' AND text = :text AND domain = :domain"
            " AND severity = :severity AND tool IS :tool AND contains = :contains AND blocks = :blocks",
            _columns(self.lesson),
        ).fetchone()
        return get_lesson(db, same[0] if same else _insert(db, self.lesson, "accepted", now))


@dataclass(frozen=True, slots=True)
class EditLesson:
    id: int
    edit: LessonEdit

    def apply(self, db: sqlite3.Connection, now: float) -> Lesson:
        lesson = get_lesson(db, self.id).model_copy(update=self.edit.model_dump(exclude_none=True))
        _require_a_target(lesson)
        if self.edit.blocks and lesson.status != "accepted":
            raise InvalidRequest(f"lesson {self.id} is {lesson.status}; accept it before it can block a call")
        db.execute(
            "UPDATE lessons SET status = :status, text = :text, domain = :domain, severity = :severity,"
            " tool = :tool, contains = :contains, blocks = :blocks WHERE id = :id",
            _columns(lesson),
        )
        return lesson


@dataclass(frozen=True, slots=True)
class RemoveLesson:
    id: int

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute("DELETE FROM lessons WHERE id = ?", (self.id,))


@dataclass(frozen=True, slots=True)
class ProposeLesson:
    """One whose fingerprint is known, even as rejected, only counts again. Its words never change."""

    lesson: NewLesson
    fingerprint: str
    task_id: str
    max_waiting: int

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        known = db.execute("SELECT id FROM lessons WHERE fingerprint = ?", (self.fingerprint,)).fetchone()
        id_ = known[0] if known else _insert(db, self.lesson, "proposed", now, self.fingerprint, self.task_id)
        CountMatch(id_, self.task_id).apply(db, now)
        db.execute(
            "DELETE FROM lessons WHERE id IN (SELECT id FROM lessons WHERE status = 'proposed'"
            " ORDER BY id = ? DESC, count DESC, id DESC LIMIT -1 OFFSET ?)",
            (id_, self.max_waiting),
        )


@dataclass(frozen=True, slots=True)
class CountMatch:
    id: int
    task_id: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        query = "INSERT OR IGNORE INTO lesson_sightings SELECT id, ? FROM lessons WHERE id = ?"
        db.execute(query, (self.task_id, self.id))


def get_lesson(db: sqlite3.Connection, id_: int) -> Lesson:
    if (row := db.execute("SELECT * FROM lessons WHERE id = ?", (id_,)).fetchone()) is None:
        raise NotFound(f"there is no lesson {id_}")
    return _lesson(row)


def _insert(
    db: sqlite3.Connection,
    lesson: NewLesson,
    status: LessonStatus,
    now: float,
    fingerprint: str | None = None,
    task_id: str | None = None,
) -> int:
    cursor = db.execute(
        "INSERT INTO lessons (fingerprint, status, text, domain, severity, tool, contains, blocks, task_id,"
        " created_at) VALUES (:fingerprint, :status, :text, :domain, :severity, :tool, :contains, :blocks,"
        " :task_id, :now)",
        _columns(lesson) | {"fingerprint": fingerprint, "status": status, "task_id": task_id, "now": now},
    )
    assert cursor.lastrowid is not None
    return cursor.lastrowid


def _require_a_target(lesson: Lesson | NewLesson) -> None:
    if lesson.tool is None and (lesson.blocks or lesson.contains):
        raise InvalidRequest("tool: is required for a lesson that matches or blocks calls; * means any")


def _columns(lesson: Lesson | NewLesson) -> dict[str, object]:
    return lesson.model_dump() | {"contains": json.dumps(lesson.contains)}


def _lesson(row: sqlite3.Row) -> Lesson:
    return Lesson.model_validate(dict(row) | {"contains": json.loads(row["contains"])})
