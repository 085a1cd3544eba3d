"""The journal's entries. They are stored as JSON, so a field may be added with a default but not renamed."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Field, TypeAdapter

from tuppence.core.calls import CacheUse, Stop, Usage
from tuppence.core.holds import Outcome, Role
from tuppence.core.journal.calibration import Calibrated
from tuppence.core.journal.compaction import Snapshot
from tuppence.core.journal.evaluation import Baseline, CheckResult, Evaluated, GoalsSet
from tuppence.core.journal.ladder import Climbed as Climbed
from tuppence.core.journal.ladder import RungFailed
from tuppence.core.journal.routing import Planned as Planned
from tuppence.core.journal.routing import Routed as Routed
from tuppence.core.journal.writes import WriteId
from tuppence.core.messages import AssistantMessage, Image, Json
from tuppence.core.origins import PERSON, Origin
from tuppence.core.requests import TaskRequest
from tuppence.core.views import QuestionType, Status

OUT_OF_ROOM = "out_of_room"
"""The flaw of a reply that spent its whole output limit on thinking."""


@dataclass(frozen=True, slots=True)
class Submitted:
    request: TaskRequest
    models: tuple[str, ...] | None = None
    """Patterns for the only models that its key may use."""
    origin: Origin = PERSON
    type: Literal["submitted"] = "submitted"


@dataclass(frozen=True, slots=True)
class Started:
    """A loop took the task up, for the first time or after a pause or crash."""

    loop: str
    epoch: int
    type: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class SegmentOpened:
    model: str
    fingerprint: str
    """Of the model, system prompt, tools and checks. When it changes, earlier thinking cannot be replayed."""
    reason: str
    type: Literal["segment"] = "segment"


@dataclass(frozen=True, slots=True)
class Briefed:
    """What Tuppence adds to the user's words. It is stored so that it never changes once sent."""

    skill: str = ""
    tools: str = ""
    context: str = ""
    message: str = ""
    """For a thread's later turn: the whole of the user's message, with all of those."""
    shows: tuple[str, ...] = ()
    memory: str = ""
    """The remembered facts that come with the request."""
    type: Literal["briefed"] = "briefed"


@dataclass(frozen=True, slots=True)
class Compacted:
    """From here on the model gets `text` in place of the task's first `steps` steps."""

    steps: int
    text: str
    reason: str
    shows: tuple[str, ...] = ()
    """What the text keeps in view."""
    snapshot: Snapshot = field(default_factory=Snapshot)
    rewrites: tuple[tuple[int, int, str], ...] = ()
    """Results that stay, and are shown otherwise from now on: the step's number, the call's, and the text."""
    type: Literal["compacted"] = "compacted"


@dataclass(frozen=True, slots=True)
class ImagesLimited:
    """Fewer images are sent from now on."""

    reason: str
    rewrites: tuple[tuple[int, int, str, int], ...] = ()
    """Results that lose images: the step's number, the call's, its new text, and how many of its images stay."""
    limits: dict[str, int] = field(default_factory=dict)
    """By model: the most images to send it, since it has refused more."""
    earlier_turns: bool = False
    """The images that were attached to the thread's earlier turns leave."""
    type: Literal["images_limited"] = "images_limited"


@dataclass(frozen=True, slots=True)
class Delegated:
    call_id: str
    task_id: str
    agent: str
    goal: str
    type: Literal["delegated"] = "delegated"


@dataclass(frozen=True, slots=True)
class Charged:
    """Written by the ledger when it resolves a hold."""

    attempt_id: str
    role: Role
    model: str
    outcome: Outcome
    usage: Usage | None
    cost_nanousd: int
    task_nanousd: int
    cache: CacheUse = field(default_factory=CacheUse)
    type: Literal["charged"] = "charged"


@dataclass(frozen=True, slots=True)
class Raised:
    """A limit that nobody had set grew."""

    budget_nanousd: int
    ceiling_nanousd: int | None = None
    max_steps: int | None = None
    type: Literal["raised"] = "raised"


@dataclass(frozen=True, slots=True)
class Replied:
    message: AssistantMessage
    stop: Stop
    usage: Usage
    refined: bool = False
    """It is the best of several tries, and has had its repair."""
    duplicates: dict[str, str] = field(default_factory=dict)
    """Calls that the reply held twice under one id: the id given to the copy, and the first's."""
    at: float = 0
    """When it was asked for, which is when the cache was last renewed."""
    model: str | None = None
    type: Literal["reply"] = "reply"


@dataclass(frozen=True, slots=True)
class Discarded:
    """A reply that is kept out of the history, and is no step."""

    flaw: str
    text: str
    type: Literal["discarded"] = "discarded"


@dataclass(frozen=True, slots=True)
class Split:
    """What the agent will be told, one message each time that it finishes."""

    parts: tuple[str, ...]
    type: Literal["split"] = "split"


@dataclass(frozen=True, slots=True)
class Suspended:
    """The service stopped in good order, and the task goes on when it next starts."""

    type: Literal["suspended"] = "suspended"


@dataclass(frozen=True, slots=True)
class Woken:
    type: Literal["woken"] = "woken"


