"""From the names of places to the outbox's channels.

A channel is `webhook`, `telegram:CHAT`, `telegram:CHAT:TOPIC`, or the name of a place that Apprise reaches.
"""

from collections.abc import Iterable

from tuppence.config.schema import Config
from tuppence.config.settings import Settings
from tuppence.core.views import Place
from tuppence.messaging.config import BOT, DEFAULT, WEBHOOK

TELEGRAM = f"{BOT}:"


def chat_channel(chat_id: int, topic: int | None = None) -> str:
    return f"{TELEGRAM}{chat_id}" + (f":{topic}" if topic else "")


def chat_of(channel: str) -> tuple[int, int | None]:
    """The id of a channel's chat, and of its topic."""
    chat_id, _, topic = channel.removeprefix(TELEGRAM).partition(":")
    return int(chat_id), int(topic) if topic else None


def is_chat(channel: str) -> bool:
    return channel.startswith(TELEGRAM)


def may_be_told(config: Config, channel: str) -> bool:
    """Not the private chat of someone who has left the config. A group's id is below 0."""
    chat_id, _ = chat_of(channel)
    named = (place.telegram for place in config.notify.values())
    return chat_id < 0 or chat_id in (*config.telegram.users, *named)


def describe_places(settings: Settings) -> list[Place]:
    config, places = settings.config, []
    for name in (name for name in config.places if name != DEFAULT):
        scheme = settings.secrets.get(f"notify.{name}.url", "").partition("://")[0]
        service = scheme or (WEBHOOK if name == WEBHOOK else BOT)
        places.append(Place(name=name, service=service, default=name in config.default_places))
    return places


def channels_of(config: Config, places: Iterable[str]) -> list[str]:
    """A name that has left the config stays a channel, so that its messages show as undelivered."""
    channels: list[str] = []
    for name in places:
        place = config.notify.get(name)
        if name == DEFAULT:
            channels += channels_of(config, config.default_places)
        elif name == BOT and config.telegram.users:
            channels += map(chat_channel, config.telegram.users)
        else:
            channels.append(chat_channel(place.telegram, place.topic) if place and place.telegram else name)
    return [*dict.fromkeys(channels)]
