"""A simulated provider, for tests and drills.

It is an independent witness, so it imports no provider SDK and nothing else from Tuppence.
"""

from .billing import Price, Tokens, count_tokens, text_of_tokens
from .jobs import Fault
from .provider import SimulatedProvider
from .replies import Call, CutOff, Hang, Reply, Reset, Respond, Say, Status, StreamError, script
from .request import Request

__all__ = [
    "Call",
    "CutOff",
    "Fault",
    "Hang",
    "Price",
    "Reply",
    "Request",
    "Reset",
    "Respond",
    "Say",
    "SimulatedProvider",
    "Status",
    "StreamError",
    "Tokens",
    "count_tokens",
    "script",
    "text_of_tokens",
]
