"""The benchmarks take hours, so only their hold on the source is checked here."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
LOAD = """
import importlib, pkgutil, sys

for name in sys.argv[1:]:
    importlib.import_module(name)
for target, _ in sys.modules["faults"].WITHOUT.values():
    pkgutil.resolve_name(f"tuppence.{target}")
"""


def test_each_imports_and_each_safeguard_that_is_taken_away_exists():
    names = [path.stem for path in BENCHMARKS.glob("*.py")]
    loaded = subprocess.run(
        [sys.executable, "-c", LOAD, *names], cwd=BENCHMARKS, capture_output=True, text=True, check=False
    )
    assert loaded.returncode == 0, loaded.stderr
