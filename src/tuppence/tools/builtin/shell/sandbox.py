"""The bubblewrap sandbox that Bash runs in."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from tuppence.tools.builtin.shell.toolchains import toolchains
from tuppence.tools.builtin.workspace import real

# Only these are mounted. A read-only view of everything would still let a command connect to the sockets
# in /run and /var, such as Docker's.
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")
SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"),
    *("/etc/letsencrypt", "/etc/wireguard", "/etc/NetworkManager/system-connections"),
)
"""A service that runs as root could read these."""
SCRATCH = "/tmp"
"""Also the sandbox's HOME, so toolchain folders from the user's home are mounted under it too."""
PROBE_TIMEOUT_S = 10


@cache
def sandbox_problem() -> str | None:
    """None where bubblewrap works; otherwise why it does not, and the fix."""
    if sys.platform != "linux":
        return "Bash has no sandbox: bubblewrap needs Linux. Run Tuppence in a Linux VM to get one."
    if shutil.which("bwrap") is None:
        return "Bash has no sandbox: bubblewrap is not installed. Install it (`apt install bubblewrap`)."
    with tempfile.TemporaryDirectory() as folder:
        command = sandboxed(["/bin/sh", "-c", ":"], real(Path(folder)), (), network=False)
        try:
            probe = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=PROBE_TIMEOUT_S
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = error.strerror if isinstance(error, OSError) else "it hung"
        else:
            if probe.returncode == 0:
                return None
            cause = " ".join(probe.stderr.decode(errors="replace").split()) or f"exit code {probe.returncode}"
    return (
        f"Bash has no sandbox: bubblewrap cannot start ({cause}). Allow it to create user namespaces; "
        "AppArmor or a container's security profile may be forbidding that."
    )


def sandboxed(
    argv: Sequence[str],
    workspace: Path,
    protected: Iterable[Path],
    readable: Sequence[Path] = (),
    *,
    network: bool,
    search_path: str = "",
    covers: Mapping[Path, Path] | None = None,
    pinned: Iterable[Path] = (),
) -> list[str]:
    """The command line that runs `argv` in the sandbox, with the toolchains on `search_path`.

    `workspace` and `readable` are real paths. `covers` are paths in the workspace, each with what is shown there,
    read-only. No folder above one that is `pinned` can be renamed.
    """
    protected = {real(each) for each in (*protected, *map(Path, SYSTEM_SECRETS))} - set(readable)
    mounts: dict[Path, list[str | Path]] = {
        Path("/proc"): ["--proc"],
        Path("/dev"): ["--dev"],
        Path(SCRATCH): ["--tmpfs"],
    }
    shown = [workspace, *readable]
    mounts |= {place: ["--ro-bind-try", place] for place in readable}
    for place in map(Path, SYSTEM):
        if place.is_symlink():
            mounts[place] = ["--symlink", place.readlink()]
            place = real(place)
        if place.exists():
            mounts[place] = ["--ro-bind", place]
            shown.append(place)
    home = Path.home()
    # What is shown already needs no mount, unless the home lies in it, and is about to be covered.
    in_view = [each for each in (workspace, *map(Path, SYSTEM)) if each not in real(home).parents]
    for place in toolchains(search_path, home, (*in_view, *protected)):
        mounts[place] = ["--ro-bind", place]
        shown.append(place)
        in_scratch_home = SCRATCH / place.relative_to(home) if place.is_relative_to(home) else None
        # A protected path is covered only where it really lies.
        if (
            in_scratch_home
            and not workspace.is_relative_to(in_scratch_home)
            and not any(p.is_relative_to(real(place)) for p in protected)
        ):
            mounts.setdefault(in_scratch_home, ["--ro-bind", place])
    if network:
        resolver = real(Path("/etc/resolv.conf"))  # Often a link into /run.
        mounts[resolver] = ["--ro-bind-try", resolver]
    mounts[workspace] = ["--bind", workspace]

    for path, cover in (covers or {}).items():
        mounts[path] = ["--ro-bind", cover]
    for path in pinned:
        _pin(path, workspace, mounts)

    # A home of `/` or `/usr/sbin`, as service accounts have, holds the system and nothing private.
    homes = {home for home in _homes() if home not in mounts and home.parent != home and home.name != "sbin"}
    read_only = [] if workspace == Path("/") else [Path("/")]
    covered: list[Path] = []
    for path in sorted(homes | protected):
        if not os.path.exists(path) or not _visible(path, shown, covered):  # noqa: PTH110
            continue
        covered.append(path)
        if path.is_dir():
            mounts[path] = ["--tmpfs"]
            read_only.append(path)
        else:
            mounts[path] = ["--ro-bind", os.devnull]
        _pin(path, workspace, mounts)

    command: list[str | Path] = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent"]
    command += ["--cap-drop", "ALL", *(["--share-net"] if network else [])]
    for path in sorted(mounts):  # Parents first, so that the more specific mount wins.
        command += [*mounts[path], path]
    for path in read_only:
        command += ["--remount-ro", path]
    return [*map(str, command), "--chdir", str(workspace), "--", *argv]


def _pin(path: Path, workspace: Path, mounts: dict[Path, list[str | Path]]) -> None:
    """Makes each folder above `path` a mount point, so that a command cannot rename it to escape a cover."""
    in_read_only = False
    for parent in reversed(path.parents):
        if parent.is_relative_to(workspace):
            # Within a folder that is read-only, a second mount would make a part of it writable again.
            in_read_only |= parent != workspace and parent in mounts and mounts[parent][0] != "--bind"
            if not in_read_only:
                mounts.setdefault(parent, ["--bind", parent])


def _visible(path: Path, shown: Sequence[Path], covered: Sequence[Path]) -> bool:
    nearest = next((step for step in (path, *path.parents) if step in shown or step in covered), None)
    return nearest is not None and nearest not in covered


def _homes() -> set[Path]:
    homes = {os.environ.get("HOME", "")}
    with suppress(KeyError):  # A container's user may have no entry.
        homes.add(pwd.getpwuid(os.getuid()).pw_dir)
    return {real(Path(home)) for home in homes if home}
