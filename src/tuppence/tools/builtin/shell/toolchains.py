"""The user's own interpreters and compilers, which the sandbox shows read-only. Their settings stay out of it."""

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
"""In the home: where version managers keep what their shims and a project's environment lead to."""
PARTS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
"""Of an installation, beside its `bin`. Not `etc`, nor the files at its top, which is where tokens are kept."""
MORE_PARTS = {"go": ("src", "pkg", "VERSION", "go.env"), "java": ("conf", "jmods", "release")}
RUNTIMES = ("python", "python3", "node", "ruby", "perl", "php", "java", "go", "rustc", "gcc", "clang")
GIT_TIMEOUT_S = 5
NO_IDENTITY = {"name": "Tuppence", "email": "tuppence@localhost"}


def toolchains(path: str, home: Path, hidden: Iterable[Path]) -> list[Path]:
    """What `path` leads to, apart from what lies in a `hidden` folder: the system, and where agents can write."""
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
    """A folder of scripts, such as `~/bin` or a project's, says nothing of what lies beside it."""
    prefix = folder.parent
    runtimes = [name for name in RUNTIMES if os.access(folder / name, os.X_OK)]
    if home.is_relative_to(prefix) or not (runtimes or prefix == home / ".local"):
        return [folder]
    parts = (*PARTS, *(part for name in runtimes for part in MORE_PARTS.get(name, ())))
    return [folder, *(prefix / part for part in parts)]


def _linked_programs(folder: Path) -> Iterator[Path]:
    """Where its links lead, at the first hop and at the last, as pipx's and a virtual environment's do."""
    with suppress(OSError):
        for entry in folder.iterdir():
            if entry.is_symlink() and entry.is_file() and os.access(entry, os.X_OK):
                yield from (Path(os.path.normpath(folder / entry.readlink())), real(entry))


def git_config(env: Mapping[str, str]) -> str:
    """The user's name and address, and nothing else of a file that may hold tokens."""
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
