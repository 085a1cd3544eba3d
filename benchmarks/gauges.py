"""What the benchmarks of the real service share: measures of its processes, and an earlier release to run beside it."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def releases():
    """Folders of programs by name. `--beside FOLDER` adds another checkout, in which `scripts/install` has been run."""
    found = {"Tuppence": Path(sys.executable).parent}
    if "--beside" in sys.argv:
        checkout = Path(sys.argv[sys.argv.index("--beside") + 1]).resolve()
        found[f"Tuppence in {checkout.name}"] = checkout / ".venv" / "bin"
    return found


def total(measure, processes):
    result = 0
    for process in processes:
        with suppress(OSError, psutil.Error):
            result += measure(process)
    return result


def cpu_s(process):
    """By its own clock where there is one, since psutil counts in hundredths of a second."""
    return (
        time.clock_gettime(~process.pid << 3 | 2) if sys.platform == "linux" else sum(process.cpu_times()[:2])
    )


def pss(process):
    return process.memory_full_info().pss


def folder_bytes(folder):
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return total(lambda file: file.lstat().st_blocks * 512, files)
