"""Why a reply ended. Only a reason that is known to be good makes an answer."""

from tuppence.config.loader import packaged
from tuppence.core.calls import Stop
from tuppence.core.messages import Json
from tuppence.core.text import shorten
from tuppence.providers.config import Traits


def stop_for(reason: str, traits: Traits) -> Stop | None:
    """None for a reason that means a fault, or that is not known. Gemini puts a detail after a colon."""
    name = reason.partition(":")[0].strip().lower()
    for table in (traits.finish_reasons, packaged("traits")["finish_reasons"]):
        for stop, reasons in table.items():
            if name in map(str.lower, reasons):
                found: Stop = stop
                return found
    return None


def unfinished(reason: str) -> Json:
    """The error that stands for such a reason."""
    message = f"the reply ended with {shorten(reason, 100)!r}, which is not among the traits' finish_reasons"
    return {"code": "unfinished_reply", "message": message}
