"""Prints docs/reference.md.

A key whose default is in configs/ is described by the comment on its line there, and any other by its docstring.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby

import yaml
from docstring_parser import parse_from_object
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from tuppence.config.keys import NAME, ConfigKey, walk
from tuppence.config.loader import DEFAULTS, packaged, packaged_text
from tuppence.config.mcp_servers import ServerEntry
from tuppence.providers.config import Traits

HEAD = """\
<!-- Written by `python -m tuppence.config.reference > docs/reference.md`, from comments and docstrings. -->
# Config reference

Every key of a [config](config.md). `NAME` stands for a name of your choice.
Keys that end in `_s` are seconds, and in `_usd` dollars.
"""
MAX_SHOWN_CHARS = 40
"""A longer default is linked to."""


def page() -> str:
    parts = [HEAD]
    for _, (top, *below) in groupby(listed_keys(), lambda key: key.path[0]):
        file, _, _ = _packaged_keys()[top.path]
        parts.append(f"## {top}\n\n{meaning(top)}. The defaults are in {_link(file)}.\n")
        if rows := "".join(f"| `{key}` | {_default(key)} | {meaning(key)} |\n" for key in below):
            parts.append(f"| Key | Default | Meaning |\n|---|---|---|\n{rows}")
    return "\n".join(parts)


def listed_keys() -> list[ConfigKey]:
    """By section. Keys that stand in several places are listed at the first, and goals have a page of their own."""
    first: dict[tuple[type[BaseModel], str], ConfigKey] = {}
    for key in (*walk(), *walk(ServerEntry, ("mcp_servers", NAME))):
        if "config" in key.section.__module__.split("."):
            first.setdefault((key.section, key.path[-1]), key)
    return sorted(first.values(), key=lambda key: key.path[0])


def meaning(key: ConfigKey) -> str:
    """Empty for a key that nothing describes."""
    _, _, comment = _packaged_keys().get(key.path, ("", "", ""))
    text = _docstrings(key.section).get(key.path[-1], comment).removesuffix(".").replace("*", r"\*")
    return re.sub(r"^(?!null|false|cpu)[a-z]+\b(?!:)", lambda word: word[0].capitalize(), text)


def _default(key: ConfigKey) -> str:
    if key.path in _packaged_keys():
        file, text, _ = _packaged_keys()[key.path]
        if _is_section(key) and "\n" in text:
            return ""
        return f"`{text}`" if len(text) <= MAX_SHOWN_CHARS and "\n" not in text else _link(file)
    if key.field.is_required():
        return "required"
    if _is_section(key):
        return ""
    value = key.field.get_default(call_default_factory=True)
    if key.section is Traits:
        value = packaged("traits")["rules"][0]["set"].get(key.path[-1], value)
    text = re.sub(r'"([\w-]+)"', r"\1", json.dumps(to_jsonable_python(value)))
    return _link("traits") if len(text) > MAX_SHOWN_CHARS else f"`{text}`"


def _is_section(key: ConfigKey) -> bool:
    """Its defaults are those of the keys below it."""
    return isinstance(key.field.annotation, type) and issubclass(key.field.annotation, BaseModel)


def _link(file: str) -> str:
    return f"[{file}.yaml](../configs/{file}.yaml)"


@cache
def _docstrings(section: type[BaseModel]) -> dict[str, str]:
    return {each.arg_name: each.description or "" for each in parse_from_object(section).params}


@cache
def _packaged_keys() -> dict[tuple[str, ...], tuple[str, str, str]]:
    """The file, the value as it is written and the comment, by path."""
    found = {}
    for file in DEFAULTS:
        text = packaged_text(file)
        lines = text.splitlines()
        for path, key, value in _nodes(yaml.compose(text), ()):
            written = text[value.start_mark.index : value.end_mark.index]
            found[path] = (file, written, lines[key.start_mark.line].partition(" # ")[2])
    return found


def _nodes(node: object, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], yaml.Node, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield (path := (*above, key.value)), key, value
            yield from _nodes(value, path)


if __name__ == "__main__":
    print(page(), end="")
