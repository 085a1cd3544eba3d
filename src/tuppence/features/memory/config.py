"""The config of memory."""

from tuppence.config.values import Count
from tuppence.core.requests import Strict


class MemoryConfig(Strict):
    tokens: Count = 500
    """The most of one request that remembered facts may take; 0 gives tasks none."""
