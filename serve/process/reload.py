"""Reloading a changed config without a restart. An invalid config changes nothing."""

from dataclasses import replace
from pathlib import Path

from tuppence.config.resolver import load_settings
from tuppence.config.settings import Settings
from tuppence.core.errors import ConfigError
from tuppence.service.differences import differences, fingerprint
from tuppence.service.record import Record
from tuppence.toolbox.catalogue import check_profiles
from tuppence.tools.registry import Registry

NEEDS_RESTART = (
    *("server", "embedded", "vllm", "refine", "retries"),
    *("tools", "mcp", "mcp_servers", "search", "skills", "subagents", "web"),
)
"""The sections that processes, ports and connections are made from."""


class FileWatcher:
    """Says when a file has changed and then stayed the same, so that one saved in pieces is read whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read = self._seen = self._stamp()

    def has_changed(self) -> bool:
        last, self._seen = self._seen, self._stamp()
        return self._seen is not None and last == self._seen != self._read

    def mark_read(self) -> None:
        self._read = self._stamp()

    def _stamp(self) -> tuple[int, int] | None:
        try:
            info = self._path.stat()
        except OSError:
            return None
        # An editor empties a file before it writes it, and an empty config would mean the default cap.
        return (info.st_mtime_ns, info.st_size) if info.st_size else None


def reloaded(old: Settings, running: dict[str, str], registry: Registry) -> Settings:
    """Raises ConfigError if the config is wrong, or needs a restart."""
    new = load_settings(old.home, old.home.config_path())
    changed = differences(fingerprint(new), running)
    fixed = [name for name in changed if name.partition(".")[0] in NEEDS_RESTART or Path(name).is_absolute()]
    if _deployed_models(new) != _deployed_models(old):
        fixed.append("the local tier")
    if fixed:
        raise ConfigError(f"a change in {', '.join(fixed[:5])} needs a restart")
    check_profiles(new, registry)
    return replace(new, worker=old.worker)


def _deployed_models(settings: Settings) -> object:
    """The models that the Serve apps were deployed for."""
    local = settings.tiers["local"]
    return {
        name: model
        for name, model in settings.models.items()
        if model.endpoint is None or (model.price.is_free and name in local)
    }


def with_settings(record: Record, settings: Settings) -> Record:
    return replace(
        record,
        fingerprint=fingerprint(settings),
        warnings=[*settings.warnings],
        tiers={tier: [*names] for tier, names in settings.tiers.items()},
        config=str(settings.path or settings.home.default_config),
        config_problem=None,
    )
