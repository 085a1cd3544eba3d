"""Finding a repository's own test command, to offer as `verify`. Files are only read, and nothing is run."""

import json
import re
import shlex
from pathlib import Path

READ_BYTES = 200_000
NO_NPM_TESTS = "no test specified"

_RECIPES = {"Makefile": "make test", "justfile": "just test"}
_RUNNERS = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}
_MARKERS = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "gradlew": "./gradlew test",
    "mix.exs": "mix test",
    "Package.swift": "swift test",
    ".rspec": "bundle exec rspec",
    "phpunit.xml": "vendor/bin/phpunit",
    "phpunit.xml.dist": "vendor/bin/phpunit",
}
_PYTHON_TESTS = ("test_*.py", "*_test.py", "tests/test*.py", "test/test*.py", "tests/*/test*.py")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")


def offer(command: str) -> str:
    return (
        f"This folder has tests. With --verify {shlex.quote(command)} a cheap model tries first,"
        " and a stronger one only if they fail."
    )


def find_test_command(root: Path) -> str | None:
    """A project's own script or recipe comes before its language's usual command."""
    try:
        return _own(root) or _npm(root) or _python(root) or _first_present(root, _MARKERS)
    except OSError:
        return None


def _own(root: Path) -> str | None:
    for script in ("scripts/test", "script/test"):
        if _read(root / script).startswith("#!"):
            return script
    has_recipe = (
        how for name, how in _RECIPES.items() if re.search(r"^test *:(?!=)", _read(root / name), re.M)
    )
    return next(has_recipe, None)


def _npm(root: Path) -> str | None:
    try:
        if NO_NPM_TESTS in json.loads(_read(root / "package.json"))["scripts"]["test"]:
            return None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return _first_present(root, _RUNNERS) or "npm test"


def _python(root: Path) -> str | None:
    test = next((path for pattern in _PYTHON_TESTS for path in root.glob(pattern)), None)
    python = ".venv/bin/python" if (root / ".venv/bin/python").exists() else "python3"
    if (root / "manage.py").is_file() and test is None:
        return f"{python} manage.py test"
    names_pytest = (root / "pytest.ini").is_file() or any(
        "pytest" in _read(root / name) for name in _PYTEST_SETTINGS
    )
    if test is not None and not names_pytest and "TestCase" in _read(test):
        folder = test.relative_to(root).parts[:-1][:1]
        return " ".join((python, "-m unittest", *(f"discover -s {name}" for name in folder)))
    return f"{python} -m pytest -q" if test or names_pytest else None


def _first_present(root: Path, commands: dict[str, str]) -> str | None:
    return next((command for name, command in commands.items() if (root / name).is_file()), None)


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(READ_BYTES).decode("utf-8-sig", "replace")
