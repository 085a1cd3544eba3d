"""The `traces` and `retention` sections of the config."""

from tuppence.config.values import Positive, Url, Variable
from tuppence.core.requests import Strict


class TracesConfig(Strict):
    endpoint: Url | None = None
    """Where traces are sent, by OTLP over HTTP, such as http://127.0.0.1:4318/v1/traces."""
    headers_env: Variable | None = None
    """The environment variable that holds the headers for `traces.endpoint`, as `name=value,name=value`."""
    content: bool = False
    """Include prompts, replies, and tools' arguments and results in traces."""


class RetentionConfig(Strict):
    transcript_days: Positive | None = None
    """Remove the transcripts of tasks that have been inactive for this many days; their costs are always kept."""
