"""The models of the API's requests."""

from decimal import Decimal
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from tuppence.core.checks import Checks, OutputSchema
from tuppence.core.durations import DAY_S
from tuppence.core.goals import Goal
from tuppence.core.messages import Image
from tuppence.core.money import MAX_USD

Tier: TypeAlias = Literal["local", "budget", "standard", "frontier"]
TIERS: tuple[Tier, ...] = ("local", "budget", "standard", "frontier")
Effort: TypeAlias = Literal["none", "low", "medium", "high"]

MAX_REQUEST_BYTES = 2_000_000
"""Not counting `content_base64`."""
MAX_ATTACHED_BYTES = 20_000_000
"""Of all that a task's `content_base64` fields hold, once decoded."""
MAX_UPLOAD_BYTES = 30_000_000
"""Of a whole request that has such fields."""
MAX_FILES = 100
MAX_GOALS = 50
MAX_PLACES = 20
MAX_COMMAND_CHARS = 10_000
MAX_ANSWER_CHARS = 100_000
MAX_DEADLINE_S = 366 * DAY_S


def _is_text(value: str) -> str:
    if "\0" in value:
        raise ValueError("is binary, not text")
    return value


def _is_not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("is empty")
    return value


def _is_file_name(value: str) -> str:
    if value in (".", "..") or len(value.encode()) > 255 or any(c in "/\\" or c < " " for c in value):
        raise ValueError("must be a plain file name of at most 255 bytes, with no folder")
    return value


# A length constraint makes pydantic read the string as UTF-8, which refuses lone surrogates.
Text: TypeAlias = Annotated[str, Field(max_length=MAX_REQUEST_BYTES), AfterValidator(_is_text)]
Words: TypeAlias = Annotated[Text, AfterValidator(_is_not_blank)]
Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=200)]
BatchId: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Usd: TypeAlias = Annotated[Decimal, Field(ge=0, le=MAX_USD, decimal_places=18)]
Steps: TypeAlias = Annotated[int, Field(ge=1, le=100_000, strict=True)]
Places: TypeAlias = Annotated[
    tuple[Name, ...],
    Field(max_length=MAX_PLACES),
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
]
"""Names from the config's `notify`. `Config.require_places` checks them."""


class Strict(BaseModel):
    """Immutable, and refuses fields that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Reading(Strict):
    """What the service found in a document, besides its text."""

    digest: str
    """Of the file's bytes, which are stored apart from the journal, as its images' are."""
    images: tuple[Image, ...] = ()
    notices: tuple[str, ...] = ()


class Attachment(Strict):
    name: Annotated[Words, AfterValidator(_is_file_name)]
    content: Text = Field(default="", description="The file's text.")
    content_base64: str | None = Field(
        default=None,
        repr=False,
        exclude_if=lambda value: value is None,
        description="Or else its bytes: a PDF, a Word document, a workbook, an image or text.",
    )
    reading: SkipJsonSchema[Reading | None] = Field(default=None, exclude_if=lambda value: value is None)

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if self.content_base64 is None and "content" not in self.model_fields_set:
            raise ValueError("needs content, or content_base64")
        if self.content and self.content_base64 is not None and self.reading is None:
            raise ValueError("has both content and content_base64; give one")
        return self

    @property
    def images(self) -> tuple[Image, ...]:
        return self.reading.images if self.reading else ()


class TaskRequest(Strict):
    prompt: Words
    profile: Name | None = None
    kind: Name | None = Field(default=None, description="Guessed from the prompt when left out.")
    tier: Tier | None = None
    effort: Effort | None = Field(default=None, description="How hard the model thinks.")
    budget_usd: Usd | None = Field(
        default=None, description="The most that the task may cost in its whole life."
    )
    max_steps: Steps | None = None
    workspace: Words | None = Field(
        default=None, description="A folder on the service's machine, by absolute path."
    )
    files: tuple[Attachment, ...] = Field(default=(), max_length=MAX_FILES)
    goals: tuple[Goal, ...] = Field(default=(), max_length=MAX_GOALS, description="What must have happened.")
    parse_goals: bool = Field(
        default=False, description="With no goals, have a model draw them from the prompt."
    )
    confirm_goals: bool = Field(default=False, description="The same, and wait for a person to approve them.")
    checks: Checks = Field(default=(), description="Rules that the answer must pass to be `done`.")
    verify: Annotated[Words, Field(max_length=MAX_COMMAND_CHARS)] | None = Field(
        default=None, description="A shell command, run in the workspace when the agent says that it is done."
    )
    output_schema: OutputSchema | None = Field(default=None, description="A JSON Schema for the answer.")
    preset: Name | None = Field(
        default=None, description="Such as `social-x`: its checks, and how a local model works."
    )
    thread: Annotated[Name, AfterValidator(_is_text)] | None = Field(
        default=None,
        description="A name of your choosing. Tasks that share one are turns of one conversation.",
    )
    batch: BatchId | None = Field(default=None, description="Tasks that name one batch share its limit.")
    notify: Places | None = Field(
        default=None, description="Places in the config, to which the result and any question are sent."
    )
    wait_for_budget: bool = Field(
        default=False, description="At the day's or month's cap, wait for the next."
    )
    deadline_s: Annotated[float, Field(gt=0, le=MAX_DEADLINE_S, strict=True)] | None = Field(
        default=None,
        description="Seconds within which the answer is needed. Lets the task take a slower, cheaper route.",
    )

    @field_validator("files")
    @classmethod
    def _names_differ(cls, files: tuple[Attachment, ...]) -> tuple[Attachment, ...]:
        names = [file.name.casefold() for file in files]
        if twice := next((file.name for file in files if names.count(file.name.casefold()) > 1), None):
            raise ValueError(f"two are named {twice!r}")
        return files

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(image for file in self.files for image in file.images)


class ResumeRequest(Strict):
    budget_usd: Usd | None = Field(
        default=None, description="The task's new limit, counting what it has spent."
    )
    max_steps: Steps | None = Field(
        default=None, description="The task's new limit, counting the steps it took."
    )
    message: Words | None = Field(default=None, description="Shown to the agent before its next step.")
    happened: bool | None = Field(default=None, description="Whether an interrupted write took effect.")
    question_id: Name | None = Field(
        default=None, description="When given, answers that question and no other."
    )


class BatchRequest(Strict):
    id: BatchId
    budget_usd: Usd | None = Field(default=None, description="Its new total. Left out, it stays as it is.")


class ApprovalRequest(Strict):
    approval_id: Name | None = Field(
        default=None, description="When given, answers that request and no other."
    )
    message: Words | None = Field(default=None, description="Shown to the agent.")


class AnswerRequest(Strict):
    text: Annotated[Words, Field(max_length=MAX_ANSWER_CHARS)]
    question_id: Name | None = Field(
        default=None, description="When given, answers that question and no other."
    )


class RestartRequest(Strict):
    env: dict[Name, Text | None] = Field(description="Environment variables to set, or with null to unset.")


class OverrideRequest(Strict):
    """What is left out stays as it is."""

    paused: bool | None = None
    tier: Tier | Literal["auto"] | None = Field(default=None, description="`auto` ends a forced tier.")
    disable_tools: tuple[Name, ...] = Field(default=(), max_length=1000)
    enable_tools: tuple[Name, ...] = Field(default=(), max_length=1000)
    retries_to_human: bool | None = None
    reset: bool = Field(default=False, description="Close every breaker, and end degradation and a surge.")
