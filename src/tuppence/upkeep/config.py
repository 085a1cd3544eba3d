"""The config of traces and retention."""

from tuppence.config.values import Positive, Url, Variable
from tuppence.core.requests import Strict


class TracesConfig(Strict):
    endpoint: Url | None = None
    """OTLP over HTTP, such as http://127.0.0.1:4318/v1/traces."""
    headers_env: Variable | None = None
    """A variable that holds `name=value,name=value`."""
    content: bool = False
    """Include prompts, replies, arguments and results."""


class RetentionConfig(Strict):
    transcript_days: Positive | None = None
    """Remove the words of tasks that have rested this long; money is never removed."""
