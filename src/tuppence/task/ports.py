"""What a task may ask of the Supervisor."""

from typing import Protocol

from tuppence.core.journal.events import Planned
from tuppence.core.requests import AnswerRequest, ApprovalRequest, ResumeRequest, TaskRequest


class SupervisorPort(Protocol):
    async def submit(self, task_id: str, request: TaskRequest, idempotency_key: str | None) -> str: ...

    async def delegate(self, task_id: str, request: TaskRequest, plan: Planned, share: float) -> None: ...

    async def resume(self, task_id: str, request: ResumeRequest, request_id: str) -> None: ...

    async def respond(self, task_id: str, request: AnswerRequest, request_id: str, down: bool) -> str: ...

    async def answer(
        self, task_id: str, approved: bool, request: ApprovalRequest, request_id: str
    ) -> None: ...
