"""The routes that list and search the tools."""

from fastapi import APIRouter

from tuppence.serve.api.backend import Service
from tuppence.toolbox.views import ToolList, ToolMatches, ToolQuery

v1 = APIRouter()


@v1.get("/tools")
async def list_tools(service: Service, profile: str | None = None) -> ToolList:
    """The tools that a task with this profile, or with none, may use."""
    return await service.toolbox.tools(profile)


@v1.post("/tools/search")
async def search_tools(service: Service, request: ToolQuery) -> ToolMatches:
    """The best of those for a query, by the search that agents use. Spends nothing."""
    return await service.toolbox.find(request)
