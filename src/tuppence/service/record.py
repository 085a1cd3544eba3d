"""The service's record: a file in the home that tells clients its process, address and state."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

import psutil

from tuppence.config.home import Home
from tuppence.core.errors import ConfigError
from tuppence.service.processes import is_alive

EXIT_LOCKED = 75
EXIT_ELSEWHERE = 76


class ServedElsewhere(ConfigError):
    def __init__(self, home: Path) -> None:
        super().__init__(f"this Ray cluster already has a Tuppence service, whose TUPPENCE_HOME is {home}")
        self.home = home


@dataclass(frozen=True, slots=True)
class Record:
    pid: int
    born_s: float
    """When the process started, in seconds since boot. It tells the service from a later process with its pid."""
    ready: bool = False
    url: str = ""
    ray_address: str = ""
    dashboard_url: str | None = None
    metrics_url: str | None = None
    own_cluster: bool = True
    tiers: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    fingerprint: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    """A stand-in for each variable that it was started with."""
    config: str = ""
    reloads: int = 0
    """How often the config has been read again, whether or not it changed or was accepted."""
    config_problem: str | None = None
    """Why the service is not using the config as it now stands."""

    def config_elsewhere(self, home: Home) -> Path | None:
        """Its config, unless that is the one which a start finds by itself."""
        return None if self.config in ("", str(home.default_config)) else Path(self.config)

    @classmethod
    def of_this_process(cls) -> "Record":
        process = psutil.Process()
        return cls(process.pid, _born_s(process))

    @classmethod
    def read(cls, home: Home) -> "Record | None":
        """The record of a service that is alive, though perhaps still starting or already stopping."""
        record = cls.last(home)
        return record if record and record.process() else None

    @classmethod
    def last(cls, home: Home) -> "Record | None":
        """Of the service that was started last, whether or not it is alive."""
        try:
            data = json.loads(home.record.read_text())
        except (OSError, ValueError):
            return None
        return cls(**{item.name: data[item.name] for item in fields(cls) if item.name in data})

    def write(self, home: Home) -> None:
        draft = home.record.with_suffix(".draft")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(home.record)

    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(_born_s(process) - self.born_s) < 0.5 and is_alive(process):
                return process
        return None

    def keep(self, home: Home) -> None:
        """Ask this service not to exit when it is idle."""
        home.keep.write_text(f"{self.pid} {self.born_s:.0f}")

    def is_kept(self, home: Home) -> bool:
        return home.keep.exists() and home.keep.read_text() == f"{self.pid} {self.born_s:.0f}"


def _born_s(process: psutil.Process) -> float:
    # Unlike the time of its creation, this does not move when the clock is set.
    return round(process.create_time() - psutil.boot_time(), 2)
