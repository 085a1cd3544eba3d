"""What vLLM needs of a machine, checked before anything is downloaded.

scripts/install runs this before it has installed any library, so it may import none.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tuppence.config.gpu.cards import query_cards

MIN_DRIVER = (580,)
"""vLLM's wheel and its PyTorch are built for CUDA 13."""
MIN_CAPABILITY = (7, 5)
MIN_GLIBC = (2, 31)
COMPILE_TIMEOUT_S = 60
_INSTEAD = "use a server such as Ollama or llama.cpp instead (docs/local.md)"


@dataclass(frozen=True, slots=True)
class Unmet:
    check: str
    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem}; {self.fix}"


def unmet_requirements() -> list[Unmet]:
    """A machine without a card, such as a cluster's head, needs only to be able to install it."""
    if platform.system() != "Linux":
        return [Unmet("system", "vLLM needs Linux and an NVIDIA card", _INSTEAD)]
    unmet = []
    if _is_below(glibc := platform.libc_ver()[1], MIN_GLIBC):
        problem = f"vLLM needs glibc {_dotted(MIN_GLIBC)}, and this system has {glibc}"
        unmet.append(Unmet("system", problem, f"upgrade it, or {_INSTEAD}"))
    if drivers := query_cards("driver_version"):
        unmet += [*_cards(drivers[0]), *_compiler()]
    return unmet


def _cards(driver: str) -> Iterator[Unmet]:
    if _is_below(driver, MIN_DRIVER):
        problem = f"vLLM needs NVIDIA's driver {_dotted(MIN_DRIVER)} or newer, and this is {driver}"
        yield Unmet("driver", problem, "upgrade it and restart the machine")
    # Asked apart, since a very old driver does not know this field.
    cards = [row.rpartition(",") for row in query_cards("name,compute_cap")]
    old = [f"{name} has {found.strip()}" for name, _, found in cards if _is_below(found, MIN_CAPABILITY)]
    if old:
        problem = f"vLLM needs compute capability {_dotted(MIN_CAPABILITY)}, and {', '.join(old)}"
        others = "name only the other cards in CUDA_VISIBLE_DEVICES"
        yield Unmet("card", problem, others if len(old) < len(cards) else _INSTEAD)


def _compiler() -> Iterator[Unmet]:
    """At each first start, vLLM's Triton builds a Python extension. This builds one in the same way."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    install = "install one, as with `apt install build-essential`, or name it in CC"
    if not compiler:
        yield Unmet("compiler", "vLLM needs a C compiler, and there is no gcc or clang", install)
    elif error := _build_error(compiler, "stdlib.h"):
        yield Unmet("compiler", f"vLLM needs a C compiler, and {compiler} fails: {error}", install)
    elif _build_error(compiler, "Python.h"):
        version = _dotted(sys.version_info[:2])
        fix = f"install them, as with `apt install python{version}-dev`"
        yield Unmet("headers", f"vLLM needs the C headers of Python {version}, which are missing", fix)


def _build_error(compiler: str, header: str) -> str | None:
    include = sysconfig.get_paths("posix_prefix")["include"]
    with TemporaryDirectory() as folder:
        Path(folder, "check.c").write_text(f"#include <{header}>\n")
        command = [compiler, "check.c", "-shared", "-fPIC", "-o", "check.so", f"-I{include}"]
        try:
            built = subprocess.run(
                command, cwd=folder, capture_output=True, errors="replace", timeout=COMPILE_TIMEOUT_S
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
    return (built.stderr.strip().partition("\n")[0] or "it gave no reason") if built.returncode else None


def _is_below(version: str, least: tuple[int, ...]) -> bool:
    """A version that cannot be read is given the benefit of the doubt."""
    found = re.fullmatch(r"\d+(?:\.\d+)+", version.strip())
    return found is not None and tuple(map(int, found[0].split("."))) < least


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def main() -> int:
    unmet = unmet_requirements()
    if not unmet and not query_cards("name"):
        if shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ:
            fix = "run it to see why; after an upgrade of the driver, restart the machine"
            unmet = [Unmet("driver", "nvidia-smi shows no card", fix)]
        else:
            print(
                "No NVIDIA card or driver is seen here, so this suits only a cluster's head.", file=sys.stderr
            )
    for each in unmet:
        print(f"{each}.", file=sys.stderr)
    return 1 if unmet else 0


if __name__ == "__main__":
    sys.exit(main())
