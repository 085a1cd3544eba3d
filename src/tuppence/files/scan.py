"""Finds the paths whose `lstat` differs from what is known of them. It follows no link, and reads no file."""

import errno
import hashlib
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuppence.files.entries import OPAQUE, Kind, folders_above, open_folder, prefix, split, stamp_of

MAX_ENTRIES = 100_000
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
"""Programs make these again."""
PACKAGES = ("node_modules", "site-packages")

_GIT_STATE = ("HEAD", "config", "packed-refs", "logs/HEAD", "refs/stash", "reftable/tables.list", "hooks")
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


class TooManyFiles(Exception):
    def __str__(self) -> str:
        return f"the workspace has over {MAX_ENTRIES:,} files"


class Found(NamedTuple):
    signature: str
    """Differs whenever the path has changed."""
    kind: Kind
    info: os.stat_result
    digest: str = ""


class Scan:
    def __init__(self, root: str, protected: Iterable[str], known: Mapping[str, str]) -> None:
        """`known` has the signatures of all that is about to be looked at."""
        self._root, self._known = root, known
        self._protected = identities(protected)
        self._seen: dict[str, Kind | None] = {}
        self._walked: set[str] = set()
        self._closed: set[str] = set()
        """Paths below which nothing may be looked at, even by name."""
        self._passed: set[str] = set()
        """Folders that a walk did not enter. What is known below them stays as it is."""
        self._found: dict[str, Found | None] = {}

    def differences(self, paths: Iterable[str], deep: bool) -> dict[str, Found | None]:
        """At these paths, at the folders above them and, if `deep`, below them. None is for what has gone."""
        for path in paths:
            for step in (*folders_above(path, self._root), path):
                if step not in self._seen or (deep and step == path and step not in self._walked):
                    self._look_up(step, descend=deep and step == path)
                if step in self._closed:
                    break
        unseen = self._closed | self._passed
        for path in self._known.keys() - self._seen.keys():
            if unseen.isdisjoint(folders_above(path, self._root)):
                self._found[path] = None
        return self._found

    def kind_of(self, path: str) -> Kind | None:
        return self._seen.get(path)

    def _look_up(self, path: str, descend: bool) -> None:
        parent, name = split(path)
        try:
            if path == self._root:
                pending = [(path, os.lstat(path))]
            else:
                with open_folder(parent, self._root) as fd:
                    pending = self._note(path, name, os.lstat(name, dir_fd=fd), fd)
        except OSError as error:
            if error.errno not in _GONE:
                self._seen[path] = "skipped"
                self._closed.add(path)
            elif path in self._known:
                self._found[path] = None
            return
        while pending:
            folder, info = pending.pop()
            pending += self._folder(folder, info, descend)
            if descend and self._seen.get(folder) in OPAQUE:
                self._passed.add(folder)
            if descend and len(self._seen) > MAX_ENTRIES:
                raise TooManyFiles

    def _note(self, path: str, name: str, info: os.stat_result, fd: int) -> list[tuple[str, os.stat_result]]:
        """Gives back a folder, which has to be opened before its kind is known."""
        mode = info.st_mode
        if (info.st_dev, info.st_ino) in self._protected:
            self._closed.add(path)
            self._add(path, "skipped", info)
        elif name.lower() == ".git":
            self._closed.add(path)
            self._add(path, "git", info, _git_state(path))
        elif stat.S_ISREG(mode):
            self._seen[path] = "file"
            signature = f"{mode} {info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"
            if signature != self._known.get(path):
                self._found[path] = Found(signature, "file", info)
        elif stat.S_ISDIR(mode):
            return [(path, info)]
        elif stat.S_ISLNK(mode):
            self._add(path, "link", info, os.readlink(name, dir_fd=fd))
        else:
            self._add(path, "skipped", info)
        return []

    def _folder(self, path: str, info: os.stat_result, descend: bool) -> list[tuple[str, os.stat_result]]:
        below: list[tuple[str, os.stat_result]] = []
        fd = None
        try:
            fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            if identity(os.fstat(fd)) != identity(info):  # A folder above it has just become a link.
                return []
            if path != self._root and self._classify(path, info, fd) != "folder":
                return []
            if descend and path not in self._walked:
                self._walked.add(path)
                start = prefix(path)
                for name in os.listdir(fd):  # noqa: PTH208
                    try:  # noqa: SIM105
                        below += self._note(start + name, name, os.lstat(name, dir_fd=fd), fd)
                    except FileNotFoundError:
                        pass
        except OSError as error:
            if path == self._root:
                raise
            if error.errno != errno.ENOENT:
                self._add(path, "unwatched", info, "unreadable")
        finally:
            if fd is not None:
                os.close(fd)
        return below

    def _classify(self, path: str, info: os.stat_result, fd: int) -> Kind | None:
        name = split(path)[1]
        if name in PACKAGES:
            with os.scandir(fd) as entries:
                packages = sorted((e.name, e.inode()) for e in entries if not e.name.startswith((".", "__")))
            self._add(path, "unwatched", info, _fingerprint(packages))
        elif name in CACHES:
            self._add(path, "cache", info)
        elif _has(fd, "CACHEDIR.TAG") and not _has(fd, "pyvenv.cfg"):
            self._add(path, "skipped", info)
        else:
            self._add(path, "folder", info)
        return self._seen[path]

    def _add(self, path: str, kind: Kind, info: os.stat_result, digest: str = "") -> None:
        self._seen[path] = kind
        if (signature := f"{kind} {info.st_mode} {digest!a}") != self._known.get(path):
            self._found[path] = Found(signature, kind, info, digest)
        else:
            self._found.pop(path, None)


def identity(info: os.stat_result) -> tuple[int, int]:
    return info.st_dev, info.st_ino


def identities(paths: Iterable[str]) -> set[tuple[int, int]]:
    """Of what these paths lead to, where they lead anywhere."""
    found = set()
    for path in paths:
        with suppress(OSError):
            found.add(identity(Path(path).stat()))
    return found


def _has(folder: int, name: str) -> bool:
    return os.access(name, os.F_OK, dir_fd=folder)


def _git_state(folder: str) -> str:
    """Changes with a commit, a checkout or a stash, and not with `git status`. Git itself is never run."""
    stamps = []
    for name in _GIT_STATE:
        with suppress(OSError):
            stamps.append((name, stamp_of(Path(folder, name).lstat())))
    return _fingerprint(stamps)


def _fingerprint(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
