"""OpenTelemetry traces, made from the journal after a task has ended, so that no task waits for an export."""

import asyncio
import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags
from opentelemetry.util.re import parse_env_headers

from tuppence.config.network import proxy_for
from tuppence.config.settings import Settings
from tuppence.core.errors import Unavailable
from tuppence.core.journal import events as ev
from tuppence.core.money import NANO_PER_USD
from tuppence.core.views import UNFINISHED
from tuppence.ledger.service import LedgerService
from tuppence.store import tail
from tuppence.store.named_values import recall
from tuppence.store.reader import task_row
from tuppence.store.tail import Stored

CURSOR = "traces_sent"
TIMEOUT_S = 10
SPANS_PER_EXPORT = 256
CONTENT_CHARS = 10_000
_RESOURCE, _SCOPE = Resource({"service.name": "tuppence"}), InstrumentationScope("tuppence")
Attributes = dict[str, str | int | float | bool | None]


class _Session(requests.Session):
    """Takes certificates from the environment as usual, but its proxy only for an outside host."""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        proxy = proxy_for(request.url or "")
        return super().send(request, **options | {"proxies": {"all": proxy} if proxy else {}})


class Tracer:
    """What a receiver has not taken is sent again, also after a restart. A span's id is the same each time."""

    def __init__(self, settings: Settings, db: sqlite3.Connection, ledger: LedgerService) -> None:
        config = settings.config.traces
        headers = parse_env_headers(settings.secrets.get(config.headers_env or "", ""), liberal=True)
        self._exporter = OTLPSpanExporter(
            config.endpoint, headers=dict(headers), timeout=TIMEOUT_S, session=_Session()
        )
        self._settings, self._db, self._ledger = settings, db, ledger
        self._cursor = int(recall(db, CURSOR) or tail.end_of_journal(db))

    async def round(self) -> None:
        if recall(self._db, CURSOR) is None:
            await self._ledger.remember(CURSOR, str(self._cursor))
        while self._cursor < tail.end_of_journal(self._db):
            cursor, ends = tail.after(self._db, self._cursor, "ended")
            spans = [span for end in ends if _is_final(end) for span in self._spans(end)]
            for at in range(0, len(spans), SPANS_PER_EXPORT):
                result = await asyncio.to_thread(self._exporter.export, spans[at : at + SPANS_PER_EXPORT])
                if result is not SpanExportResult.SUCCESS:
                    raise Unavailable("the receiver did not take the traces")
            if spans:
                await self._ledger.remember(CURSOR, str(cursor))
            self._cursor = cursor

    def _spans(self, end: Stored) -> Iterator[ReadableSpan]:
        """A task's spans up to this end. For a resumed task, only the latest run's, under its first span."""
        task, entries = task_row(self._db, end.task_id), tail.latest_run(self._db, end.task_id, end.seq)
        root = task
        while root["parent_id"]:
            root = task_row(self._db, root["parent_id"])
        is_first = entries[0].seq == 1
        name = task["id"] if is_first else f"{task['id']} {entries[0].seq} on"
        trace = _Trace(root["id"], self._settings.config.traces.content)
        yield trace.span(
            *(name, task["parent_id"] if is_first else task["id"]),
            f"invoke_agent {task['profile'] or task['kind']}",
            (entries[0].at, end.at),
            _task_attributes(task, entries),
            _task_content(entries),
            failed=isinstance(end.event, ev.Ended) and end.event.status == "failed",
        )
        arguments: dict[str, str] = {}
        for index, entry in enumerate(entries):
            span_name = f"{task['id']} {entry.seq}"
            match event := entry.event:
                case ev.Replied():
                    arguments = {call.id: call.arguments for call in event.message.tool_calls}
                case ev.Charged():
                    operation = "execute_tool" if event.role == "tool" else "chat"
                    reply = _reply_to(event, entries, index)
                    yield trace.span(
                        *(span_name, name, f"{operation} {event.model}"),
                        (tail.held_at(self._db, event.attempt_id), entry.at),
                        {"gen_ai.operation.name": operation, **self._call_attributes(event)},
                        {"gen_ai.output.messages": reply and _messages("assistant", reply)},
                        failed=event.outcome != "settled",
                    )
                case ev.ToolFinished():
                    names = {"gen_ai.tool.name": event.tool, "gen_ai.tool.call.id": event.call_id}
                    yield trace.span(
                        *(span_name, name, f"execute_tool {event.tool}"),
                        (entry.at - (event.seconds or 0), entry.at),
                        {"gen_ai.operation.name": "execute_tool", **names},
                        {
                            "gen_ai.tool.call.arguments": arguments.get(event.call_id, "")[:CONTENT_CHARS],
                            "gen_ai.tool.call.result": event.content[:CONTENT_CHARS],
                        },
                        failed=event.status != "ok",
                    )

    def _call_attributes(self, charge: ev.Charged) -> Attributes:
        model, usd = self._settings.models.get(charge.model), charge.cost_nanousd / NANO_PER_USD
        attributes: Attributes = {
            "gen_ai.provider.name": model.endpoint.name if model and model.endpoint else "tuppence",
            "gen_ai.request.model": model.id if model else charge.model,
            "gen_ai.usage.cost": usd,
            "langfuse.observation.cost_details": json.dumps({"total": usd}),
            "tuppence.role": charge.role,
            "tuppence.outcome": charge.outcome,
        }
        if usage := charge.usage:
            attributes |= {
                "gen_ai.usage.input_tokens": usage.prompt,
                "gen_ai.usage.output_tokens": usage.output,
                "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
                "gen_ai.usage.cache_creation.input_tokens": usage.cache_write,
            }
        return attributes


