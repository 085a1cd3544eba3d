"""A session with its tools, its prompt and the other actors. It implements the protocols of task/context.py."""

from dataclasses import replace

from tuppence.agent.next_request import build_prefix, next_request, user_message
from tuppence.agent.ports import Services
from tuppence.agent.retries import call_once
from tuppence.agent.sender import bound_of
from tuppence.agent.session import Session
from tuppence.agent.toolsets import toolset_of
from tuppence.agent.workspace import open_workspace
from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Reply
from tuppence.core.holds import Refused
from tuppence.core.messages import UserMessage
from tuppence.features.tool_search.hooks import best_matches
from tuppence.gateway.model_calls import Bound
from tuppence.task.model_request import ModelRequest
from tuppence.task.polled_calls import Polling
from tuppence.task.prompt.layout import Prefix
from tuppence.tools.base import ToolContext
from tuppence.tools.toolset import Toolset


class RunningTask(Session):
    def use(self, services: Services) -> None:
        super().use(services)
        self.ledger = services.ledger_service
        self.router = services.router
        self.supervisor = services.supervisor
        self.toolbox = services.toolbox
        self.compressor = services.compressor
        self.evaluator = services.evaluator
        self.custom_checks = services.checks
        self._tool_context: ToolContext | None = None
        self._toolsets: dict[str | None, Toolset] = {}
        self._prefixes: dict[str, Prefix] = {}
        """By model. They are worked out once, so that a file edited meanwhile does not change what has been sent."""

    @property
    def polling(self) -> Polling:
        return Polling(self.catalogue.registry.polling, self.config.tools.polling)

    @property
    def current_toolset(self) -> Toolset:
        segment = self.state.segment
        return self.toolset(self.settings.models.get(segment.model) if segment else None)

    def toolset(self, model: Model | None) -> Toolset:
        if (name := model.name if model else None) not in self._toolsets:
            self._toolsets[name] = toolset_of(self, model)
        return self._toolsets[name]

    async def tool_context(self, key: str) -> ToolContext:
        self._tool_context = self._tool_context or await open_workspace(self)
        return replace(self._tool_context, idempotency_key=key)

    async def likely_tools(self, toolset: Toolset, query: str, limit: int) -> list[str]:
        return await best_matches(self, toolset, query, limit)

    def prefix(self, model: Model) -> Prefix:
        if model.name not in self._prefixes:
            self._prefixes[model.name] = build_prefix(self, model)
        return self._prefixes[model.name]

    def opening(self, model: Model | None = None) -> UserMessage:
        return user_message(self, self.state.opening, model)

    def next_request(self, model: Model) -> tuple[ModelRequest, str]:
        return next_request(self, model)

    async def bound_of(self, request: ModelRequest) -> Bound:
        return await bound_of(self, request)

    async def call_model(self, request: ModelRequest) -> Reply | Failure | Refused:
        return await call_once(self, request)

    async def ask_model(self, request: ModelRequest) -> str | None:
        reply = await call_once(self, request)
        return self.scrub(reply.message.text) if isinstance(reply, Reply) and reply.stop == "end" else None
