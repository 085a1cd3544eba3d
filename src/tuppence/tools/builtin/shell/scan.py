"""Finds a workspace's guarded files before a sandboxed command, and those that the command created."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tuppence.tools.base import ToolError
from tuppence.tools.builtin.guarded_files import HEAD_BYTES, is_named_a_secret, may_hold_a_secret
from tuppence.tools.builtin.shell.covers import MAX_SECRET_BYTES, is_a_cover, values_in
from tuppence.tools.builtin.workspace import Workspace, real

MAX_ENTRIES = 1_000_000
MAX_GUARDED = 1000
"""Each is a mount, and bubblewrap takes only so many."""
HELD_SUFFIX = ".held"

_LIBRARIES = ("node_modules", "site-packages", "__pycache__")
_GIT_DATA = ("objects", "refs", "logs", "lfs")
_GIT_FOLDERS = (".git", ".vscode")
"""Guarded only as a file or a link, which would lead git or the editor somewhere else."""
_HOOKS_PATH = re.compile(r"(?im)^\s*hookspath\s*=\s*(\S.*?)\s*$")
_PLAIN_GIT_LINE = re.compile(
    r"""(?ix)\s*(?:[#;].*|\[(?:core|user|init|extensions|(?:branch|remote)\ "[^"]*")\]
    |(?:repositoryformatversion|filemode|bare|logallrefupdates|symlinks|ignorecase|precomposeunicode|autocrlf
    |objectformat|name|email|defaultbranch|remote|merge|fetch|url)\s*=\s*(?!.*(?:::|\\$)).*|)\s*"""
)


class WorkspaceScan:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.secrets: list[Path] = []
        """Files to hide from the command."""
        self.read_only: list[Path] = []
        """Paths to mount read-only."""
        self.values: set[str] = set()
        """Strings to mask in the output."""
        self.copied_covers: list[str] = []
        self._guarded: set[Path] = set()
        for path, is_guarded in self._walk():
            self._classify(path, is_guarded)
        if len(self.secrets) + len(self.read_only) > MAX_GUARDED:
            raise ToolError(
                f"The workspace has over {MAX_GUARDED:,} guarded files, too many for the sandbox."
            )

    @property
    def pinned(self) -> list[Path]:
        """The files that would lose their guard if a folder above them were renamed."""
        show = self._workspace.show
        by_folder = (p for p in self.secrets if is_named_a_secret(show(p)) and not is_named_a_secret(p.name))
        return [*self.read_only, *by_folder]

    def set_aside_new(self) -> list[str]:
        """Renames new files that a program would run. A mount cannot protect a path that does not exist yet."""
        made, covered = [], {*self.secrets}
        for path, is_guarded in self._walk():
            if is_guarded and not self._was_there(path):
                made.append(path)
            if path not in covered and is_named_a_secret(shown := self._workspace.show(path)):
                with suppress(OSError, ToolError):
                    data = self._workspace.read(path, MAX_SECRET_BYTES)
                    if self._workspace.is_secret(path, data):
                        self.values |= values_in(data)
                    if is_a_cover(data):
                        self.copied_covers.append(shown)
        moved = []
        for path in filter(_could_run, made):
            aside = path.with_name(path.name + HELD_SUFFIX)
            while os.path.lexists(aside):
                aside = aside.with_name(aside.name + HELD_SUFFIX)
            path.parent.chmod(path.parent.stat().st_mode | 0o300)
            path.rename(aside)
            moved.append(self._workspace.show(path))
        return moved

    def _was_there(self, path: Path) -> bool:
        return path in self._guarded and (not path.is_symlink() or real(path) in self._guarded)

    def _classify(self, path: Path, is_guarded: bool) -> None:
        workspace, shown = self._workspace, self._workspace.show(path)
        if is_guarded:
            self._make_read_only(path)
        is_named = is_named_a_secret(shown)
        if not (is_named or may_hold_a_secret(shown)):
            return
        with suppress(OSError, ToolError):
            target = workspace.resolve(path) if path.is_symlink() else path
            data = workspace.read(target, MAX_SECRET_BYTES if is_named else HEAD_BYTES, head_only=True)
            is_git_config = shown.endswith(".git/config")
            if is_git_config and (hooks := _HOOKS_PATH.search(data.decode(errors="replace"))):
                self._make_read_only(path.parent.parent / hooks[1])
            if workspace.is_secret(target, data, shown):
                self.values |= values_in(data)
                self.secrets += [] if is_git_config else [target]

    def _make_read_only(self, path: Path) -> None:
        target = real(path)
        self._guarded |= {path, target}
        if (
            self._workspace.root in target.parents
            and target.exists()
            and not {*self.read_only} & {*target.parents}
        ):
            self.read_only.append(target)

    def _walk(self) -> Iterator[tuple[Path, bool]]:
        """Each file, link and guarded folder, outermost first, and whether a program would run it."""
        workspace, pending, seen = self._workspace, [self._workspace.root], 0
        while pending:
            folder = pending.pop()
            if not os.access(folder, os.R_OK | os.X_OK):
                with suppress(OSError):  # Or a command could hide new files in an unreadable folder.
                    folder.chmod(folder.stat().st_mode | 0o500)
            entries = []
            with suppress(OSError):
                entries = [*os.scandir(folder)]
            if (seen := seen + len(entries)) > MAX_ENTRIES:
                raise ToolError(
                    f"The workspace has over {MAX_ENTRIES:,} files, too many to search for secrets."
                )
            for entry in entries:
                path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
                if is_folder and (
                    entry.name in _LIBRARIES or (entry.name in _GIT_DATA and ".git" in folder.parts)
                ):
                    continue
                if is_folder and workspace.protects(path):
                    continue
                is_guarded = workspace.is_auto_run(path) and not (is_folder and entry.name in _GIT_FOLDERS)
                if is_guarded or not is_folder:
                    yield path, is_guarded
                if is_folder:
                    pending.append(path)


def _could_run(path: Path) -> bool:
    """False for the sample hooks and the plain config that `git init` and `git clone` make."""
    if path.is_symlink():
        return True
    if path.is_dir() or path.name.endswith((".sample", HELD_SUFFIX)):
        return False
    if path.parts[-2:] == (".git", "config") and path.is_file() and path.stat().st_size <= HEAD_BYTES:
        return not all(map(_PLAIN_GIT_LINE.fullmatch, path.read_text(errors="replace").split("\n")))
    return True
