"""A config as dotted keys and their values, without its secrets."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from tuppence.config.schema import Config
from tuppence.providers.config import Traits

HIDDEN = "(hidden)"
_MAY_HOLD_SECRETS = re.compile(
    r"(?i)alerts\.webhook_url|notify\.[^.]+\.url"
    r"|mcp_servers\..+\.(?:url|serverurl|args|(?:env|headers)\..+|oauth\.client[_-]?secret)"
)
_PLAIN = re.compile(r"[A-Za-z/][\w./-]*")
_NOT_TEXT_IN_YAML = ("on", "off", "yes", "no", "true", "false", "null")


def flattened(config: Config) -> dict[tuple[str, ...], object]:
    return dict(_leaves(config, ()))


def shown(path: tuple[str, ...], value: object) -> object:
    return HIDDEN if value and _MAY_HOLD_SECRETS.fullmatch(".".join(path)) else value


def as_yaml(value: object) -> str:
    """On one line."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    value = to_jsonable_python(value)
    if isinstance(value, str) and _PLAIN.fullmatch(value) and value.lower() not in _NOT_TEXT_IN_YAML:
        return value
    return json.dumps(
        int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False
    )


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, Traits):
        # The rules in traits.yaml decide those that are not set.
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, BaseModel | dict) and (below := dict(value)):
        for name, each in below.items():
            yield from _leaves(each, (*path, str(name)))
    else:
        yield path, value
