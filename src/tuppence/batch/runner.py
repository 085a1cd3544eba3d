"""Running a file's rows: many at once, written in order, and none paid for twice."""

import asyncio
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal

from tuppence.batch.progress import Progress
from tuppence.batch.rows import ID, Row, Template, as_text
from tuppence.batch.writer import Write
from tuppence.client import LONG_POLL_S, AsyncClient, pause_s
from tuppence.core.errors import Conflict, InvalidRequest, Overloaded, TooLarge, TuppenceError
from tuppence.core.messages import Json
from tuppence.core.views import ACTIVE, Task
from tuppence.service import operations as ops
from tuppence.service.operations import Operation, TaskOptions
from tuppence.task.limits import is_own_limit

BAD_ROW, NOT_RUN = "bad_row", "not_run"
SAMPLE = 12
AT_ONCE = 32
AHEAD = 16
"""For each row that may run, this many may have finished and be waiting for a slow one before them."""
MOST_WAITING, WATCHED = 10_000, 4
"""With a deadline, so many rows may be waiting in the service. Only the first few are asked about."""
PAUSE_S = 1
MAX_HEADINGS = 1000
MAX_PROBLEMS = 20


@dataclass(slots=True)
class Item:
    id: object
    row: Row
    key: str = ""
    submission: Operation[Task] | None = None
    """It is dropped once it has been sent, so that a row that waits does not keep its attachment in memory."""
    problem: str | None = None


@dataclass(slots=True)
class RowCounts:
    rows: int = 0
    bad: int = 0
    finished: int = 0
    problems: list[str] = field(default_factory=list)
    """What is wrong with the first bad rows."""
    headings: dict[str, None] = field(default_factory=dict)
    sample: list[Operation[Task]] = field(default_factory=list)
    """A uniform sample of the rows that are still to run, for the quote."""

    @property
    def to_run(self) -> int:
        return self.rows - self.bad - self.finished


def items_of(
    rows: Iterable[Row], template: Template, options: TaskOptions, progress: Progress
) -> Iterator[Item]:
    """A row with no id gets its position as its id, but its idempotency key never depends on the position."""
    progress.rewind()
    for place, row in enumerate(rows, 1):
        given = row.cell(ID)
        given = given.strip() if isinstance(given, str) else given
        row_id = str(place) if given in (None, "") else given
        try:
            files = [row.attachment] if row.attachment else []
            submission = ops.submit(template.fill(row), {**options, "batch": progress.id, "files": files})
        except (ValueError, InvalidRequest, TooLarge) as error:
            yield Item(row_id, row, problem=row.blamed(error))
        else:
            key = progress.key(ascii(as_text(given)).encode() + (submission.body or b""))
            yield Item(row_id, row, key, replace(submission, headers={"Idempotency-Key": key}))


def scan(items: Iterable[Item], progress: Progress) -> RowCounts:
    """Count the rows and sample them. This reads the whole file before anything is spent."""
    counts, draw = RowCounts(), random.Random(0)
    for item in items:
        counts.rows += 1
        if len(counts.headings) < MAX_HEADINGS:
            counts.headings |= dict.fromkeys(item.row.cells)
        if item.submission is None:
            counts.bad += 1
            if len(counts.problems) < MAX_PROBLEMS:
                counts.problems.append(item.problem or "")
        elif (progress.result(item.key) or {}).get("status") == "done":
            counts.finished += 1
        elif len(counts.sample) < SAMPLE:
            counts.sample.append(item.submission)
        elif (at := draw.randrange(counts.to_run)) < SAMPLE:
            counts.sample[at] = item.submission
    return counts


