"""The benchmark's engines. Replies are remembered, so that arms share their calls and a run can be resumed."""

import asyncio
import hashlib
import json
import time
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import aiohttp

from tuppence.core.calls import GREEDY, Bill, Failure, OnProgress, Prompt, Reply, Sampling, Usage
from tuppence.core.messages import AssistantMessage, Json, UserMessage
from tuppence.local.engine import Engine


class ChatServer:
    """Any server of OpenAI's chat protocol, unstreamed, so that the client takes little of the processor."""

    batches = True

    def __init__(self, base_url: str, model_id: str) -> None:
        self._url = f"{base_url.rstrip('/')}/chat/completions"
        self._model_id = model_id
        self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=1800))

    async def complete(
        self, prompt: Prompt, max_output_tokens: int, on_progress: OnProgress, sampling: Sampling = GREEDY
    ) -> Reply | Failure:
        messages = [{"role": "system", "content": prompt.system}]
        for message in prompt.messages:
            assert isinstance(message, UserMessage | AssistantMessage)
            messages.append(
                {"role": "user" if isinstance(message, UserMessage) else "assistant", "content": message.text}
            )
        body: Json = {"model": self._model_id, "messages": messages, "max_tokens": max_output_tokens}
        body |= {"temperature": sampling.temperature, "top_p": sampling.top_p or 1}
        if sampling.schema is not None:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "schema": sampling.schema},
            }
        async with self._session.post(self._url, json=body) as response:
            if not response.ok:
                return Failure(
                    "bad_request" if response.status == 400 else "unreachable", await response.text()
                )
            reply = await response.json(content_type=None)
        choice, usage = reply["choices"][0], reply["usage"]
        return Reply(
            AssistantMessage(choice["message"]["content"] or ""),
            "length" if choice["finish_reason"] == "length" else "end",
            Bill(Usage(input=usage["prompt_tokens"], output=usage["completion_tokens"])),
        )

    async def close(self) -> None:
        await self._session.close()


class Recorder:
    """A call's seconds are its share of the clock: n calls that overlap are each charged 1/n."""

    def __init__(self, engine: Engine, model_id: str, file: Path) -> None:
        self._engine = engine
        self._model_id = model_id
        self._file = file
        rows = map(json.loads, file.read_bytes().splitlines()) if file.exists() else ()
        self._rows: dict[str, Json] = {row["key"]: row for row in rows}
        self._running = 0
        self._shared_s = 0.0
        self._changed_s = time.monotonic()

    async def call(self, prompt: Prompt, max_tokens: int, sampling: Sampling) -> Json | Failure:
        key = hashlib.sha256(repr((self._model_id, prompt, max_tokens, sampling)).encode()).hexdigest()[:20]
        if key not in self._rows:
            began_s = self._clock(+1)
            try:
                reply = await self._engine.complete(prompt, max_tokens, lambda _: None, sampling)
            finally:
                seconds = self._clock(-1) - began_s
            if isinstance(reply, Failure):
                if reply.cause == "bad_request" and sampling.schema is not None:
                    return reply
                raise RuntimeError(f"The engine failed: {reply.detail}")
            usage = astuple(reply.bill.usage if reply.bill else Usage())
            row = {
                "key": key,
                "text": reply.message.text,
                "stop": reply.stop,
                "usage": usage,
                "seconds": seconds,
            }
            self._rows[key] = row
            with self._file.open("a") as file:
                print(json.dumps(row), file=file)
        return self._rows[key]

    def _clock(self, change: int) -> float:
        now_s = time.monotonic()
        self._shared_s += (now_s - self._changed_s) / max(self._running, 1)
        self._changed_s = now_s
        self._running += change
        return self._shared_s


@dataclass
class Metered:
    """One arm's view of the recorder. It pays in full for each call, whichever arm made it first."""

    recorder: Recorder
    batches: bool = False
    constrains: bool = True
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0

    def __post_init__(self) -> None:
        self.texts: list[str] = []
        self._turn = asyncio.Lock()

    async def complete(
        self, prompt: Prompt, max_output_tokens: int, on_progress: OnProgress, sampling: Sampling = GREEDY
    ) -> Reply | Failure:
        sampling = sampling if self.constrains else replace(sampling, schema=None)
        async with self._turn:  # The real engine's batch is filled with other tasks' calls instead.
            row = await self.recorder.call(prompt, max_output_tokens, sampling)
        if isinstance(row, Failure):
            return row
        usage = Usage(*row["usage"])
        self.texts.append(row["text"])
        self.seconds += row["seconds"]
        self.input_tokens += usage.prompt
        self.output_tokens += usage.output
        return Reply(AssistantMessage(row["text"]), row["stop"], Bill(usage))
