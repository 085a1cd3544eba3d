"""The `server` section of the config."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import Count, Names, Port, Seconds
from tuppence.core.requests import Strict


class ServerConfig(Strict):
    host: str = "127.0.0.1"
    """The address on which the service listens."""
    port: Port = 8420
    """The port of the API, the compatible endpoints and the console."""
    dashboard_port: Port = 8265
    """The port of Ray's dashboard and job API; a free port is taken when this one is busy."""
    metrics_port: Port = 8421
    """The port of Ray's metrics, for Prometheus; a free port is taken when this one is busy."""
    allowed_hosts: Names = ()
    """Host names by which the service may be reached, besides localhost and IP addresses."""
    idle_exit_s: Seconds = 900
    """A service that `tuppence run` started exits after so long without work, unless it has schedules or hooks."""
    drain_s: Seconds = 10
    """How long `tuppence down` waits for calls in flight; the rest are presumed spent."""
    loops: Annotated[int, Field(ge=1, le=64)] = 2
    """The number of Loop actors, each of which runs many tasks."""
    max_loops: Annotated[int, Field(ge=1, le=64)] = 6
    """The most Loop actors; the pool grows to this so that each subagent has one to itself."""
    spare_loop_idle_s: Seconds = 300
    """A Loop actor beyond `loops` ends after so long without work."""
    max_running: Annotated[int, Field(ge=1, le=5000)] = 1000
    """The most tasks that run at once; the rest queue."""
    max_queued: Count = 10_000
    """The most tasks that may queue; beyond this a new task gets HTTP 429."""

    @property
    def url(self) -> str:
        """Where a client on this machine finds the service."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


def loop_name(index: int) -> str:
    return f"Loop-{index + 1}"