class Runner:
    def __init__(
        self,
        client: AsyncClient,
        progress: Progress,
        at_once: int | None,
        on_row: Callable[[], None],
        deadline_s: float | None = None,
    ) -> None:
        """The deadline is for the whole, and is no part of a row's key, so that another run may give another."""
        self._client, self._progress, self._on_row = client, progress, on_row
        self._slots, self._watched = asyncio.Semaphore(at_once or AT_ONCE), asyncio.Semaphore(WATCHED)
        self._deadline_at = deadline_s and time.monotonic() + deadline_s
        self._lets_rows_wait = bool(deadline_s and not at_once)
        self._most_open = MOST_WAITING if self._lets_rows_wait else AHEAD * (at_once or AT_ONCE)
        self._waits: set[asyncio.Task[Task]] = set()
        self.statuses: Counter[str] = Counter()
        self.cost_usd = Decimal(0)
        self.stopped: str | None = None
        """Why no more rows are being started."""
        self.first_failure: str | None = None
        self.refusals: list[str] = []
        """Why the service refused the first rows that it did."""

    def interrupt(self, reason: str = "the batch was interrupted") -> None:
        """Rows in flight finish in the service, where the next run finds them."""
        self.stopped = self.stopped or reason
        for wait in self._waits:
            wait.cancel()

    async def run(self, items: Iterable[Item], write: Write) -> None:
        window: deque[tuple[Item, asyncio.Task[Json]]] = deque()
        for item in items:
            await self._slots.acquire()
            window.append((item, asyncio.create_task(self._process(item))))
            while window and (window[0][1].done() or len(window) >= self._most_open):
                first, job = window.popleft()
                write(first.id, first.row, await job)
        for item, job in window:
            write(item.id, item.row, await job)

    async def _process(self, item: Item) -> Json:
        with ExitStack() as slot:
            slot.callback(self._slots.release)
            result = await self._result(item, slot)
        item.submission = None
        self.statuses[result["status"]] += 1
        if result["status"] == "failed":
            self.first_failure = self.first_failure or result["reason"]
        self.cost_usd += Decimal(result.get("cost_usd") or 0)
        self._on_row()
        return result

    async def _result(self, item: Item, slot: ExitStack) -> Json:
        if item.submission is None:
            return {"status": BAD_ROW, "reason": item.problem}
        known = self._progress.result(item.key)
        if not self.stopped and not (known and known["status"] == "done"):
            self._waits.add(wait := asyncio.create_task(self._run_task(item, known, slot)))
            await asyncio.wait([wait])
            self._waits.discard(wait)
            try:
                task = None if wait.cancelled() else wait.result()
            except (InvalidRequest, TooLarge) as error:
                self.refusals += [item.row.blamed(error)][: MAX_PROBLEMS - len(self.refusals)]
                return {"status": BAD_ROW, "reason": item.row.blamed(error)}
            except TuppenceError as error:
                self.interrupt(str(error))
            else:
                if task:
                    self._progress.keep(item.key, known := _result_of(task))
                    self.stopped = self.stopped or (task.reason if _met_a_shared_limit(task) else None)
                    if task.status == "cancelled" and self._progress.is_cancelled:
                        self.stopped = "the batch was cancelled"
        return known or {"status": NOT_RUN, "reason": self.stopped}

    async def _run_task(self, item: Item, known: Json | None, slot: ExitStack) -> Task:
        task = await self._client.get(known["task_id"]) if known else await self._submit(item)
        item.submission = None
        was_cancelled = task.status == "cancelled" and self._progress.cancelled_before
        if self._progress.is_cancelled and task.status in (*ACTIVE, "deferred"):
            task = await self._client.cancel(task.id)  # It was on its way when the others were cancelled.
        elif task.status == "failed" or was_cancelled or _met_a_shared_limit(task):
            with suppress(Conflict):
                task = await self._client.resume(task.id)
        while task.status in (*ACTIVE, "deferred"):
            if task.status == "deferred" and self._lets_rows_wait:
                slot.close()
                async with self._watched:
                    task = await self._watch(task)
            else:
                await asyncio.sleep(PAUSE_S if task.status == "deferred" else 0)
                task = await self._look_at(task)
        return task

    async def _watch(self, task: Task) -> Task:
        while (task := await self._look_at(task)).status == "deferred":  # noqa: ASYNC110, as it is elsewhere
            await asyncio.sleep(pause_s(task))
        return task

    async def _look_at(self, task: Task) -> Task:
        return await self._client.send(ops.get(task.id, LONG_POLL_S), start=False)

    async def _submit(self, item: Item) -> Task:
        while True:
            submission = item.submission
            assert submission is not None
            if self._deadline_at:
                submission = ops.within(submission, max(1, round(self._deadline_at - time.monotonic())))
            with suppress(Overloaded):
                return await self._client.send(submission, start=False)
            await asyncio.sleep(PAUSE_S)


def _met_a_shared_limit(task: Task) -> bool:
    return task.status == "out_of_budget" and not is_own_limit(task.reason or "")


def _result_of(task: Task) -> Json:
    fields = {"status", "answer", "verified", "cost_usd", "steps", "model", "reason", "notices"}
    return task.model_dump(mode="json", include=fields) | {"task_id": task.id}
