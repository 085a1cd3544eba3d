"""Finds the user's interpreters and compilers, which the sandbox mounts read-only without their settings."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from tuppence.tools.builtin.workspace import real

VARIABLES = (
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "JAVA_HOME",
    "GOROOT",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RUSTUP_HOME",
)
MANAGED = (
    *(".local/share/uv/python", ".local/share/mise/installs", ".local/share/mise/shims", ".nvm/versions"),
    *(
        f".{name}/{part}"
        for name in ("pyenv", "rbenv")
        for part in ("versions", "shims", "libexec", "version")
    ),
    *(".asdf/installs", ".asdf/shims", ".asdf/plugins", ".tool-versions", ".volta/tools"),
    *(".rustup", ".cargo/registry", ".sdkman/candidates", "go/pkg/mod"),
)
"""The folders, relative to the home, where version managers keep their installations and shims."""
PARTS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
"""What is mounted beside an installation's `bin`. Not `etc` or its top-level files, which may hold tokens."""
MORE_PARTS = {"go": ("src", "pkg", "VERSION", "go.env"), "java": ("conf", "jmods", "release")}
RUNTIMES = ("python", "python3", "node", "ruby", "perl", "php", "java", "go", "rustc", "gcc", "clang")
GIT_TIMEOUT_S = 5
NO_IDENTITY = {"name": "Tuppence", "email": "tuppence@localhost"}


def toolchains(path: str, home: Path, hidden: Iterable[Path]) -> list[Path]:
    """The installations on `path`, except those in a `hidden` folder: the system, and where agents can write."""
    hidden = tuple(hidden)

    def is_new(place: Path) -> bool:
        return not any(place.is_relative_to(folder) for folder in hidden)

    found = [home / name for name in MANAGED]
    folders = [Path(entry) for entry in path.split(os.pathsep) if Path(entry).is_absolute()]
    folders.append(Path(sys.base_prefix) / "bin")
    seen: set[Path] = set()
    while folders:
        folder = folders.pop()
        if (
            folder in seen
            or folder.name not in ("bin", "shims")
            or not (is_new(folder) and is_new(real(folder)))
        ):
            continue
        seen.add(folder)
        found += _installation(folder, home)
        folders.append(real(folder))
        for target in filter(is_new, _linked_programs(folder)):
            found.append(target)
            folders.append(target.parent)
    kept = {place for place in found if is_new(real(place)) and os.access(place, os.R_OK)}
    return sorted(place for place in kept if not kept.intersection(place.parents))


def _installation(folder: Path, home: Path) -> list[Path]:
    """A `bin` folder with its libraries. A folder of mere scripts, such as `~/bin`, is returned alone."""
    prefix = folder.parent
    runtimes = [name for name in RUNTIMES if os.access(folder / name, os.X_OK)]
    if home.is_relative_to(prefix) or not (runtimes or prefix == home / ".local"):
        return [folder]
    parts = (*PARTS, *(part for name in runtimes for part in MORE_PARTS.get(name, ())))
    return [folder, *(prefix / part for part in parts)]


def _linked_programs(folder: Path) -> Iterator[Path]:
    """The first and final targets of a folder's links, such as pipx's and a virtual environment's."""
    with suppress(OSError):
        for entry in folder.iterdir():
            if entry.is_symlink() and entry.is_file() and os.access(entry, os.X_OK):
                yield from (Path(os.path.normpath(folder / entry.readlink())), real(entry))


def git_config(env: Mapping[str, str]) -> str:
    """A git config with only the user's name and email, since their own file may hold tokens."""
    identity = dict(NO_IDENTITY)
    with suppress(OSError, subprocess.TimeoutExpired):
        listed = subprocess.run(
            ["git", "config", "--global", "--includes", "--null", "--get-regexp", r"^user\.(name|email)$"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd="/",
            env={**env, "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", "")},
            timeout=GIT_TIMEOUT_S,
        )
        for entry in filter(None, listed.stdout.decode(errors="replace").split("\0")):
            key, _, value = entry.partition("\n")
            identity[key.removeprefix("user.")] = " ".join(value.split())
    escaped = {key: value.replace("\\", "\\\\").replace('"', '\\"') for key, value in identity.items()}
    return "[user]\n" + "".join(f'{key} = "{value}"\n' for key, value in escaped.items())
