"""What is known of one path at one moment, and helpers for paths, which are absolute strings here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["file", "link", "folder", "git", "unwatched", "cache", "skipped"]
"""The last four are not looked into. A change to `git` or `unwatched` is reported, and a new `cache` is undone."""
OPAQUE: tuple[Kind, ...] = ("git", "unwatched", "cache", "skipped")

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Entry(NamedTuple):
    kind: Kind
    mode: int = 0
    digest: str = ""
    """Of a file's bytes, unless it was too large to read. A link's target. A fingerprint of an opaque folder."""
    size: int = 0
    stamp: str = ""
    """Identifies a file that has no digest, even after it is renamed."""
    secret: bool = False
    uid: int = -1
    gid: int = -1


def stamp_of(info: os.stat_result) -> str:
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns}"


def same_content(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    by_stamp = one.kind == "file" and not (one.digest and other.digest)
    return one.kind == other.kind and (one.stamp == other.stamp if by_stamp else one.digest == other.digest)


def same(one: Entry | None, other: Entry | None) -> bool:
    return same_content(one, other) and (one and one.mode) == (other and other.mode)


def prefix(folder: str) -> str:
    return folder.removesuffix("/") + "/"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(prefix(folder))


def relative(path: str, root: str) -> str:
    return path[len(prefix(root)) :]


def split(path: str) -> tuple[str, str]:
    parent, _, name = path.rpartition("/")
    return parent or "/", name


def folders_above(path: str, root: str) -> list[str]:
    """Those between the root and a path within it, outermost first."""
    start = len(prefix(root))
    return [path[:index] for index in range(start, len(path)) if path[index] == "/"]


@contextmanager
def open_folder(folder: str, root: str, *, create: bool = False) -> Iterator[int]:
    """Open a folder a step at a time from the root, so that no link can lead out of it."""
    fd = os.open(root, _FOLDER)
    try:
        for name in filter(None, relative(folder, root).split("/")):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=fd)
            outer, fd = fd, os.open(name, _FOLDER, dir_fd=fd)
            os.close(outer)
        yield fd
    finally:
        os.close(fd)
