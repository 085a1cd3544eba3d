"""Loads the operator's `@tool` functions, and calls them in this process."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from tuppence.core.messages import Json, ToolSpec
from tuppence.tools.base import Tool, ToolContext, ToolError, ToolLimits, ToolLoadError
from tuppence.tools.python.apart import run_apart
from tuppence.tools.python.decorator import MARK, ToolOptions
from tuppence.tools.python.description import Description, Sources, Target
from tuppence.tools.python.modules import Importer, marked_functions
from tuppence.tools.python.signature import Signature
from tuppence.tools.threads import Threads

# What every provider accepts.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class Function:
    """One `@tool` function, checked."""

    def __init__(self, function: Callable[..., Any], file: Path) -> None:
        self.function = function
        self.options: ToolOptions = getattr(function, MARK)
        name, health = self.options.name, self.options.health
        code = getattr(inspect.unwrap(function), "__code__", None)
        where = f"{code.co_filename}:{code.co_firstlineno}" if code else str(file)
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ToolLoadError(
                f"{where}: {name!r} is not a valid tool name; use up to 64 ASCII letters, digits, "
                "_ and -, starting with a letter or _"
            )
        if inspect.isasyncgenfunction(function):
            raise ToolLoadError(f"{where}: tool {name!r} must return its result, not yield it")
        try:
            signature = self._signature = Signature(function)
        except Exception as error:
            raise ToolLoadError(f"{where}: tool {name!r}: {' '.join(str(error).split())}") from error
        if wrong := {*self.options.once_per} - signature.parameters["properties"].keys():
            raise ToolLoadError(f"{where}: tool {name!r}: once_per: it has no argument {min(wrong)!r}")
        self.description = Description(
            Target("tool", name, file, inspect.iscoroutinefunction(function)),
            Target("health", name, file, inspect.iscoroutinefunction(health)) if health else None,
            where,
            ToolSpec(name, signature.description, signature.parameters),
            signature.accepts,
            replace(self.options, health=None),
        )

    def start(self, arguments: Json) -> str | Awaitable[str]:
        """Call the function. Even a plain wrapper may return an awaitable."""
        positional, named = self._signature.bind(arguments)
        return _converted(self.function(*positional, **named), as_text)

    def start_health_check(self, _: Json) -> str | Awaitable[str]:
        assert self.options.health
        return _converted(self.options.health(), _healthy)

    def as_tool(self, limits: ToolLimits, sources: Sources) -> Tool:
        """A tool that runs in this process, unless it is isolated."""
        options, target, threads = self.options, self.description.target, Threads(self.options.name)

        async def run(arguments: Json, context: ToolContext) -> str:
            if options.isolated:
                return await run_apart(target, arguments, context, limits, sources)
            if target.is_async:
                return await finished(self.start(arguments))
            key = None if options.effect == "read" else context.idempotency_key
            return await finished(await threads.run(lambda: self.start(arguments), key))

        async def check(arguments: Json, _: ToolContext) -> str:
            return await finished(await threads.run(lambda: self.start_health_check(arguments)))

        return self.description.as_tool(run, check if options.health else None, limits)


def load_functions(files: Sequence[Path], importer: Importer) -> list[Function]:
    """Run the files and collect their tools. Raises ToolLoadError."""
    found: dict[int, Function] = {}
    for file in files:
        marked = marked_functions(importer.load(file), MARK, ToolOptions)
        if not marked:
            raise ToolLoadError(f"{file}: no function in it is marked with @tool")
        found |= {
            id(each): Function(each, importer.path_of(file)) for each in marked if id(each) not in found
        }
    return [*found.values()]


async def finished(result: str | Awaitable[str]) -> str:
    return result if isinstance(result, str) else await result


def _converted(result: object, convert: Callable[[object], str]) -> str | Awaitable[str]:
    async def later(result: Awaitable[object]) -> str:
        return convert(await result)

    return later(result) if inspect.isawaitable(result) else convert(result)


def _healthy(verdict: object) -> str:
    if verdict is False:
        raise ToolError("it returned False")
    return "healthy"


def as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    if inspect.isgenerator(result):
        result = list(result)  # Its body runs only now, and what it raises is the tool's own failure.
    try:
        return json.dumps(to_jsonable_python(result, fallback=str), ensure_ascii=False, separators=(",", ":"))
    except ValueError:
        # The tool has had its effect, so a result with no JSON form must not look like a failure.
        return repr(result)
