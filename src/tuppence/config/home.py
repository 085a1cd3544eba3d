"""The folder that holds all state."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from tuppence.core.errors import ConfigError
from tuppence.core.paths import typed_path


@dataclass(frozen=True, slots=True)
class Home:
    path: Path

    @classmethod
    def default(cls) -> "Home":
        return cls(typed_path(os.environ.get("TUPPENCE_HOME") or user_data_path("tuppence")).resolve())

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"cannot use {self.path} as TUPPENCE_HOME: {error.strerror}") from error

    @property
    def database(self) -> Path:
        return self.path / "tuppence.db"

    @property
    def default_config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def log(self) -> Path:
        return self.path / "service.log"

    @property
    def lock(self) -> Path:
        return self.path / "service.lock"

    @property
    def record(self) -> Path:
        return self.path / "service.json"

    @property
    def keep(self) -> Path:
        """The file that names the service which `tuppence up` asked to keep running."""
        return self.path / "service.keep"

    @property
    def ray(self) -> Path:
        """The `HOME` of Ray's processes."""
        return self.path / "ray"

    @property
    def ray_logs(self) -> Path:
        """A link to the folder of Ray's logs and sockets."""
        return self.ray / "logs"

    @property
    def ray_token(self) -> Path:
        return self.ray / ".ray" / "auth_token"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def batches(self) -> Path:
        return self.path / "batches"

    @property
    def changes(self) -> Path:
        """The record of what tasks changed in their workspaces, with copies of the files."""
        return self.path / "changes"

    @property
    def sign_ins(self) -> Path:
        """The folder of MCP servers' OAuth tokens."""
        return self.path / "sign-ins"

    def workspace(self, task_id: str) -> Path:
        return self.path / "workspaces" / task_id

    def token(self) -> str:
        """The operator's token, made on first use."""
        if token := os.environ.get("TUPPENCE_TOKEN", "").strip():
            if not (token.isascii() and token.isprintable()):
                raise ConfigError("TUPPENCE_TOKEN must be printable ASCII, since it is sent in a header")
            return token
        self.create()
        try:
            return stored_secret(self.path / "token")
        except OSError as error:
            raise ConfigError(f"cannot use {self.path} as TUPPENCE_HOME: {error.strerror}") from error

    def config_path(self, given: Path | None = None) -> Path | None:
        """The config that applies, or None where there is none."""
        if named := given or os.environ.get("TUPPENCE_CONFIG"):
            return typed_path(named).absolute()
        return self.default_config if self.default_config.exists() else None


def stored_secret(path: Path) -> str:
    """The secret in a file. A missing file is first created atomically, readable by its owner alone."""
    if not path.exists():
        draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_hex(32))
        try:
            path.hardlink_to(draft)
        except FileExistsError:
            pass  # Another process was first, and its secret stands.
        finally:
            draft.unlink()
    return path.read_text().strip()