@dataclass(frozen=True, slots=True)
class _Trace:
    root_id: str
    with_content: bool

    def span(
        self,
        key: str,
        parent_key: str | None,
        name: str,
        times: tuple[float, float],
        attributes: Attributes,
        content: Mapping[str, str | None],
        failed: bool,
    ) -> ReadableSpan:
        shown = {**attributes, **content} if self.with_content else attributes
        return ReadableSpan(
            name,
            self._context(key),
            self._context(parent_key) if parent_key else None,
            _RESOURCE,
            {key: value for key, value in shown.items() if value is not None},
            kind=SpanKind.CLIENT if name.startswith("chat") else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if failed else StatusCode.UNSET),
            start_time=int(times[0] * 1e9),
            end_time=int(times[1] * 1e9),
            instrumentation_scope=_SCOPE,
        )

    def _context(self, key: str) -> SpanContext:
        return SpanContext(_number(self.root_id, 16), _number(key, 8), False, TraceFlags(TraceFlags.SAMPLED))


def _is_final(entry: Stored) -> bool:
    return isinstance(entry.event, ev.Ended) and entry.event.status not in UNFINISHED


def _task_attributes(task: sqlite3.Row, entries: Sequence[Stored]) -> Attributes:
    ended = entries[-1].event
    assert isinstance(ended, ev.Ended)
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": task["profile"] or task["kind"],
        "gen_ai.conversation.id": task["thread"],
        "session.id": task["thread"],
        "tuppence.task.id": task["id"],
        "tuppence.task.status": ended.status,
        "tuppence.task.verified": ended.verified,
    }


def _task_content(entries: Sequence[Stored]) -> dict[str, str | None]:
    first, last = entries[0].event, entries[-1].event
    prompt = first.request.prompt if isinstance(first, ev.Submitted) else None
    answer = last.answer if isinstance(last, ev.Ended) else None
    return {
        "gen_ai.input.messages": prompt and _messages("user", prompt),
        "gen_ai.output.messages": answer and _messages("assistant", answer),
    }


def _reply_to(charge: ev.Charged, entries: Sequence[Stored], index: int) -> str | None:
    """The reply that a charge paid for: the next one, unless another call of the main model comes first."""
    for event in (entries[at].event for at in range(index + 1, len(entries)) if charge.role == "main"):
        if isinstance(event, ev.Replied):
            return event.message.text
        if isinstance(event, ev.Charged) and event.role == "main":
            break
    return None


def _messages(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text[:CONTENT_CHARS]}]}])


def _number(key: str, size_bytes: int) -> int:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:size_bytes])
