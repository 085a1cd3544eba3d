"""The config of traces and retention."""

from tuppence.config.values import Positive, Url, Variable
from tuppence.core.requests import Strict


class TracesConfig(Strict):
    endpoint: Url | None
    headers_env: Variable | None
    content: bool


class RetentionConfig(Strict):
    transcript_days: Positive | None
