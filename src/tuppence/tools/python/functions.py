"""Wraps the operator's `@tool` functions as `Tool`s."""

import inspect
import json
import math
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from tuppence.core.messages import Json, ToolSpec
from tuppence.tools.base import Tool, ToolContext, ToolError, ToolLimits, ToolLoadError, ToolOutcome
from tuppence.tools.child import request_for
from tuppence.tools.process import content_of, describe_exit, run_module, supervise
from tuppence.tools.python.decorator import MARK, ToolOptions
from tuppence.tools.python.signature import Signature
from tuppence.tools.threads import Threads

# What every provider accepts.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class Function:
    """One `@tool` function, checked."""

    def __init__(self, function: Callable[..., Any], file: Path) -> None:
        self.function = function
        self.file = file.resolve()
        self.options: ToolOptions = getattr(function, MARK)
        name = self.options.name
        code = getattr(inspect.unwrap(function), "__code__", None)
        self.where = f"{code.co_filename}:{code.co_firstlineno}" if code else str(file)
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ToolLoadError(
                f"{self.where}: {name!r} is not a valid tool name; use up to 64 ASCII letters, digits, "
                "_ and -, starting with a letter or _"
            )
        if inspect.isasyncgenfunction(function):
            raise ToolLoadError(f"{self.where}: tool {name!r} must return its result, not yield it")
        try:
            self._signature = Signature(function)
        except Exception as error:
            raise ToolLoadError(f"{self.where}: tool {name!r}: {' '.join(str(error).split())}") from error
        if wrong := {*self.options.once_per} - self._signature.parameters["properties"].keys():
            raise ToolLoadError(f"{self.where}: tool {name!r}: once_per: it has no argument {min(wrong)!r}")
        self._threads = Threads(name)

    def as_tool(self, limits: ToolLimits) -> Tool:
        options = self.options

        async def run(arguments: Json, context: ToolContext) -> str:
            if options.isolated:
                return await supervise(
                    options.name, lambda stop: self._run_isolated(arguments, context, limits, stop)
                )
            if inspect.iscoroutinefunction(self.function):
                result = self.start(arguments)
            else:
                key = None if options.effect == "read" else context.idempotency_key
                result = await self._threads.run(lambda: self.start(arguments), key)
            return result if isinstance(result, str) else as_text(await result)

        return Tool(
            ToolSpec(options.name, self._signature.description, self._signature.parameters),
            run,
            effect=options.effect,
            idempotent=options.idempotent,
            cost_nanousd=options.cost_nanousd,
            timeout_s=options.timeout_s or limits.timeout_s,
            accepts=self._signature.accepts,
            polling=options.polling,
            repeatable=options.repeatable,
            once_per=options.once_per,
            health=self._health_check(options.health, limits) if options.health else None,
        )

    def _health_check(self, check: Callable[[], object], limits: ToolLimits) -> Tool:
        async def run(arguments: Json, context: ToolContext) -> str:
            verdict = await self._threads.run(check)
            if (await verdict if inspect.isawaitable(verdict) else verdict) is False:
                raise ToolError("it returned False")
            return "healthy"

        spec = ToolSpec(f"the health check of {self.options.name}", "", {})
        return Tool(spec, run, effect="read", timeout_s=self.options.timeout_s or limits.timeout_s)

    def start(self, arguments: Json) -> Any:
        """Call the function: its result as text, or an awaitable, which even a plain wrapper may return."""
        positional, named = self._signature.bind(arguments)
        result = self.function(*positional, **named)
        return result if inspect.isawaitable(result) else as_text(result)

    def _run_isolated(
        self, arguments: Json, context: ToolContext, limits: ToolLimits, stop: threading.Event
    ) -> str:
        job = {"file": str(self.file), "name": self.options.name, "arguments": arguments}
        request = request_for(job, context, limits)
        outcome, ended = run_module("tuppence.tools.python.isolated", request, stop, timeout_s=math.inf)
        if outcome is None:
            cause = f"The tool's process ended without a result. {describe_exit(ended.code or 0)}."
            outcome = ToolOutcome(f"{cause}\n{ended.output}".strip(), "unknown")
        return content_of(outcome)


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
