"""What verification uses of a running task."""

from collections.abc import Mapping
from typing import Protocol

from tuppence.checks.custom import CustomCheck
from tuppence.task.context import WithLedger, WithModels, WithTools
from tuppence.task.evidence.case import Case, Finding
from tuppence.tools.toolset import Toolset


class Examiner(Protocol):
    async def examine(self, case: Case) -> list[Finding]: ...


class VerificationContext(WithTools, WithModels, WithLedger, Protocol):
    custom_checks: Mapping[str, CustomCheck]

    @property
    def evaluator(self) -> Examiner: ...

    async def likely_tools(self, toolset: Toolset, query: str, limit: int) -> list[str]: ...
