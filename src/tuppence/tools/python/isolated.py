"""The process in which one call of an `isolated=True` function runs."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.tools.base import ToolContext, ToolLimits, ToolLoadError
from tuppence.tools.child import answer
from tuppence.tools.python.decorator import MARK, ToolOptions, running_call
from tuppence.tools.python.functions import Function, as_text
from tuppence.tools.python.modules import Importer, marked_functions


def call(job: Json, context: ToolContext, _: ToolLimits) -> str:
    file = Path(job["file"])
    for function in marked_functions(Importer().load(file), MARK, ToolOptions):
        if getattr(function, MARK).name == job["name"]:
            running_call.set(context)
            result = Function(function, file).start(job["arguments"])
            return result if isinstance(result, str) else asyncio.run(_awaited(result))
    raise ToolLoadError(f"{file}: no longer has a tool named {job['name']!r}")


async def _awaited(result: Awaitable[object]) -> str:
    return as_text(await result)


if __name__ == "__main__":
    answer(call)