@dataclass(frozen=True, slots=True)
class Parked:
    """The next step's request goes by a slow route, and the task is deferred until that has ended."""

    call_id: str
    model: str
    route: str
    fingerprint: str
    messages: int
    """The length of the history. If that grows meanwhile, the reply is of no use."""
    at: float
    type: Literal["parked"] = "parked"


@dataclass(frozen=True, slots=True)
class Unparked:
    call_id: str
    reason: str
    hurry: bool = False
    """The step now goes by the ordinary route."""
    type: Literal["unparked"] = "unparked"


@dataclass(frozen=True, slots=True)
class ToolStarted:
    """The intent of a write, stored before it runs."""

    call_id: str
    tool: str
    key: str
    withdrawn: bool = False
    """The write is known not to have run after all."""
    write: WriteId | None = None
    """For one that reaches outside the workspace."""
    type: Literal["tool_started"] = "tool_started"


ToolStatus: TypeAlias = Literal["ok", "error", "broken", "refused"]


@dataclass(frozen=True, slots=True)
class ToolFinished:
    call_id: str
    tool: str
    content: str
    status: ToolStatus
    shown: str | None = None
    """What the model gets, where that is not the whole `content`."""
    shows: tuple[str, ...] = ()
    """What this puts in view, and need not be sent again while it stays there: `tool:NAME`, `skill:NAME` and so on."""
    seconds: float | None = None
    """How long the tool took, retries included. None if no tool ran."""
    bad_call: bool = False
    """The `error` is not the tool's answer: the call named no tool, or broke its schema."""
    in_doubt: bool = False
    """A write began, and nobody knows whether it took effect."""
    files: dict[str, str] = field(default_factory=dict)
    """The files whose content the task now knows: a digest of each, by its real path."""
    images: tuple[Image, ...] = ()
    type: Literal["tool_result"] = "tool_result"


@dataclass(frozen=True, slots=True)
class Asked:
    """A tool call needs a person."""

    question: QuestionType
    key: str
    """The question's id: the call's idempotency key, and after it whatever tells this question from its others."""
    call_id: str
    tool: str
    arguments: Json
    type: Literal["asked"] = "asked"


@dataclass(frozen=True, slots=True)
class Answered:
    """A person approved or denied the call with this key."""

    key: str
    approved: bool
    message: str | None = None
    silent: bool = False
    """Nobody answered in time, which denies."""
    type: Literal["answered"] = "answered"


@dataclass(frozen=True, slots=True)
class Responded:
    """A person answered the Ask with this key."""

    key: str
    text: str
    type: Literal["responded"] = "responded"


@dataclass(frozen=True, slots=True)
class Nudged:
    text: str
    about: Literal["conduct", "checks", "part", "evaluation"] = "conduct"
    type: Literal["nudge"] = "nudge"


@dataclass(frozen=True, slots=True)
class Decided:
    """A decision that no other entry shows. Unless `applied`, its policy ran in shadow mode."""

    policy: str
    reason: str
    applied: bool = True
    model: str | None = None
    """In shadow mode: the model that would have taken the task from here."""
    stops: bool = False
    """The verdict ends the run."""
    type: Literal["decision"] = "decision"


@dataclass(frozen=True, slots=True)
class Noticed:
    """Something that whoever reads the answer should know."""

    text: str
    type: Literal["notice"] = "notice"


@dataclass(frozen=True, slots=True)
class Ended:
    """The loop let the task go. Any status but `done` can be taken up again."""

    status: Status
    reason: str | None = None
    answer: str | None = None
    verified: bool = False
    wake_at: float | None = None
    """For `deferred` and `waiting`. A task that is deferred without one waits for the operator's pause to end."""
    deadline: float | None = None
    """When a task that is deferred by an outage gives up."""
    checked: tuple[CheckResult, ...] = ()
    type: Literal["ended"] = "ended"


@dataclass(frozen=True, slots=True)
class Resumed:
    budget_nanousd: int | None = None
    max_steps: int | None = None
    message: str | None = None
    happened: bool | None = None
    type: Literal["resumed"] = "resumed"


@dataclass(frozen=True, slots=True)
class Rated:
    """A person's feedback."""

    good: bool
    comment: str | None = None
    type: Literal["rated"] = "rated"


@dataclass(frozen=True, slots=True)
class TurnBegan:
    """Stands before each of a thread's journals when they are folded as one. It is never stored."""

    task_id: str
    type: Literal["turn"] = "turn"


JournalEvent: TypeAlias = Annotated[
    Submitted
    | Planned
    | Started
    | Routed
    | RungFailed
    | Climbed
    | SegmentOpened
    | Briefed
    | Compacted
    | ImagesLimited
    | Delegated
    | GoalsSet
    | Evaluated
    | Baseline
    | Calibrated
    | Charged
    | Raised
    | Replied
    | Discarded
    | Split
    | Suspended
    | Woken
    | Parked
    | Unparked
    | ToolStarted
    | ToolFinished
    | Asked
    | Answered
    | Responded
    | Nudged
    | Decided
    | Noticed
    | Ended
    | Resumed
    | Rated
    | TurnBegan,
    Field(discriminator="type"),
]
EVENT: TypeAdapter[JournalEvent] = TypeAdapter(JournalEvent, config=ConfigDict(defer_build=True))
