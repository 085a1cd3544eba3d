"""What a command takes from the running service where its own shell has nothing: variables and the config.

No key leaves the service. Its record holds a stand-in for each variable, which is enough to load the settings
and to tell whether a shell's value is a new one.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from tuppence.config.home import Home
from tuppence.config.loader import BASE_URL_VARIABLES, load_config, packaged
from tuppence.config.resolver import load_settings
from tuppence.config.schema import Config
from tuppence.config.settings import Settings
from tuppence.config.values import STAND_IN
from tuppence.service.record import Record


def stand_in(value: str) -> str:
    """The same for a value and for its stand-in."""
    if is_stand_in(value):
        return value
    return STAND_IN + hashlib.sha256(os.fsencode(value.strip())).hexdigest()[:16]


def is_stand_in(value: str | None) -> bool:
    return value is not None and value.startswith(STAND_IN)


def stand_ins(env: Mapping[str, str]) -> dict[str, str]:
    """For the record. Providers' addresses stay as they are, since prices depend on them."""
    addresses = BASE_URL_VARIABLES.values()
    return {name: value if name in addresses else stand_in(value) for name, value in _set_in(env).items()}


def config_in_use(home: Home) -> Path | None:
    """The config that this shell names, else the running service's, else the home's."""
    record = None if os.environ.get("TUPPENCE_CONFIG") else Record.read(home)
    return (record.config_elsewhere(home) if record else None) or home.config_path()


def settings_in_use(home: Home) -> Settings:
    """The settings as the service would have them after a command from this shell. Keys may be stand-ins."""
    path = config_in_use(home)
    return load_settings(home, path, environment_in_use(home, path))


def environment_in_use(home: Home, path: Path | None) -> dict[str, str]:
    record = Record.read(home)
    return overlaid(record.variables if record else {}, os.environ, load_config(path, {}))


def overlaid(service: Mapping[str, str], shell: Mapping[str, str], config: Config) -> dict[str, str]:
    """The shell's variables over the service's. A key stays with the address that it was set with."""
    shell = _set_in(shell)
    merged = {**service, **shell}
    for provider, address in BASE_URL_VARIABLES.items():
        if shell.get(address) == service.get(address):
            continue
        keys = _keys_sent_to(provider, config)
        lacks_key = any(key in service and key not in shell for key in keys)
        has_new_key = any(stand_in(shell[key]) != service.get(key) for key in keys & shell.keys())
        source = shell if not lacks_key and (address in shell or has_new_key) else service
        for name in (address, *keys):
            merged.pop(name, None)
            merged |= {name: source[name]} if name in source else {}
    return merged


def _keys_sent_to(provider: str, config: Config) -> set[str]:
    """A provider with no address of its own goes to the maker whose name begins its key's."""
    borrowing = (each.api_key_env or "" for each in config.providers.values() if each.base_url is None)
    own = (packaged("models")["providers"][provider]["api_key_env"], config.providers[provider].api_key_env)
    return {*filter(None, own), *(key for key in borrowing if key.lower().startswith(provider))}


def _set_in(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if value.strip()}
