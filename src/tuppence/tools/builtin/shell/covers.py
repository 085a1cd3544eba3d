"""Hides secrets from sandboxed commands: mounts a placeholder file (a cover) over each, and masks output."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tuppence.core.text import MIN_SECRET_CHARS
from tuppence.tools.base import ToolError
from tuppence.tools.builtin.guarded_files import LIVE_TOKEN, is_named_a_secret

COVER = b"# Tuppence hides this file from commands, since it may hold secrets."
MAX_SECRET_BYTES = 1_000_000
HIDDEN = "[secret hidden]"
GIT_CONFIG = """[core]
excludesFile = ~/.gitignore
attributesFile = ~/.gitattributes
checkStat = minimal
trustctime = false
[filter "covered"]
clean = "if test -w %f; then cat; else git cat-file blob :%f; fi"
"""
"""With `git_rules`, and covers that copy the secret's size and time, git neither adds a cover nor sees a change."""

_SETTING = re.compile(r"""(?m)^\s*(?:export\s+)?["']?([\w.:/@-]+)["']?\s*[=:]\s*["']?([^\s"']+)""")
_SECRET_NAME = re.compile(r"(?i)key|token|secret|pass|pwd|auth|credential|dsn|webhook")
_RANDOM = re.compile(r"(?=[^.]*\d)[\w+/=-]{20,}")
_PASSWORD = re.compile(r"://(?:[^\s/@:]*:([^\s/@]+)|([\w-]{20,}))@")
_KEY_LINE = re.compile(r"(?m)^[A-Za-z0-9+/=]{40,}")
_KEY_BLOCK = re.compile(r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----\n)(?:[ +-]?[A-Za-z0-9+/=]{20,}\n)+")
_DIFF = re.compile(r"(?m)^(?=diff --(?:git|cc) |commit [0-9a-f]{7})")
_IN_A_REVISION = re.compile(r"""\bgit\b[^;&|\n]{0,200}?\b(?:show|cat-file|diff)\b([^;&|\n]*)""")


@contextmanager
def covers_for(secrets: Sequence[Path]) -> Iterator[dict[Path, Path]]:
    with TemporaryDirectory(prefix="tuppence-") as folder:
        covers = {secret: Path(folder, str(number)) for number, secret in enumerate(secrets)}
        for secret, cover in covers.items():
            cover.touch()
            with suppress(FileNotFoundError):
                info = secret.stat()
                size = max(0, min(info.st_size, MAX_SECRET_BYTES) - 1)
                cover.write_bytes(COVER[:size].ljust(size) + b"\n")
                cover.chmod(0o600 | info.st_mode & 0o111)
                os.utime(cover, ns=(info.st_atime_ns, info.st_mtime_ns))
        yield covers


def is_a_cover(data: bytes) -> bool:
    return len(data) > MIN_SECRET_CHARS and COVER.startswith(data.rstrip() or b"?")


def git_rules(secrets: Sequence[Path]) -> tuple[str, str]:
    """The contents of git's ignore and attributes files."""
    # By name alone, since each repository in the workspace reads them from its own top.
    names = sorted({re.sub(r"[^\w.-]", "?", path.name) for path in secrets})
    return "\n".join(names), "\n".join(f"{name} filter=covered" for name in names)


def refuse_committed_secrets(command: str) -> None:
    """Refuses to read a secret file from git history: its old values are unknown, so they cannot be masked."""
    for word in (word for words in _IN_A_REVISION.findall(command) for word in words.split()):
        if is_named_a_secret(name := word.strip("'\"").partition(":")[2]):
            raise ToolError(f"Not run: {name} may hold secrets, which commands cannot see.")


def values_in(data: bytes) -> set[str]:
    """The secret values in a file. Settings such as `HOST=localhost` are left out: masking them spoils output."""
    text = data.decode(errors="replace")
    values = {v for name, v in _SETTING.findall(text) if _SECRET_NAME.search(name) or _RANDOM.fullmatch(v)}
    values |= {*map("".join, _PASSWORD.findall(text)), *_KEY_LINE.findall(text)}
    values |= {token.decode() for token in LIVE_TOKEN.findall(data)}
    return {value for value in values if len(value) >= MIN_SECRET_CHARS}


def mask(output: str, values: Collection[str]) -> str:
    """Hides secrets in a command's output, since git can still print those that were committed."""
    output = _KEY_BLOCK.sub(rf"\1{HIDDEN}\n", "".join(map(_without_secret_hunks, _DIFF.split(output))))
    for value in sorted(values, key=len, reverse=True):
        output = output.replace(value, HIDDEN)
    return output


def _without_secret_hunks(section: str) -> str:
    title = section.partition("\n")[0]
    names = (word.strip('"') for word in title.split()[2:]) if title.startswith("diff --") else ()
    head, mark, _ = section.partition("\n@@")
    return f"{head}\n{HIDDEN}\n" if mark and any(map(is_named_a_secret, names)) else section
