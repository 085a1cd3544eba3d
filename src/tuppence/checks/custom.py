"""Loads and runs the operator's `@check` functions."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tuppence.checks.decorator import MARK, CheckOptions
from tuppence.core.checks import Check, PythonCheck
from tuppence.core.errors import ConfigError, InvalidRequest, suggest
from tuppence.core.text import shorten, well_formed
from tuppence.tools.base import ToolFailure, ToolLoadError
from tuppence.tools.python.modules import Importer, marked_functions
from tuppence.tools.threads import Threads

MAX_ISSUE_CHARS = 400


class CustomCheck:
    """One `@check` function. Each call has a thread of its own, so that one that blocks stops nothing else."""

    def __init__(self, function: Callable[[str], Any]) -> None:
        options: CheckOptions = getattr(function, MARK)
        self.function = function
        self.name = options.name
        self.is_evidence = options.evidence
        self._timeout_s = options.timeout_s
        self._threads = Threads(options.name)

    async def issue(self, text: str) -> str | None:
        """What is wrong with the text, or None when it passes."""
        try:
            async with asyncio.timeout(self._timeout_s):
                found = await self._threads.run(lambda: self._call(text))
        except TimeoutError:
            found = f"The check {self.name} did not finish within {self._timeout_s:g} s."
        except ToolFailure as failure:
            found = f"The check {self.name} failed: {failure.outcome.content}"
        return found and well_formed(shorten(found, MAX_ISSUE_CHARS))

    def _call(self, text: str) -> str | None:
        verdict = self.function(text)
        if inspect.isawaitable(verdict):
            verdict = asyncio.run(self._awaited(verdict))
        if verdict is True:
            return None
        if verdict is False:
            return f"The answer fails the check {self.name}."
        if isinstance(verdict, str) and verdict.strip():
            return verdict.strip()
        # None is no pass: it is what a forgotten `return` gives, and a `re.search` that found nothing.
        return f"The check {self.name} returned {verdict!r:.60}; it must return True, False or a sentence."

    async def _awaited(self, verdict: Awaitable[object]) -> object:
        # Later than the caller's own timeout, so that this only frees the thread.
        return await asyncio.wait_for(verdict, self._timeout_s + 1)


def load_checks(files: Sequence[Path]) -> Mapping[str, CustomCheck]:
    """Raises `ConfigError`, naming the file and the cause."""
    importer = Importer()
    found: dict[str, CustomCheck] = {}
    for file in files:
        try:
            module = importer.load(file)
        except ToolLoadError as error:
            raise ConfigError(f"refine.python: {error}") from error
        functions = marked_functions(module, MARK, CheckOptions)
        if not functions:
            raise ConfigError(f"refine.python: {file}: no function is marked @check")
        for function in functions:
            custom = CustomCheck(function)
            if problem := _problem(custom, found):
                raise ConfigError(f"refine.python: {file}: check {custom.name!r} {problem}")
            found[custom.name] = custom
    return found


def _problem(custom: CustomCheck, found: Mapping[str, CustomCheck]) -> str | None:
    try:
        PythonCheck(type="python", name=custom.name)
    except ValueError:
        return "needs a name of up to 64 ASCII letters, digits, _ and -, starting with a letter or _"
    if found.get(custom.name, custom).function is not custom.function:
        return "is defined twice; rename one"
    try:
        inspect.signature(custom.function).bind("")
    except (TypeError, ValueError):
        return "must take one argument, the answer's text"
    return None


def require_known(checks: Iterable[Check], custom: Mapping[str, CustomCheck]) -> None:
    """Refuse, before any money is spent, a request that names a check which is not configured."""
    for check in checks:
        if isinstance(check, PythonCheck) and check.name not in custom:
            raise InvalidRequest(
                f"checks: there is no check named {check.name!r}; {suggest(check.name, custom)}"
            )
