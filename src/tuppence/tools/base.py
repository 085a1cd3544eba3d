"""The types that all tools share: `Tool`, a call's context, limits and outcome, and the errors."""

from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from tuppence.core.messages import Image, Json, ToolSpec

Effect: TypeAlias = Literal["read", "write", "dangerous"]


@dataclass(frozen=True, slots=True)
class ToolContext:
    """The task, workspace and permissions of one call."""

    task_id: str
    idempotency_key: str
    """The same for every run of this call, and different for every other call."""
    workspace: Path
    protected: tuple[Path, ...] = ()
    """Files and folders out of a tool's reach even inside the workspace: the home and the config.

    A workspace that itself lies in a protected folder, as a task's private one does, stays usable.
    """
    secret_env: frozenset[str] = frozenset()
    """Names of environment variables that hold keys."""
    skill_folders: tuple[Path, ...] = ()
    """Sandboxed Bash can read these and run their scripts, though they lie in protected folders."""
    service_code: tuple[Path, ...] = ()
    """The operator's tools and checks files. The service may import the files beside them."""
    known_files: MutableMapping[str, str] = field(default_factory=dict, repr=False)
    """Digests of the files that the task has read or written, by real path. The file tools add to it."""
    approved: bool = False
    """A person has allowed this call to touch a guarded file."""


@dataclass(frozen=True, slots=True)
class Tool:
    spec: ToolSpec
    run: Callable[[Json, ToolContext], Awaitable["str | ToolOutcome"]] | None
    """None for one that the loop answers from the task's own state."""
    effect: Effect = "write"
    idempotent: bool = False
    cost_nanousd: int = 0
    timeout_s: float = 60
    keeps_time: bool = False
    """It raises TimeoutError itself, since it does not count the time that other calls hold it up."""
    accepts: Json | None = None
    """The schema that calls are checked against, where it allows more than `spec` advertises."""
    polling: bool = False
    """It is meant to be called again and again until its result changes."""
    health: "Tool | None" = None
    """Takes no arguments, and succeeds when this tool would work."""
    server: str | None = None
    """The MCP server that it comes from."""
    repeatable: bool = False
    """It may run again with the same arguments."""
    once_per: tuple[str, ...] = ()
    """The arguments that identify its effect, which happens once across all tasks."""
    contained: bool = False
    """It changes only the workspace, so an agent can inspect what a call did."""


@dataclass(frozen=True, slots=True)
class ToolLimits:
    timeout_s: float = 60
    """For every tool that sets none of its own, except Bash."""
    bash_timeout_s: float = 120
    bash_max_timeout_s: float = 600
    """The longest timeout that a model may ask for."""
    max_output_chars: int = 30_000
    max_stored_chars: int = 1_000_000
    max_file_bytes: int = 10_000_000
    bash_network: bool = False
    bash_sandbox: bool = True


@dataclass(frozen=True, slots=True)
class ToolOutcome:
    """How a call ended.

    `error`: the call was at fault (a missing file, a failing test).
    `broken`: the tool was at fault (it raised).
    `not_run`: the tool was at fault, and certainly did nothing.
    `unknown`: it may or may not have had its effect (a timeout, a killed process).
    `needs_approval`: it did nothing, and the content says why a person must be asked.
    """

    content: str
    status: Literal["ok", "error", "broken", "not_run", "unknown", "needs_approval"] = "ok"
    raised: bool = False
    """The `error` is an uncaught exception, so the call may have had an effect."""
    images: tuple[Image, ...] = ()


class ToolError(Exception):
    """Raised by a tool to tell the model why its call cannot succeed."""


class NotRun(Exception):
    """Raised by a tool that could not begin, and so certainly had no effect. Even a write is then tried again."""


class NeedsApproval(ToolError):
    """Raised by a built-in tool before it touches a guarded file."""


class ToolFailure(Exception):
    """Ends a call with an outcome that is already known, such as one from another process."""

    def __init__(self, outcome: ToolOutcome) -> None:
        super().__init__(outcome.content)
        self.outcome = outcome


class ToolLoadError(Exception):
    """A tools file cannot be used. The message is one line: the file, the line and the cause."""
