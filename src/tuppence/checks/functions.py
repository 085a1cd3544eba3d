"""Loads the operator's `@check` functions, and calls them in this process."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tuppence.checks.decorator import MARK, CheckOptions
from tuppence.core.checks import PythonCheck
from tuppence.core.errors import ConfigError
from tuppence.core.messages import Json
from tuppence.tools.base import ToolLoadError
from tuppence.tools.python.modules import Importer, marked_functions


class CheckFunction:
    def __init__(self, function: Callable[[str], Any]) -> None:
        self.function = function
        self.options: CheckOptions = getattr(function, MARK)

    def start(self, arguments: Json) -> str:
        """What is wrong with the text, or nothing when it passes. Blocks."""
        name, verdict = self.options.name, self.function(arguments["text"])
        if inspect.isawaitable(verdict):
            verdict = asyncio.run(self._awaited(verdict))
        if verdict is True:
            return ""
        if verdict is False:
            return f"The answer fails the check {name}."
        if isinstance(verdict, str) and verdict.strip():
            return verdict.strip()
        # None is no pass: it is what a forgotten `return` gives, and a `re.search` that found nothing.
        return f"The check {name} returned {verdict!r:.60}; it must return True, False or a sentence."

    async def _awaited(self, verdict: Awaitable[object]) -> object:
        # Later than the caller's own timeout, so that this only frees the thread.
        return await asyncio.wait_for(verdict, self.options.timeout_s + 1)


def load_check_functions(files: Sequence[Path], importer: Importer) -> list[tuple[Path, CheckFunction]]:
    """Each with its file. Raises `ConfigError`, naming the file and the cause."""
    found: dict[str, tuple[Path, CheckFunction]] = {}
    for file in files:
        try:
            module = importer.load(file)
        except ToolLoadError as error:
            raise ConfigError(f"refine.python: {error}") from error
        functions = marked_functions(module, MARK, CheckOptions)
        if not functions:
            raise ConfigError(f"refine.python: {file}: no function is marked @check")
        for check in map(CheckFunction, functions):
            if problem := _problem(check, found):
                raise ConfigError(f"refine.python: {file}: check {check.options.name!r} {problem}")
            found[check.options.name] = importer.path_of(file), check
    return [*found.values()]


def _problem(check: CheckFunction, found: Mapping[str, tuple[Path, CheckFunction]]) -> str | None:
    name = check.options.name
    try:
        PythonCheck(type="python", name=name)
    except ValueError:
        return "needs a name of up to 64 ASCII letters, digits, _ and -, starting with a letter or _"
    if name in found and found[name][1].function is not check.function:
        return "is defined twice; rename one"
    try:
        inspect.signature(check.function).bind("")
    except (TypeError, ValueError):
        return "must take one argument, the answer's text"
    return None
