"""Telling whether a service runs with the config and keys that a client has."""

import hashlib
from contextlib import suppress
from dataclasses import astuple
from importlib.metadata import version

from tuppence.config.loader import BASE_URL_VARIABLES
from tuppence.config.settings import Settings

KEY_PREFIX = "$"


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
    parts |= {f"{KEY_PREFIX}{name}": key for name, key in settings.secrets.items() if name in used}
    parts |= {f"mcp_servers.{name}": astuple(server) for name, server in settings.mcp.servers.items()}
    parts |= {f"mcp_servers.{name}": problem for name, problem in settings.mcp.skipped.items()}
    parts |= {f"{KEY_PREFIX}{name}": value for name, value in settings.mcp.variables.items()}
    parts["skills.folders"] = settings.skill_folders
    for file in (*settings.config.tools.python, *settings.config.refine.python):
        with suppress(OSError):
            parts[str(file)] = file.read_bytes()
    return {name: _digest(value) for name, value in parts.items()}


def differences(ours: dict[str, str], theirs: dict[str, str]) -> list[str]:
    return sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))


def variables(settings: Settings) -> list[str]:
    """The environment variables that decide these settings."""
    keys = [provider.api_key_env for provider in settings.config.providers.values() if provider.api_key_env]
    keys += settings.config.secret_variables.values()
    return ["TUPPENCE_CONFIG", *BASE_URL_VARIABLES.values(), *keys, *settings.mcp.variables]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
