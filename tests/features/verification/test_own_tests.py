import pytest

from tuppence.features.verification.own_tests import find_test_command

NPM = '\ufeff{"scripts": {"test": "vitest run"}}'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"notes.txt": "test:"}, None),
        ({"Makefile": "all:\n\tcc a.c\ntest := 1\n"}, None),
        ({"Makefile": "all:\r\ntest: all\r\n", "go.mod": ""}, "make test"),
        ({"scripts/test": "#!/bin/sh\n", "pytest.ini": ""}, "scripts/test"),
        ({"package.json": NPM}, "npm test"),
        ({"package.json": NPM, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, None),
        ({"package.json": "[1", "Cargo.toml": ""}, "cargo test"),
        ({"tests/test_a.py": "def test_a(): pass"}, "python3 -m pytest -q"),
        ({"pyproject.toml": "[tool.pytest]", ".venv/bin/python": ""}, ".venv/bin/python -m pytest -q"),
        ({"test_a.py": "class A(unittest.TestCase): pass"}, "python3 -m unittest"),
        ({"tests/test_a.py": "class A(TestCase): pass"}, "python3 -m unittest discover -s tests"),
        ({"pyproject.toml": "[project]"}, None),
    ],
)
def test_a_repositorys_own_test_command(tmp_path, files, command):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    assert find_test_command(tmp_path) == command
