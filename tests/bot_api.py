"""Telegram's Bot API, a webhook, ntfy, a transcription endpoint and an OTLP receiver, on one loopback port."""

import asyncio
import itertools
import json

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rig import until
from tuppence.testing.server import Server

TOKEN = "4242:secret-bot-token"
USER, GROUP = 1001, -100200
NINETY_SECONDS = b"OggS\0" + b"\0" * 23 + b"OpusHead" + b"OggS\0\4" + (90 * 48_000).to_bytes(8, "little")


class Outside:
    def __init__(self):
        self.down = False
        self.sent, self.hooks, self.spans, self.uploads, self.files = [], [], [], [], {}
        self.documents, self.pushes, self.refused = [], [], None
        self._updates, self._ids = [], itertools.count(1)
        app = web.Application(middlewares=[self._unless_down])
        app.router.add_post(f"/bot{TOKEN}/{{method}}", self._method)
        app.router.add_get("/file/{bot}/{name}", self._file)
        app.router.add_post("/", self._ntfy)
        app.router.add_post("/hook", self._hook)
        app.router.add_post("/v1/traces", self._traces)
        app.router.add_post("/v1/audio/transcriptions", self._transcription)
        self._server = Server(app, 0)
        self.url = self._server.url
        self.telegram = {"telegram": {"users": [USER], "base_url": self.url}}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop()

    @property
    def texts(self):
        return [message["text"] for message in self.sent]

    def say(self, text=None, user=USER, **fields):
        return self.deliver({"message": self._message(user, text=text, **fields)})

    def speak(self, audio, duration=3):
        self.files[name := f"voice{len(self.files)}"] = audio
        return self.say(voice={"file_id": name, "file_unique_id": name, "duration": duration})

    def press(self, message, label, user=USER):
        buttons = [button for row in json.loads(message["reply_markup"])["inline_keyboard"] for button in row]
        data = next(button["callback_data"] for button in buttons if button["text"] == label)
        press = {"id": str(next(self._ids)), "from": _user(user), "chat_instance": "c", "data": data}
        place = in_topic(int(message["message_thread_id"])) if "message_thread_id" in message else {}
        return self.deliver({"callback_query": press | {"message": self._message(USER, **place)}})

    def upload(self, content, **fields):
        self.files[name := f"file{len(self.files)}"] = content
        return {"file_id": name, "file_unique_id": name, "file_size": len(content), **fields}

    def quoted(self, text=None, **fields):
        return self._message(USER, text=text, **fields)

    def deliver(self, update):
        self._updates.append(update | {"update_id": next(self._ids)})
        return update

    def _message(self, user, **fields):
        chat = {"id": user, "type": "private"}
        return {"message_id": next(self._ids), "date": 1, "chat": chat, "from": _user(user), **fields}

    @web.middleware
    async def _unless_down(self, request, handler):
        return web.Response(status=502) if self.down else await handler(request)

    async def _method(self, request):
        fields, result = dict(await request.post()), True
        match request.match_info["method"]:
            case "getUpdates":
                await asyncio.sleep(0.05)
                result = [u for u in self._updates[:] if u["update_id"] >= int(fields["offset"])]
            case "sendMessage" if len(fields["text"].encode("utf-16-le")) > 8192:
                return web.json_response({"ok": False, "description": "message is too long"}, status=400)
            case "sendMessage" if self.refused and self.refused in fields["text"]:
                return web.json_response({"ok": False, "description": "refused"}, status=400)
            case "sendMessage":
                self.sent.append(fields)
                result = self._message(int(fields["chat_id"]))
            case "sendDocument":
                self.documents.append((fields["document"].filename, fields["document"].file.read()))
                result = self._message(int(fields["chat_id"]))
            case "getFile":
                result = dict.fromkeys(("file_id", "file_unique_id", "file_path"), fields["file_id"])
        return web.json_response({"ok": True, "result": result})

    async def _file(self, request):
        content = self.files.get(request.match_info["name"])
        return web.Response(body=content, status=404 if content is None else 200)

    async def _ntfy(self, request):
        if "Authorization" in request.headers:
            return web.Response(status=401)
        text = (await request.json())["message"]
        if request.content_length > 8192 or len(text.encode()) > 4096:
            return web.Response(status=413)
        self.pushes.append(text)
        return web.json_response({})

    async def _hook(self, request):
        self.hooks.append(await request.json())
        return web.Response()

    async def _traces(self, request):
        self.trace_headers = request.headers
        for resource in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            self.spans += (span for scope in resource.scope_spans for span in scope.spans)
        return web.Response(content_type="application/x-protobuf")

    async def _transcription(self, request):
        self.uploads.append((await request.post())["file"].file.read())
        return web.json_response({"text": "Is TENT-2 in stock?"})


async def sent(outside, number):
    await until(lambda: len(outside.sent) >= number)
    return outside.sent[number - 1]


def in_topic(number):
    chat = {"id": GROUP, "type": "supergroup", "is_forum": True}
    return {"chat": chat, "message_thread_id": number, "is_topic_message": True}


def _user(number):
    return {"id": number, "is_bot": False, "first_name": "A"}
