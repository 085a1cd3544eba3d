"""Imports the operator's tools and checks files."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tuppence.core.errors import ConfigError
from tuppence.core.messages import Json
from tuppence.tools.base import ToolLoadError
from tuppence.tools.python.description import CheckDescription, Contents, Sources, Target
from tuppence.tools.python.functions import load_functions
from tuppence.tools.python.modules import Importer
from tuppence.tools.threads import Threads


class Entry(NamedTuple):
    start: Callable[[Json], str | Awaitable[str]]
    is_async: bool
    threads: Threads


Entries = dict[tuple[str, str], Entry]
"""By kind and name."""


def load(tools: Sequence[Path], checks: Sequence[Path], sources: Sources) -> tuple[Contents, Entries]:
    """Raises ToolLoadError for a tools file, and ConfigError for a checks file."""
    importer, entries = Importer(sources), Entries()

    def add(target: Target, start: Callable[[Json], str | Awaitable[str]]) -> None:
        entries[target.kind, target.name] = Entry(start, target.is_async, Threads(target.name))

    contents = Contents([], [], sources)
    for function in load_functions(tools, importer):
        contents.tools.append(described := function.description)
        add(described.target, function.start)
        if described.health:
            add(described.health, function.start_health_check)
    if checks:
        # Here, since it loads the types of all checks, which most workers never need.
        from tuppence.checks.functions import load_check_functions

        for file, check in load_check_functions(checks, importer):
            target = Target("check", check.options.name, file)
            contents.checks.append(CheckDescription(target, check.options.timeout_s, check.options.evidence))
            add(target, check.start)
    return contents, entries


LOAD_ERRORS = (ToolLoadError, ConfigError)
