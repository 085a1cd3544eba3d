"""What the bot receives, and the joining of a message that Telegram delivers in parts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

MAX_UNITS = 4096
"""Telegram's limit on a message's length, which it counts in UTF-16."""
LONG_UNITS = 2000
"""Telegram's apps cut a long text at a break in the second half of that limit, so a part is at least this long."""
PARTS_WITHIN_S = 5


@dataclass(frozen=True, slots=True)
class SentFile:
    id: str
    name: str
    size: int = 0


@dataclass(frozen=True, slots=True)
class Incoming:
    id: str
    """The same each time that Telegram delivers this update. Of a message in parts, the first's."""
    user_id: int
    channel: str
    text: str = ""
    press_id: str | None = None
    """Set for a button press, whose data is then in `text`."""
    voice_id: str | None = None
    voice_s: float = 0
    files: tuple[SentFile, ...] = ()
    album: str | None = None
    replies_to: str = ""
    """The text of the message that it replies to."""
    quote: str = ""
    """That text, or the part of it that was picked."""
    at: float = 0

    @property
    def units(self) -> int:
        return len(self.text.encode("utf-16-le")) // 2

    @property
    def may_go_on(self) -> bool:
        return bool(self.album) or self.units >= LONG_UNITS

    @property
    def words(self) -> str:
        """With what it quotes."""
        quoted = "\n".join(f"> {line}" for line in self.quote.splitlines())
        return f"{self.text}\n\nIn reply to this message:\n{quoted}" if quoted else self.text


def joined(parts: Iterable[Incoming]) -> list[Incoming]:
    """Each long paste, and each album, as one message. Other people's may have arrived between its parts."""
    wholes: list[Incoming] = []
    latest: dict[tuple[int, str], tuple[int, Incoming]] = {}
    for part in {each.id: each for each in parts}.values():
        index, last = latest.get(sender := (part.user_id, part.channel), (0, None))
        if last and _continues(last, part):
            whole = wholes[index]
            text = (
                whole.text + _gap(last, part) + part.text
                if whole.text and part.text
                else whole.text or part.text
            )
            wholes[index] = replace(whole, text=text, files=tuple(dict.fromkeys((*whole.files, *part.files))))
        else:
            index = len(wholes)
            wholes.append(part)
        latest[sender] = (index, part)
    return wholes


def _continues(last: Incoming, part: Incoming) -> bool:
    if last.album:
        return part.album == last.album
    is_text = part.text and not (part.press_id or part.album)
    return bool(last.may_go_on and is_text and abs(part.at - last.at) <= PARTS_WITHIN_S)


def _gap(last: Incoming, part: Incoming) -> str:
    """Telegram drops the white space at a cut. A part that fills the limit was cut where there was none."""
    return "" if last.units >= MAX_UNITS or last.text[-1:].isspace() or part.text[0].isspace() else "\n"
