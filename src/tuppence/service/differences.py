"""Telling whether a service runs with the config and keys that a client has."""

import hashlib
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from tuppence.config.loader import BASE_URL_VARIABLES
from tuppence.config.settings import Settings
from tuppence.service.variables import is_stand_in, stand_in

KEY_PREFIX = "$"
OF_EACH_SHELL = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "PWD", "TERM", "LANG", "TMPDIR")
"""Variables that an MCP server may be given, and that differ between shells without anyone meaning them to."""


def fingerprint(settings: Settings) -> dict[str, str]:
    """A digest of each part of the settings, under a name to show the user. No key can be read back from it."""
    parts: dict[str, object] = {"the Tuppence version": version("tuppence")}
    for section, value in settings.config.model_dump().items():
        if isinstance(value, dict):
            parts |= {f"{section}.{key}": item for key, item in value.items()}
        else:
            parts[section] = value
    used = {model.endpoint.api_key_env for model in settings.models.values() if model.endpoint}
    used |= {*settings.config.secret_variables.values()}
    values = {name: key for name, key in settings.secrets.items() if name in used} | _mcp_variables(settings)
    parts |= {f"{KEY_PREFIX}{name}": stand_in(value) for name, value in values.items()}
    parts |= {f"mcp_servers.{name}": entry for name, entry in settings.mcp.entries.items()}
    parts["skills.folders"] = settings.skill_folders
    parts |= {str(file): source for file, source in _sources(settings).items()}
    return {name: _digest(value) for name, value in parts.items()}


def differences(ours: dict[str, str], theirs: dict[str, str]) -> list[str]:
    return sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))


def restart_variables(
    settings: Settings, env: Mapping[str, str], service: Collection[str]
) -> dict[str, str | None]:
    """What to set, or with None to unset, for the service to have these settings. No key is ever unset."""
    keys = [provider.api_key_env for provider in settings.config.providers.values() if provider.api_key_env]
    keys += [*settings.config.secret_variables.values(), *_mcp_variables(settings)]
    # Tools may read a variable that the service has yet to get.
    code = os.fsdecode(b"".join(_sources(settings).values())).replace("'", '"')
    keys += [name for name in env if name not in service and f'"{name}"' in code]
    changes: dict[str, str | None] = {
        name: env[name] for name in keys if name in env and not is_stand_in(env[name])
    }
    for provider, address in BASE_URL_VARIABLES.items():
        if address in env or settings.config.providers[provider].api_key_env in changes or address in service:
            changes[address] = env.get(address)
    return changes | {"TUPPENCE_CONFIG": str(settings.path) if settings.path else None}


def _sources(settings: Settings) -> dict[Path, bytes]:
    sources = {}
    for file in (*settings.config.tools.python, *settings.config.refine.python):
        with suppress(OSError):
            sources[file] = file.read_bytes()
    return sources


def _mcp_variables(settings: Settings) -> dict[str, str]:
    return {name: value for name, value in settings.mcp.variables.items() if name not in OF_EACH_SHELL}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
