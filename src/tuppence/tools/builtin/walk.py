"""The files that a search looks at: those in the workspace that git would not ignore."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from tuppence.tools.base import ToolError
from tuppence.tools.builtin.gitignore import IgnoreFile
from tuppence.tools.builtin.text import decode
from tuppence.tools.builtin.workspace import Workspace

Rules: TypeAlias = tuple[tuple[int, IgnoreFile], ...]
"""Each .gitignore that applies, innermost first, with the depth of its folder."""


class Walk:
    def __init__(self, workspace: Workspace, max_file_bytes: int) -> None:
        self.workspace = workspace
        self.max_file_bytes = max_file_bytes
        self.notes: Counter[str] = Counter()
        """Counts of what was skipped, so that "no matches" is never mistaken for "not there"."""
        self._rules_in: dict[Path, Rules | None] = {}

    def files(self, start: Path, max_depth: float = math.inf) -> Iterator[tuple[Path, Path]]:
        """Each file below a resolved folder, as its name and its real path; a folder's own files first."""
        pending = [(start, self._inherited_rules(start))]
        while pending:
            folder, rules = pending.pop()
            if rules is not None:
                rules = self._own_rules(folder) + rules
            below = []
            for name, is_folder, is_file in self._entries(folder):
                path = folder / name
                if name == ".git" or (rules and _ignored(rules, path, is_folder)):
                    continue
                if self.workspace.protects(path):
                    continue
                if is_folder:
                    below.append((path, rules))
                elif target := path if is_file else self._linked_file(path):
                    yield path, target
            if len(folder.parts) - len(start.parts) + 1 < max_depth:
                pending += reversed(below)

    def _entries(self, folder: Path) -> list[tuple[str, bool, bool]]:
        try:
            with self.workspace.folder(folder) as fd, os.scandir(fd) as entries:
                return sorted(
                    (entry.name, entry.is_dir(follow_symlinks=False), entry.is_file(follow_symlinks=False))
                    for entry in entries
                )
        except OSError:
            self.notes["Folders that could not be read"] += 1
            return []

    def _linked_file(self, path: Path) -> Path | None:
        """Links to folders are not followed: they can loop, and what they lead to is walked anyway."""
        with suppress(ToolError, OSError):
            if (target := self.workspace.resolve(path)).is_file():
                return target
        return None

    def ignores(self, path: Path, is_folder: bool) -> bool:
        if (folder := path.parent) not in self._rules_in:
            above = self._inherited_rules(folder)
            self._rules_in[folder] = None if above is None else self._own_rules(folder) + above
        return (rules := self._rules_in[folder]) is None or _ignored(rules, path, is_folder)

    def _inherited_rules(self, start: Path) -> Rules | None:
        """None where `start` is itself ignored: a folder that is named explicitly is searched in full."""
        rules: Rules = ()
        for step in self.workspace.steps(start):
            rules = self._own_rules(step.parent) + rules
            hides_itself = any(file.ignores_everything for _, file in self._own_rules(step))
            if hides_itself or _ignored(rules, step, is_folder=True):
                return None
        return rules

    def _own_rules(self, folder: Path) -> Rules:
        try:
            file = IgnoreFile(decode(self.workspace.read(folder / ".gitignore", self.max_file_bytes)))
        except (ToolError, OSError):
            return ()
        return ((len(folder.parts), file),)


def _ignored(rules: Rules, path: Path, is_folder: bool) -> bool:
    verdicts = (file.verdict(path.parts[depth:], is_folder) for depth, file in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)
