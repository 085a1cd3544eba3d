"""Lessons as the API takes and gives them."""

from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, Field

from tuppence.core.requests import Strict

GENERAL = "general"
"""The domain whose lessons every task gets."""
MAX_ID = 2**62
MAX_LESSON_CHARS = 360
"""Ten of them fit the prompt's block."""


def _one_line(value: object) -> object:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("is binary, not text")
    return " ".join(value.split()) if isinstance(value, str) else value


def _folded(value: object) -> object:
    return _one_line(value.casefold() if isinstance(value, str) else value)


Severity: TypeAlias = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")
LessonStatus: TypeAlias = Literal["proposed", "accepted", "rejected"]

_Text: TypeAlias = Annotated[
    str, Field(min_length=1, max_length=MAX_LESSON_CHARS), BeforeValidator(_one_line)
]
_Word: TypeAlias = Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_folded)]
_Tool: TypeAlias = Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_one_line)]
_Severity: TypeAlias = Annotated[Severity, BeforeValidator(_folded)]
_Phrases: TypeAlias = Annotated[tuple[_Word, ...], Field(max_length=20)]


class NewLesson(Strict):
    text: _Text
    domain: _Word = GENERAL
    severity: _Severity = "medium"
    tool: _Tool | None = Field(
        default=None, description="A name or glob pattern: the calls that it is about."
    )
    contains: _Phrases = Field(default=(), description="Phrases that the call's arguments must all hold.")
    blocks: bool = Field(default=False, description="Refuse a matching call, instead of advising on it.")


class LessonEdit(Strict):
    """What is left out stays as it is."""

    status: Literal["accepted", "rejected"] | None = None
    text: _Text | None = None
    domain: _Word | None = None
    severity: _Severity | None = None
    tool: _Tool | None = None
    contains: _Phrases | None = None
    blocks: bool | None = None


class Lesson(BaseModel):
    id: int
    status: LessonStatus
    text: str
    domain: str
    severity: Severity
    tool: str | None
    contains: tuple[str, ...]
    blocks: bool
    count: int = Field(description="The tasks that proposed it, or made a call that it matches.")
    task_id: str | None = Field(description="The task that first proposed it.")
    created_at: datetime


class Lessons(BaseModel):
    lessons: list[Lesson]
