"""What recording a call's changes costs, in a repository of 20,000 files of 4 kB and in an empty folder.

Usage: benchmarks/changes.py

Each figure is the work before and after one call, which changes one file. A bare walk with `lstat` is beside it.
"""

import os
import random
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from tuppence.config.home import Home
from tuppence.files.calls import OpenCall
from tuppence.files.recorder import Recorder
from tuppence.files.store import open_store
from tuppence.files.task_files import TaskFiles
from tuppence.tools.base import ToolContext
from tuppence.tools.builtin.shell.scan import WorkspaceScan
from tuppence.tools.builtin.workspace import Workspace

FILES, PER_FOLDER, ROUNDS = 20_000, 20, 5


def report(name, work, rounds=ROUNDS):
    times = []
    for _ in range(rounds):
        wall, processor = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    wall, processor = map(statistics.median, zip(*times, strict=True))
    print(f"| {name} | {wall * 1000:,.1f} ms | {processor * 1000:,.1f} ms |")


def call(home, root, reach):
    opened = OpenCall("call", "task", "task", str(root), [str(reach)], [], "")
    with open_store(home) as store, store.locked(opened.root):
        Recorder(store, opened.root, ()).begin(opened, keeps_secret=False)
    (root / "out.txt").write_bytes(os.urandom(4000))
    with open_store(home) as store, store.locked(opened.root):
        Recorder(store, opened.root, ()).end(opened)


def walk(root):
    for _, _, names, fd in os.fwalk(root):
        for name in names:
            os.lstat(name, dir_fd=fd)


def search(root):
    WorkspaceScan(Workspace(ToolContext("", "", root))).set_aside_new()


def main():
    with tempfile.TemporaryDirectory() as folder:
        home, root, empty = (Path(folder, name).resolve() for name in ("home", "repository", "empty"))
        (home := Home(home)).create()
        empty.mkdir()
        chance = random.Random(0)
        for number in range(FILES):
            path = root / f"p{number // PER_FOLDER**2}" / f"m{number // PER_FOLDER}" / f"f{number}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(chance.randbytes(2000).hex())
        print("| | Time | Processor |\n|---|---|---|")
        report("One bare walk", partial(walk, root))
        report(
            "The sandbox's own search for secrets, which Bash pays anyway", partial(search, root), rounds=1
        )
        report("Write, Edit or a plain command", partial(call, home, root, root / "out.txt"))
        report("Any other call, the first time", partial(call, home, root, root), rounds=1)
        report("Any other call, after that", partial(call, home, root, root))
        report("Undo", lambda: TaskFiles(home, ["task"], []).undo("task", force=True), rounds=1)
        report("Any other call, in an empty folder", partial(call, home, empty, empty))


if __name__ == "__main__":
    main()
