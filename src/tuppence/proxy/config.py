"""Defaults and their meanings are in configs/proxy.yaml."""

from tuppence.config.values import Amount, Names, Positive
from tuppence.core.requests import Name, Strict


class ProxyConfig(Strict):
    max_request_bytes: Positive
    output_tokens: Positive
    cache_marks: bool
    conversation_usd: Amount | None
    polling_tools: Names
    worst_case_usd: dict[Name, Amount]
