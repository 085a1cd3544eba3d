"""The types of config values, with validators that accept the forms that people type."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from tuppence.core.errors import suggest
from tuppence.core.paths import typed_path
from tuppence.core.requests import Steps, Tier, Usd

Api: TypeAlias = Literal["anthropic", "openai-responses", "openai-chat"]
Mode: TypeAlias = Literal["on", "shadow", "off"]

STAND_IN = "stand-in:"
"""Begins what a command holds in place of a variable that only the running service has."""
_KEY_LIKE = re.compile(r"[A-Za-z0-9]{24}")
"""The words of a variable's name are short, and a key is one long run."""


def _as_number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _unquoted(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _as_text(value: object) -> object:
    return "" if value is None else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else [] if value is None else value


def _as_amount(value: object) -> object:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _as_mode(value: object) -> object:
    """YAML reads a bare `on` or `off` as a boolean."""
    return ("on" if value else "off") if isinstance(value, bool) else lower_case(value)


def lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def config_folder(info: ValidationInfo) -> Path:
    return Path(info.context["folder"] if info.context else "")


def beside_config(path: Path, info: ValidationInfo) -> Path:
    return config_folder(info) / typed_path(path)


def model_source(model: str, beside: Path) -> str:
    """The absolute path of a model's folder, or else its name on the hub."""
    folder = beside / typed_path(model)
    return str(folder.absolute()) if model.startswith((".", "/", "~")) or folder.is_dir() else model


def require_name(key: str, what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ValueError(f"{key}: there is no {what} {name!r}; {suggest(name, known)}")


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in sorted(available_timezones())}
        if name.lower() in zones:
            return zones[name.lower()]
        near = next(
            (zone for key, zone in zones.items() if key.endswith(f"/{name.lower()}")), "Europe/London"
        )
        raise ValueError(f"{name!r} is not a time zone; use a name such as {near}") from None
    return name


def _is_url(url: str) -> str:
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query:
        raise ValueError("should hold no password or query; name the key's variable in api_key_env")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be an address such as http://127.0.0.1:8000/v1")
    return url


def _is_variable(name: str) -> str:
    # The error does not quote the value, since the usual mistake is to paste the key itself.
    if not (name.isascii() and name.isidentifier()) or _KEY_LIKE.search(name):
        raise ValueError("should be the name of an environment variable that holds the key, not the key")
    return name


Amount: TypeAlias = Annotated[Usd, BeforeValidator(_as_amount)]
Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
TierName: TypeAlias = Annotated[Tier, BeforeValidator(lower_case)]
ConfigPath: TypeAlias = Annotated[Path, AfterValidator(beside_config)]
Positive: TypeAlias = Annotated[int, Field(gt=0, le=10**9), BeforeValidator(_as_number)]
Count: TypeAlias = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_as_number)]
Seconds: TypeAlias = Annotated[float, Field(gt=0, le=10**8), BeforeValidator(_as_number)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_number)]
Port: TypeAlias = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_as_number)]
StepLimit: TypeAlias = Annotated[Steps, BeforeValidator(_unquoted)]
Prose: TypeAlias = Annotated[str, BeforeValidator(_as_text)]
ConfigPaths: TypeAlias = Annotated[tuple[ConfigPath, ...], BeforeValidator(_as_list)]
ApiName: TypeAlias = Annotated[Api, BeforeValidator(lower_case)]
ModeName: TypeAlias = Annotated[Mode, BeforeValidator(_as_mode)]
Zone: TypeAlias = Annotated[str, AfterValidator(known_zone)]
Url: TypeAlias = Annotated[str, AfterValidator(_is_url)]
Variable: TypeAlias = Annotated[str, AfterValidator(_is_variable)]
