"""Work that the simulated provider does later, at a lower price: its timing, and the faults that a test can set."""

import asyncio
import math
import random
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from aiohttp import web

from .prompt import Json, RejectedError
from .replies import Hang, Status
from .wire import Wire

TICK_S = 0.02
DAY_S = 86_400

Run = Callable[[Wire, Json, Mapping[str, str], str, Decimal], Awaitable[tuple[int, Json]]]
"""Answers and bills one request, given its route and that route's share of the price."""
Handler = Callable[[web.Request], Awaitable[web.Response]]


@dataclass(frozen=True)
class Fault:
    """Met by the next request for an operation. With `took_effect`, the operation is carried out first."""

    reply: Status | Hang
    took_effect: bool = False


@dataclass(eq=False)
class Job:
    """A batch, or a response in the background."""

    id: str
    route: str
    wire: Wire
    requests: dict[str, Json]
    """By their ids."""
    created_at: float
    data: Json = field(default_factory=dict)
    results: dict[str, tuple[int, Json]] = field(default_factory=dict)
    """The status and body of each request that ran."""
    cancelled_at: float | None = None
    ended_at: float | None = None

    @property
    def succeeded(self) -> int:
        return sum(status == 200 for status, _ in self.results.values())

    @property
    def shuffled(self) -> list[str]:
        return random.Random(len(self.requests)).sample([*self.requests], len(self.requests))


class Jobs:
    """`SimulatedProvider.slow`. Times are by the provider's clock, and any attribute may be changed at any time."""

    def __init__(self, run: Run, clock: Callable[[], float], api_key: Callable[[], str | None]) -> None:
        self.takes_s: float = 0
        """How long a job takes. One that would take over a day expires."""
        self.cancel_s: float = 0
        self.runs_anyway: float = 0
        """The share of a batch's requests that are answered and billed although it is cancelled or expires."""
        self.page_size = 20
        self.refuses: Collection[str] = ()
        """The operations that get a 404."""
        self.faults: defaultdict[str, deque[Fault]] = defaultdict(deque)
        """By operation: `upload`, `create`, `background`, `list`, `get`, `cancel`, `results` or `delete`."""
        self.on_operation: Callable[[str], None] = lambda _: None
        """Called when an operation has been carried out, before its reply is sent."""
        self.jobs: list[Job] = []
        self.files: dict[str, Json] = {}
        """Those that have not been deleted."""
        self.now = clock
        self._run, self._api_key = run, api_key
        self._workers: set[asyncio.Task[None]] = set()

    def start(self, job: Job, factor: str, headers: Mapping[str, str]) -> Job:
        self.jobs.append(job)
        self._workers.add(worker := asyncio.create_task(self._work(job, Decimal(factor), headers)))
        worker.add_done_callback(self._workers.discard)
        return job

    def find(self, job_id: str) -> Job:
        if job := next((job for job in reversed(self.jobs) if job.id == job_id), None):
            return job
        raise RejectedError(f"{job_id} does not exist", 404)

    def cancel(self, job_id: str) -> Job:
        if (job := self.find(job_id)).ended_at is not None:
            raise RejectedError(f"{job_id} has ended, and cannot be cancelled", 409)
        job.cancelled_at = job.cancelled_at or self.now()
        return job

    def page(self, items: list[Json], after: str | None, limit: str | None) -> Json:
        """Newest first."""
        items = items[::-1]
        start = [item["id"] for item in items].index(after) + 1 if after else 0
        end = start + min(int(limit or self.page_size), self.page_size)
        ids = [item["id"] for item in items[start:end]] or [None]
        return {
            "data": items[start:end],
            "has_more": end < len(items),
            "first_id": ids[0],
            "last_id": ids[-1],
        }

    def handler(self, operation: str, wire: Wire, handle: Handler) -> Handler:
        async def with_faults(http: web.Request) -> web.Response:
            fault = self.faults[operation].popleft() if self.faults[operation] else None
            try:
                if self._api_key() not in (None, wire.key(http.headers)):
                    raise RejectedError("invalid API key", 401)
                if operation in self.refuses:
                    raise RejectedError(f"{http.path} is not offered", 404)
                if fault is None or fault.took_effect:
                    response = await handle(http)
                    self.on_operation(operation)
            except RejectedError as error:
                return _error(wire, Status(error.status, message=str(error)))
            if fault is None:
                return response
            if isinstance(fault.reply, Status):
                return _error(wire, fault.reply)
            await asyncio.sleep(fault.reply.seconds)
            if http.transport is not None:
                http.transport.abort()
            return web.Response()

        return with_faults

    async def _work(self, job: Job, factor: Decimal, headers: Mapping[str, str]) -> None:
        while self.now() < self._end_of(job):  # noqa: ASYNC110, as the clock may be a test's
            await asyncio.sleep(TICK_S)
        is_cut = job.cancelled_at is not None or self.takes_s > DAY_S
        share = self.runs_anyway if is_cut else 1
        for name in job.shuffled[: math.floor(share * len(job.requests))]:
            job.results[name] = await self._run(job.wire, job.requests[name], headers, job.route, factor)
        job.ended_at = self.now()

    def _end_of(self, job: Job) -> float:
        if job.cancelled_at is not None:
            return job.cancelled_at + self.cancel_s
        return job.created_at + min(self.takes_s, DAY_S)


def _error(wire: Wire, status: Status) -> web.Response:
    headers = {} if status.retry_after_s is None else {"retry-after": str(math.ceil(status.retry_after_s))}
    return web.json_response(wire.error_body(status), status=status.code, headers=headers)
