"""The routes of lessons."""

from typing import Annotated

from fastapi import APIRouter, Path

from tuppence.features.lessons.store import (
    AddLesson,
    EditLesson,
    RemoveLesson,
    get_lesson,
    list_lessons,
    search_lessons,
)
from tuppence.features.lessons.views import MAX_ID, Lesson, LessonEdit, Lessons, LessonStatus, NewLesson
from tuppence.serve.api.backend import Service

v1 = APIRouter()
LessonId = Annotated[int, Path(ge=1, le=MAX_ID)]


@v1.get("/lessons")
async def find_lessons(
    service: Service, query: str | None = None, status: LessonStatus | None = None
) -> Lessons:
    """The proposed and the accepted, oldest first, or with `query` best first."""
    found = list_lessons(service.db, status) if query is None else search_lessons(service.db, query, status)
    return Lessons(lessons=found)


@v1.post("/lessons", status_code=201)
async def add_lesson(service: Service, lesson: NewLesson) -> Lesson:
    """It is accepted at once. Adding the same one again returns the first."""
    return (await service.ledger.change(AddLesson(lesson)))[0]


@v1.patch("/lessons/{lesson_id}")
async def edit_lesson(service: Service, lesson_id: LessonId, edit: LessonEdit) -> Lesson:
    """Accept, reject or reword a lesson, or make it block."""
    return (await service.ledger.change(EditLesson(lesson_id, edit)))[0]


@v1.delete("/lessons/{lesson_id}")
async def remove_lesson(service: Service, lesson_id: LessonId) -> Lesson:
    """Unlike a rejected lesson, it can be proposed again."""
    lesson = get_lesson(service.db, lesson_id)
    await service.ledger.change(RemoveLesson(lesson_id))
    return lesson
