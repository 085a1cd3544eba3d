"""The config of the compatible endpoints."""

from pydantic import Field

from tuppence.config.values import Amount, Names, Positive
from tuppence.core.requests import Name, Strict


class ProxyConfig(Strict):
    max_request_bytes: Positive = 20_000_000
    """The size limit of a request to the compatible endpoints."""
    output_tokens: Positive = 8192
    """The output limit of a request that sets none."""
    cache_marks: bool = True
    """Whether to add cache marks to a request that has none."""
    conversation_usd: Amount | None = None
    """A limit for each conversation, besides the day's and the key's."""
    polling_tools: Names = ()
    """Callers' tools that poll, and so may give the same result many times without stopping the conversation."""
    worst_case_usd: dict[Name, Amount] = Field(default_factory=dict)
    """What each feature that cannot be bounded may add to a request, such as {web_search: 0.25}."""
