"""The operator's `@check` functions, as a task uses them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tuppence.checks.functions import CheckFunction, load_check_functions
from tuppence.core.checks import Check, PythonCheck
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.text import shorten, well_formed
from tuppence.tools.base import ToolContext, ToolFailure, ToolLimits
from tuppence.tools.python.client import Terms, WorkerClient
from tuppence.tools.python.description import CheckDescription
from tuppence.tools.python.modules import Importer
from tuppence.tools.threads import Threads

MAX_ISSUE_CHARS = 400


@dataclass(frozen=True, slots=True)
class CustomCheck:
    name: str
    timeout_s: float
    is_evidence: bool
    run: Callable[[str], Awaitable[str]]
    """Raises TimeoutError or ToolFailure."""

    async def issue(self, text: str) -> str | None:
        """What is wrong with the text, or None when it passes."""
        try:
            found = await self.run(text)
        except TimeoutError:
            found = f"The check {self.name} did not finish within {self.timeout_s:g} s."
        except ToolFailure as failure:
            found = f"The check {self.name} failed: {failure.outcome.content}"
        return well_formed(shorten(found, MAX_ISSUE_CHARS)) if found else None


def load_checks(files: Sequence[Path], worker: Path | None = None) -> Mapping[str, CustomCheck]:
    """Those of the worker, or without one the files' own, run in this process. Raises `ConfigError`."""
    if worker and files:
        client = WorkerClient(worker, ToolLimits())
        checks = [_in_worker(described, client) for described in client.contents.checks]
    else:
        checks = [in_this_process(check) for _, check in load_check_functions(files, Importer())]
    return {check.name: check for check in checks}


def in_this_process(check: CheckFunction) -> CustomCheck:
    options, threads = check.options, Threads(check.options.name)

    async def run(text: str) -> str:
        async with asyncio.timeout(options.timeout_s):
            return await threads.run(lambda: check.start({"text": text}))

    return CustomCheck(options.name, options.timeout_s, options.evidence, run)


def _in_worker(described: CheckDescription, client: WorkerClient) -> CustomCheck:
    terms, context = Terms(described.target, described.timeout_s), ToolContext("", "", Path())

    async def run(text: str) -> str:
        return await client.call(terms, {"text": text}, context)

    return CustomCheck(described.target.name, described.timeout_s, described.is_evidence, run)


def require_known(checks: Iterable[Check], custom: Mapping[str, CustomCheck]) -> None:
    """Refuse, before any money is spent, a request that names a check which is not configured."""
    for check in checks:
        if isinstance(check, PythonCheck) and check.name not in custom:
            raise InvalidRequest(
                f"checks: there is no check named {check.name!r}; {suggest(check.name, custom)}"
            )
