"""The config of the service."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import (
    Count,
    Names,
    Port,
    Seconds,
)
from tuppence.core.requests import Strict
from tuppence.task.config import ProfileConfig as ProfileConfig


class ServerConfig(Strict):
    host: str
    port: Port
    dashboard_port: Port
    metrics_port: Port
    allowed_hosts: Names
    idle_exit_s: Seconds
    drain_s: Seconds
    loops: Annotated[int, Field(ge=1, le=64)]
    max_loops: Annotated[int, Field(ge=1, le=64)]
    spare_loop_idle_s: Seconds
    max_running: Annotated[int, Field(ge=1, le=5000)]
    max_queued: Count

    @property
    def url(self) -> str:
        """Where a client on this machine finds the service."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
