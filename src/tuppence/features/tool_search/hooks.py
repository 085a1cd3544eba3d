"""Answers ToolSearch, and tells the search index which of the tools that it found worked."""

from typing import Protocol

from tuppence.core.journal.events import Ended
from tuppence.providers.fields import arguments_object
from tuppence.task.context import WithLedger, WithTools
from tuppence.task.prompt.reveal import reveal_tools
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.toolbox.service import ToolboxService
from tuppence.tools.agent_tools import TOOL_SEARCH
from tuppence.tools.toolset import Toolset

SEEN_CHARS = 2000
"""Of a query, a task or a result. The search reads no more."""


class SearchContext(WithTools, WithLedger, Protocol):
    toolbox: ToolboxService


async def best_matches(
    task: SearchContext, toolset: Toolset, query: str, limit: int, request: str = "", latest: str = ""
) -> list[str]:
    """Tuppence's own tools are left out: their lines in the catalogue are enough to call them by."""
    among = [name for name, tool in toolset.deferred.items() if tool.run]
    if not limit or len(among) <= 1:
        return among[:limit]
    return await task.toolbox.search(
        query[:SEEN_CHARS], among, limit, request[:SEEN_CHARS], latest[:SEEN_CHARS]
    )


async def search_tools(task: SearchContext, intent: Intent) -> Result:
    state, toolset, query = task.state, task.current_toolset, intent.arguments["query"]
    names = query.removeprefix("select:").replace(",", " ").split()
    if not names or any(name not in toolset.tools for name in names):
        results = [result for step in state.steps[-2:-1] for result in step.results.values()]
        latest = results[-1].content if results else ""
        limit = task.config.prompt.search_results
        async with task.interruptible():
            found = await best_matches(task, toolset, query, limit, state.request.prompt, latest)
        own = [
            name for name, tool in toolset.deferred.items() if not tool.run and (name in names or not found)
        ]
        names = [*own, *found][:limit]
    shown = reveal_tools(names, toolset, state.visible, task.config.prompt.schema_chars, receipts=True)
    return Result(shown.text, "ok", shows=shown.keys, final=True)


async def teach_search(task: SearchContext, _: Ended) -> None:
    """A deferred tool that worked is credited to the last query before it, or else to the request."""
    state, uses = task.state, dict[str, str]()
    query = state.request.prompt
    deferred = task.current_toolset.deferred if state.steps else {}
    for step in state.steps:
        worked = [
            c for c in step.message.tool_calls if c.id in step.results and step.results[c.id].status == "ok"
        ]
        for call in worked:
            if call.name in deferred and deferred[call.name].run and query.strip() != call.name:
                uses.setdefault(call.name, query[:SEEN_CHARS])
        for call in worked:
            if call.name == TOOL_SEARCH.spec.name:
                query = str(arguments_object(call.arguments).get("query"))
    if uses:
        await task.toolbox.learn([(task.scrub(query), name) for name, query in uses.items()])
