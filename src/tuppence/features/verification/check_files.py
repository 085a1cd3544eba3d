"""Finds the scripts, tests and settings that a `verify` command relies on, to notice if the agent edits them."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.IGNORECASE | glob.MATCHBASE
_TESTS = glob.compile(
    [
        "**/{test,tests,spec,specs,__tests__,__snapshots__,testdata,fixtures,checks}/**",
        *(
            "test{,s}.*",
            "test[_-]*",
            "*[_.-]{test,tests,spec}.*",
            "{check,checks,verify,expected,golden}{,[._-]*}",
            "*.snap",
        ),
    ],
    flags=_FLAGS,
)
_ANSWERS = glob.compile("{want,wanted,answers,reference,solution,baseline}{,[._-]*}", flags=_FLAGS)
_RECIPES = ("Makefile", "makefile", "GNUmakefile", "justfile", "package.json")
_RUNS_RECIPES = re.compile(r"make|just|npm|pnpm|yarn|bun")
_HELPERS = glob.compile(["*.{sh,bash}", "{scripts,bin,ci,tools}/**"], flags=_FLAGS)
"""Of the files that a recipe names, these belong to the check, and the rest to the work."""
_SETTINGS = glob.compile(
    [
        *("conftest.py", "{,.}pytest.{ini,toml}", "tox.ini", "noxfile.py", "setup.cfg", "pyproject.toml"),
        *(
            "{,gnu}makefile",
            "justfile",
            "package.json",
            ".npmrc",
            "{jest,vitest,eslint}.config.*",
            ".mocharc*",
        ),
        *("tsconfig.json", "{,.}{mypy.ini,ruff.toml}", "cargo.toml", "go.mod", "pom.xml", "build.gradle*"),
        *("rakefile", ".rspec", "phpunit.xml*", "{site,user}customize.py"),
    ],
    flags=_FLAGS,
)
"""A runner obeys these, so a new one changes the check as much as an edit does."""
_SKIPPED = (".git", "node_modules", "site-packages", "__pycache__", ".pytest_cache", ".mypy_cache", "target")
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|source|\.")
_WRAPPER = re.compile(r"\w+=.*|-.*|[\d.]+s?|!|if|then|do|env|exec|time|timeout|nice|uv|poetry|run")
_PLAIN = re.compile(
    r"test|\[+|[ef]?grep|diff|cmp|cat|head|tail|wc|sort|uniq|cut|tr|ls|jq|echo|printf|true|cd|exit"
)
"""Programs that only look at the files that they are given."""
_WORD = re.compile(r"[^\s\"'<>]+")
_PATH = re.compile(r"[\w./-]+")
MAX_SCRIPT_BYTES = 100_000
MAX_DEPTH = 3


def check_files(command: str, root: Path, before: Iterable[str] | None = None) -> dict[str, str]:
    """A digest of each, by its path in the workspace. One that would be run if it existed has an empty digest."""
    named, runs_more = _named(command, root, MAX_DEPTH)
    # What it names is settled at the start, since the work's own output may be among it later.
    found = {*(named if before is None else before)}
    found |= {name for name in _files(root) if runs_more and _is_part_of_a_suite(name)}
    return {name: _digest(root / name) for name in sorted(found)}


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """A test that is added beside others takes nothing from them. Where there were none, the agent wrote the check."""
    had_tests = any(digest and _TESTS.match(name) for name, digest in before.items())
    return [
        name
        for name in sorted({*before, *after})
        if before.get(name, "") != after.get(name, "")
        and (name in before or not had_tests or _SETTINGS.match(name) or not _TESTS.match(name))
    ]


def _is_part_of_a_suite(name: str) -> bool:
    shadows_a_library = name.removesuffix(".py") in sys.stdlib_module_names and name.endswith(".py")
    return shadows_a_library or _TESTS.match(name) or _SETTINGS.match(name)


def _named(command: str, root: Path, depth: int) -> tuple[set[str], bool]:
    """The scripts that it runs and the answers that it compares with; and whether it may run anything else."""
    names: set[str] = set()
    runs_more, folder = False, root
    for part in re.split(r"[;&|()`\n]+", command):
        words = _WORD.findall(part)
        while words and _WRAPPER.fullmatch(words[0]):
            del words[0]
        if not words or words[0].startswith("#"):
            continue
        program, operands = words[0], [word for word in words[1:] if not word.startswith("-")]
        scripts = [program] if "/" in program else []
        files = [*_inside(root, folder, [word for word in operands if os.path.isfile(folder / word)])]  # noqa: PTH113
        is_interpreter = _INTERPRETER.fullmatch(Path(program).name or program)
        if program == "cd" and operands:
            folder /= operands[0]
        elif is_interpreter and "-c" in words:
            names |= _named(" ".join(words[words.index("-c") + 1 :]), root, depth - 1)[0] if depth else set()
        elif is_interpreter and "-m" in words and operands:
            scripts += (operands[0].replace(".", "/") + end for end in (".py", "/__main__.py"))
        elif is_interpreter:
            scripts += [word for word in operands if "." in word or os.path.isfile(folder / word)][:1]  # noqa: PTH113
        elif program.endswith("sum"):
            names |= {*files} if {"-c", "--check"} & {*words} else set()
        if _RUNS_RECIPES.fullmatch(program):
            mentioned = (name for recipe in _RECIPES for name in _mentioned(root, folder, folder / recipe))
            scripts += (str(root / name) for name in mentioned if _HELPERS.match(name))
        runs_more |= not _PLAIN.fullmatch(program)
        names |= {*filter(_is_an_answer, files)} or ({*files} if program in ("diff", "cmp") else set())
        for script in _inside(root, folder, scripts):
            names |= {script, *_used_by(root, folder, script)}
            if depth and not script.endswith((".py", ".js")):
                names |= _named(_text(root / script), root, depth - 1)[0]
    return names, runs_more


def _is_an_answer(name: str) -> bool:
    return _TESTS.match(name) or _ANSWERS.match(name)


def _used_by(root: Path, folder: Path, script: str) -> Iterator[str]:
    return filter(_is_an_answer, _mentioned(root, folder, root / script))


def _mentioned(root: Path, folder: Path, script: Path) -> Iterator[str]:
    words = {*_PATH.findall(_text(script))}
    return _inside(root, folder, [word for word in words if os.path.isfile(folder / word)])  # noqa: PTH113


def _inside(root: Path, folder: Path, names: list[str]) -> Iterator[str]:
    paths = (Path(os.path.normpath(folder / name)) for name in names if "\0" not in name and len(name) < 255)
    return (str(path.relative_to(root)) for path in paths if root in path.parents)


def _files(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = [] if "pyvenv.cfg" in files else [name for name in folders if name not in _SKIPPED]
        yield from (str(Path(folder, name).relative_to(root)) for name in files)


def _text(path: Path) -> str:
    with suppress(OSError, UnicodeDecodeError):
        if path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES:
            return path.read_text().replace("\0", "")
    return ""


def _digest(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return ""
