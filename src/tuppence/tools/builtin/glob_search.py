"""Glob's search, and the matching of file names that Grep shares."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath

from wcmatch import glob as wcglob

from tuppence.core.messages import Json
from tuppence.tools.base import ToolError
from tuppence.tools.builtin.walk import Walk

_FLAGS = wcglob.GLOBSTAR | wcglob.BRACE | wcglob.DOTGLOB | wcglob.NEGATE | wcglob.NEGATEALL


def glob(walk: Walk, arguments: Json) -> Iterator[str]:
    workspace = walk.workspace
    base = workspace.resolve(arguments.get("path") or ".")
    base.stat()  # A missing path is the model's mistake, not an empty result.
    if not base.is_dir():
        raise ToolError(f"path must be a folder, and {workspace.show(base)} is not.")
    # The part before the first wildcard is a path like any other, and is checked like one. The workspace's
    # own path is never read as a pattern, whatever characters it holds.
    pattern = PurePosixPath(arguments["pattern"])
    if pattern.is_relative_to(workspace.root):
        base, pattern = workspace.root, pattern.relative_to(workspace.root)
    parts = pattern.parts
    fixed = next((i for i, part in enumerate(parts) if wcglob.is_magic(part, flags=_FLAGS)), len(parts))
    prefix = PurePosixPath(*parts[:fixed])
    start = workspace.resolve(prefix if base == workspace.root else base / prefix)
    if start.is_file() and fixed == len(parts):
        yield workspace.show(start)
    if not start.is_dir():
        return
    wild = "/".join(parts[fixed:]) or "**"
    if ".." in parts[fixed:]:
        raise ToolError("A pattern cannot have .. after a wildcard.")
    matches = matcher([wild])
    for path, _ in walk.files(start, math.inf if "**" in wild else wild.count("/") + 1):
        if matches("/".join(path.parts[len(start.parts) :])):
            yield workspace.show(path)


def matcher(patterns: Sequence[str], *, at_any_depth: bool = False) -> Callable[[str], bool]:
    """With `at_any_depth`, a pattern without a slash is matched against the file's name alone."""
    try:
        return wcglob.compile(patterns, flags=_FLAGS | (wcglob.MATCHBASE if at_any_depth else 0)).match
    except Exception as error:  # wcmatch does not export its exceptions.
        raise ToolError(f"The glob is invalid or expands to too many patterns ({error}).") from None
