"""A reader for a provider's routes that answer with one JSON body and no message."""

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Reply
from tuppence.core.messages import AssistantMessage, Json


class PlainReader:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.body: Json = {}
        self.error: Json | None = None
        self.begun: Bill | None = None

    def feed(self, event: Json) -> str:
        return ""

    def feed_whole(self, body: Json) -> None:
        self.error, self.body = body.get("error"), body

    def end(self) -> None:
        """Only a stream has an end to mark."""

    def bill(self) -> Bill | None:
        return None

    def reply(self) -> Reply | None:
        return Reply(AssistantMessage(""), "end", self.bill()) if self.body else None
