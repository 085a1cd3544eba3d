"""Confines the file tools to the workspace. Every path that a model gives goes through here."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from tuppence.tools.base import NeedsApproval, ToolContext, ToolError
from tuppence.tools.builtin.guarded_files import (
    ServiceCode,
    digest_of,
    holds_a_secret,
    is_named_a_secret,
    is_run_by_programs,
)
from tuppence.tools.output import truncate

MAX_PATH_CHARS = 4096


class Workspace:
    def __init__(self, context: ToolContext) -> None:
        self.root = real(context.workspace)
        self.known = context.known_files
        self._approved = context.approved
        self._service_code = ServiceCode(map(real, context.service_code))
        if not self.root.is_dir():
            raise ToolError(f"The workspace {context.workspace} is not a folder.")
        self._protected = {real(path) for path in context.protected}
        # Identity also catches hard links, and other spellings on a disk that ignores case.
        self._protected_ids = set()
        for path in self._protected:
            with suppress(OSError):
                info = path.stat()
                self._protected_ids.add((info.st_dev, info.st_ino))
        if self.protects(self.root):
            raise ToolError("The workspace is Tuppence's own home, which is protected from tools.")

    def resolve(self, given: str | PurePath) -> Path:
        """The real path, free of symlinks, if a tool may reach it. It need not exist."""
        text = str(given)
        if "\0" in text:
            raise ToolError("A path cannot hold a NUL character.")
        if len(text) > MAX_PATH_CHARS:
            raise ToolError(f"The path is too long: the limit is {MAX_PATH_CHARS:,} characters.")
        path = real(Path.home() / text[2:] if text == "~" or text.startswith("~/") else self.root / text)
        if not path.is_relative_to(self.root):
            raise ToolError(f"{truncate(text, 200)} is outside the workspace. Use a path relative to it.")
        if any(self.protects(step) for step in self.steps(path)):
            raise ToolError(f"{truncate(text, 200)} is protected from tools.")
        return path

    def steps(self, path: Path) -> list[Path]:
        """The paths from just below the root down to `path`."""
        return [path, *path.parents][: len(path.parts) - len(self.root.parts)][::-1]

    def protects(self, path: Path) -> bool:
        if path in self._protected:
            return True
        try:
            info = path.lstat()
        except OSError:
            return False
        return (info.st_dev, info.st_ino) in self._protected_ids

    def is_secret(self, path: Path, data: bytes, given: str = "") -> bool:
        """`given` is the path as typed, which may be a link. Content that the task has seen is no secret."""
        names = self._names(path, given)
        is_secret = any(map(is_named_a_secret, names)) or holds_a_secret(names[0], data)
        return is_secret and bool(data) and self.known.get(str(path)) != digest_of(data)

    def is_auto_run(self, path: Path) -> bool:
        return is_run_by_programs(self.show(path)) or self._service_code.includes(path)

    def require_readable(self, path: Path, data: bytes, given: str) -> None:
        if not self._approved and self.is_secret(path, data, given):
            raise NeedsApproval(f"{self.show(path)} may hold secrets, which the model would then see")

    def require_writable(self, path: Path, given: str) -> None:
        names = self._names(path, given)
        is_git_file = any(".git" in name.lower().split("/") for name in names)
        if not self._approved and (
            is_git_file or self.is_auto_run(path) or any(map(is_run_by_programs, names))
        ):
            raise NeedsApproval(f"a program may later run {self.show(path)} by itself")

    def _names(self, path: Path, given: str) -> list[str]:
        """The real and the typed path, both relative, so that a workspace inside a guarded folder stays usable."""
        typed = Path(os.path.normpath(self.root / given))
        return [self.show(path), *([self.show(typed)] if given and typed.is_relative_to(self.root) else [])]

    def show(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :]) or "."

    @contextmanager
    def folder(self, path: Path, *, create: bool = False) -> Iterator[int]:
        """Open a resolved folder a step at a time, following no link.

        A command that runs beside this call could otherwise swap in a link after `resolve` has looked.
        """
        fd = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in path.parts[len(self.root.parts) :]:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=fd)
                outer, fd = fd, os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=fd)
                os.close(outer)
            yield fd
        finally:
            os.close(fd)

    def read(self, path: Path, max_bytes: int, *, head_only: bool = False) -> bytes:
        """The bytes of a resolved, regular file."""
        self.require_file(path, path.lstat())  # Merely opening a device can have an effect.
        with self.folder(path.parent) as folder:
            fd = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        with os.fdopen(fd, "rb") as file:
            info = os.fstat(fd)
            self.require_file(path, info)
            if info.st_size > max_bytes and not head_only:
                raise ToolError(
                    f"{self.show(path)} is too large: {info.st_size:,} bytes; the limit is {max_bytes:,}."
                )
            return file.read(min(info.st_size, max_bytes))

    def write(self, path: Path, data: bytes) -> None:
        """Replace a resolved file in one step, so that a crash leaves the old content or the new."""
        old = None
        with suppress(FileNotFoundError):
            old = path.lstat()
            self.require_file(path, old)
            # Renaming over a file needs no permission on the file itself.
            if not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
                raise ToolError(f"{self.show(path)} is read-only.")
        draft = f".tuppence-{os.urandom(8).hex()}.tmp"
        with self.folder(path.parent, create=True) as folder:
            fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666, dir_fd=folder)
            try:
                with os.fdopen(fd, "wb") as file:
                    file.write(data)
                    file.flush()
                    if old:
                        with suppress(PermissionError):
                            os.fchown(fd, old.st_uid, old.st_gid)
                        os.fchmod(fd, stat.S_IMODE(old.st_mode))
                    os.fsync(fd)
                os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                os.unlink(draft, dir_fd=folder)
                raise
            os.fsync(folder)

    def require_file(self, path: Path, info: os.stat_result) -> None:
        if stat.S_ISREG(info.st_mode):
            return
        kind = {
            stat.S_IFDIR: "a folder",
            stat.S_IFIFO: "a FIFO",
            stat.S_IFSOCK: "a socket",
            stat.S_IFLNK: "a link that loops",
        }.get(stat.S_IFMT(info.st_mode), "a device")
        raise ToolError(f"{self.show(path)} is {kind}, not a regular file.")


def real(path: Path) -> Path:
    # Unlike Path.resolve, this does not raise on a loop of links.
    return Path(os.path.realpath(path))


@contextmanager
def os_errors(given: str) -> Iterator[None]:
    """Turn the system's refusals into errors for the model."""
    try:
        yield
    except FileNotFoundError:
        raise ToolError(f"{truncate(given, 200)} does not exist.") from None
    except OSError as error:
        raise ToolError(f"{truncate(given, 200)}: {error.strerror}.") from None
