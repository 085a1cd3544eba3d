"""Parses one .gitignore file and matches paths against it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from wcmatch import glob as wcglob

_FLAGS = wcglob.GLOBSTAR | wcglob.DOTGLOB | wcglob.CASE
_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +$")


@dataclass(frozen=True, slots=True)
class _Rule:
    matches: Callable[[str], bool]
    ignores: bool
    anchored: bool
    folders_only: bool


class IgnoreFile:
    """Matches an entry but not its parents: like git, the walk never enters an ignored folder."""

    def __init__(self, text: str) -> None:
        lines = [_TRAILING_SPACES.sub("", line) for line in text.split("\n") if not line.startswith("#")]
        lines = [line for line in lines if line.strip("/ ")]
        self.ignores_everything = lines == ["*"]
        """True of the files by which virtual environments and caches hide themselves."""
        self._rules = [_parse(line) for line in reversed(lines)]  # The last rule that matches decides.

    def verdict(self, parts: tuple[str, ...], is_folder: bool) -> bool | None:
        """Whether a path, relative to this file's folder, is ignored. None if no rule matches it."""
        path = "/".join(parts)
        for rule in self._rules:
            if (is_folder or not rule.folders_only) and rule.matches(path if rule.anchored else parts[-1]):
                return rule.ignores
        return None


def _parse(line: str) -> _Rule:
    pattern = line.removeprefix("!").removesuffix("/")
    return _Rule(
        wcglob.compile(pattern.removeprefix("/"), flags=_FLAGS).match,
        ignores=not line.startswith("!"),
        anchored="/" in pattern,
        folders_only=line.endswith("/"),
    )
