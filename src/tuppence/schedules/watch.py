"""A watch's check: one call of a read tool, with the rights of the schedule's task and no model."""

import hashlib
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from os.path import commonprefix
from pathlib import Path

from tuppence.config.settings import Settings
from tuppence.core.conversations import Proxied
from tuppence.core.durations import DAY_S
from tuppence.core.errors import InvalidRequest
from tuppence.core.holds import Refused
from tuppence.core.journal.events import Ended
from tuppence.core.messages import Json
from tuppence.core.requests import Attachment, TaskRequest
from tuppence.core.text import redact, well_formed
from tuppence.features.lessons.policy import matching
from tuppence.features.lessons.store import blocking_lessons
from tuppence.gateway.conversation import Committer, ConversationPayer
from tuppence.gateway.spend import Overridden, call_priced_tool
from tuppence.schedules.config import Watch
from tuppence.schedules.firings import Seen
from tuppence.schedules.store import Stored, make_id
from tuppence.store.named_values import overrides
from tuppence.task.limits import out_of_budget
from tuppence.toolbox.catalogue import Catalogue
from tuppence.toolbox.watchable import watchable
from tuppence.tools.base import Tool, ToolContext, ToolOutcome
from tuppence.tools.call import run_tool
from tuppence.tools.output import clip

WHOLE_CHARS, CONTEXT_CHARS = 6000, 1000
"""Of a longer result a task gets only the stretch that changed, with this much on each side."""


@dataclass(frozen=True, slots=True)
class Check:
    watch: Watch
    profile: str | None
    workspace: str | None


@dataclass(frozen=True, slots=True)
class NotSeen:
    problem: str
    is_failure: bool = True
    """Otherwise it only has to wait, as for tomorrow's budget."""


def checked_call(check: Check, catalogue: Catalogue, settings: Settings) -> tuple[Tool, Json]:
    """Raises InvalidRequest."""
    try:
        return watchable(catalogue.registry, settings.config, check.watch, check.profile, check.workspace)
    except ValueError as error:
        servers = "".join(f" MCP server {name}: {why}" for name, why in catalogue.server_problems.items())
        raise InvalidRequest(redact(f"watch: {error}{servers}", settings.secrets.values())) from None


@dataclass(frozen=True, slots=True)
class Watcher:
    settings: Settings
    db: sqlite3.Connection
    ledger: Committer
    catalogue: Catalogue
    context_in: Callable[[str, Path], ToolContext]
    """The context that a task with this id has in this folder."""

    async def look(self, schedule: Stored, check: Check) -> Seen | NotSeen:
        try:
            tool, arguments = checked_call(check, self.catalogue, self.settings)
        except InvalidRequest as error:
            return NotSeen(str(error))
        if refusal := self._refusal(tool.spec.name, arguments):
            return refusal
        private = self.settings.home.workspace(schedule.id)
        context = self.context_in(schedule.id, Path(check.workspace) if check.workspace else private)
        context = replace(context, idempotency_key=f"{schedule.id}-{schedule.version}")
        call = partial(run_tool, tool, arguments, context, self.settings.config.tools.max_stored_chars)
        try:
            if check.workspace is None:
                private.mkdir(parents=True, exist_ok=True)
            outcome = await (self._paid(schedule, tool, call) if tool.cost_nanousd else call())
        finally:
            with suppress(OSError):
                private.rmdir()
        if isinstance(outcome, NotSeen):
            return outcome
        digests = (
            f"[image {hashlib.sha256(each.base64.encode()).hexdigest()[:16]}]" for each in outcome.images
        )
        text = redact(well_formed("\n".join((outcome.content, *digests))), self.settings.secrets.values())
        text = text.replace("\0", "\N{REPLACEMENT CHARACTER}")
        return (
            Seen(text, tool.cost_nanousd) if outcome.status == "ok" else NotSeen(f"{tool.spec.name}: {text}")
        )

    def _refusal(self, name: str, arguments: Json) -> NotSeen | None:
        if name in overrides(self.db, time.time()).disabled_tools:
            return NotSeen(f"the operator has disabled {name}", is_failure=False)
        if self.settings.config.mode("lessons") == "on":
            for lesson in matching(blocking_lessons(self.db), name, arguments):
                return NotSeen(f"the operator forbids such calls to {name}: {lesson.text}")
        return None

    async def _paid(
        self, schedule: Stored, tool: Tool, call: Callable[[], Awaitable[ToolOutcome]]
    ) -> ToolOutcome | NotSeen:
        """Every charge belongs to a task, so a day's checks share one."""
        task_id = make_id(schedule.id, "checks", time.time() // DAY_S)
        proxied = Proxied(
            f"The checks of the schedule {schedule.name}", schedule.key_id, origin=schedule.origin
        )
        payer = ConversationPayer(task_id, proxied, self.settings, self.ledger)
        try:
            outcome = await call_priced_tool(payer, tool, call)
        except Overridden:
            return NotSeen("an override stops paid calls", is_failure=False)
        finally:
            if payer.has_held:
                payer.record(Ended("done"))
                await payer.commit()
        if isinstance(outcome, Refused):
            halt = out_of_budget(outcome, may_wait=True)
            return NotSeen(halt.reason, is_failure=halt.status != "deferred")
        return outcome


def with_results(
    task: TaskRequest, watch: Watch, before: str | None, now: str, max_chars: int
) -> TaskRequest:
    """The results are attachments, and so are data. Their names say what they are."""
    names = f"{watch.tool}-returns-now.txt", f"{watch.tool}-returned-before.txt"
    texts = dict(
        zip(names, [now] if before is None or before == now else _changed(now, before), strict=False)
    )
    files = (Attachment(name=name, content=clip(text, max_chars)) for name, text in texts.items())
    return task.model_copy(
        update={"files": (*(file for file in task.files if file.name not in texts), *files)}
    )


def _shared_start(*texts: str) -> int:
    return len(commonprefix(texts))  # noqa: RUF071, since they are no paths


def _changed(*texts: str) -> list[str]:
    if max(map(len, texts)) <= WHOLE_CHARS:
        return [*texts]
    same_start = _shared_start(*texts)
    same_end = _shared_start(*(text[same_start:][::-1] for text in texts))
    start, end = max(0, same_start - CONTEXT_CHARS), max(0, same_end - CONTEXT_CHARS)
    lead, tail = (f"[{chars:,} characters that did not change]" * bool(chars) for chars in (start, end))
    return ["\n".join(filter(None, (lead, text[start : len(text) - end], tail))) for text in texts]
