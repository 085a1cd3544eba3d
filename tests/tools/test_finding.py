import os
import random
import shutil
import subprocess

import pytest

from tuppence.tools.builtin.walk import Walk
from tuppence.tools.builtin.workspace import Workspace


@pytest.fixture
def tree(bench):
    bench.put("a.py", "one\ntwo\nthree\nfour\nfive\nsix\nTWO\n")
    bench.put("notes.md", "two two\n")
    bench.put("src/b.py", "two\n")
    bench.put("src/deep/c.ts", "three\n")
    bench.put(".git/config", "two\n")
    return bench


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "*.py"}, "a.py"),
        ({"pattern": "**/*.py"}, "a.py src/b.py"),
        ({"pattern": "**/*"}, "a.py notes.md src/b.py src/deep/c.ts"),
        ({"pattern": "./src/**/*.{py,ts}"}, "src/b.py src/deep/c.ts"),
        ({"pattern": "{src/deep,docs}/*"}, "src/deep/c.ts"),
        ({"pattern": "*/*.py"}, "src/b.py"),
        ({"pattern": "*.py", "path": "src"}, "src/b.py"),
        ({"pattern": "../*.md", "path": "src"}, "notes.md"),
        ({"pattern": "src/b.py"}, "src/b.py"),
        ({"pattern": "nowhere/*"}, "No matches."),
    ],
)
async def test_glob(tree, arguments, found):
    assert (await tree.ok("Glob", **arguments)).split() == found.split()


async def test_glob_takes_an_absolute_pattern_whatever_the_workspace_is_called(bench):
    workspace = bench.put("[draft]/a.py").parent
    bench.set(workspace=workspace)
    assert await bench.ok("Glob", pattern=f"{workspace}/*.py") == "a.py"


CONTENT = {"output_mode": "content"}


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({}, "a.py notes.md src/b.py"),
        ({"glob": "*.py"}, "a.py src/b.py"),
        ({"glob": "!*.py"}, "notes.md"),
        ({"glob": "*.{md,ts},b.*"}, "notes.md src/b.py"),
        ({"glob": "src/*.py", "path": "src"}, "src/b.py"),
        ({"type": "python"}, "a.py src/b.py"),
        ({"output_mode": "count", "-i": True}, "a.py:2 notes.md:1 src/b.py:1"),
        (CONTENT | {"path": "src", "-n": False}, "src/b.py:two"),
        (CONTENT | {"path": "notes.md", "-o": True}, "notes.md:1:two notes.md:1:two"),
        (
            CONTENT | {"path": "a.py", "-i": True, "-C": 1},
            "a.py-1-one a.py:2:two a.py-3-three -- a.py-6-six a.py:7:TWO",
        ),
        (CONTENT | {"pattern": "^f", "-A": 1}, "a.py:4:four a.py:5:five a.py-6-six"),
        (CONTENT | {"pattern": r"two.three\n", "multiline": True}, "a.py:2:two a.py:3:three"),
        (CONTENT | {"pattern": "^[[:upper:]]+$"}, "a.py:7:TWO"),
        ({"pattern": r"two\sthree"}, "No matches."),
        ({"head_limit": 1, "offset": 1}, "notes.md [There are more results. Continue with offset=2.]"),
    ],
)
async def test_grep(tree, arguments, found):
    assert (await tree.ok("Grep", **{"pattern": "two"} | arguments)).split() == found.split()


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("Grep", {"pattern": "("}, "not a valid regular expression"),
        ("Grep", {"pattern": ""}, "is empty"),
        ("Grep", {"pattern": "a", "path": "nowhere"}, "nowhere does not exist"),
        ("Glob", {"pattern": "*", "path": "nowhere"}, "nowhere does not exist"),
        ("Glob", {"pattern": "*", "path": "a.py"}, "must be a folder"),
        ("Glob", {"pattern": "../*"}, "outside the workspace"),
        ("Glob", {"pattern": "*/../../*"}, ".. after a wildcard"),
        ("Glob", {"pattern": "{a,b}" * 30}, "too many patterns"),
    ],
)
async def test_a_bad_search_names_its_cause(tree, name, arguments, cause):
    assert cause in await tree.error(name, **arguments)


async def test_searches_follow_only_links_to_files_inside(bench):
    outside = bench.put("../outside/f", "text")
    inside = bench.put("f", "text")
    for name, target in {"in": inside, "out": outside, "out_folder": outside.parent, "up": "."}.items():
        (bench.workspace / name).symlink_to(target)
    os.mkfifo(bench.workspace / "fifo")
    assert await bench.ok("Glob", pattern="**") == await bench.ok("Grep", pattern="text") == "f\nin"
    assert await bench.ok("Glob", pattern="{..,out_folder}/**") == "No matches."


@pytest.mark.skipif(not shutil.which("git"), reason="git is the reference and is not installed")
def test_the_same_files_are_ignored_as_by_git(bench):
    bench.put(".gitignore", "\ufeff*.log\r\n!keep.log\n/top\nbuild/\nout/**\n!out/keep\nbad\\\n[z-a]\n# a\n")
    bench.put("sub/.gitignore", "!b.log\n/only\n")
    bench.put("picky/.gitignore", "*\n!*/\n!*.py\n")
    bench.put(".venv/.gitignore", "*\n")
    names = """a.log keep.log top sub/top build/x build/keep.log sub/build out/x out/keep sub/b.log sub/c.log
        sub/only sub/deep/only picky/a.py picky/a.txt picky/in/b.py picky/in/b.txt .venv/lib/x.py .env"""
    for name in names.split():
        bench.put(name)
    rng = random.Random(3)
    for case in range(150):
        rules = [
            rng.choice(["", "", "!"])
            + rng.choice(["", "", "/"])
            + "/".join(rng.choices(["a", "b", "*", "**", "?", "[!a]", "*.x"], k=rng.randint(1, 3)))
            + rng.choice(["", "", "/", " "])
            for _ in range(3)
        ]
        bench.put(f"{case}/.gitignore", "\n".join(rules))
        for name in ("a/a/a", "a/a/c.x", "a/b", "b", "c/a", "c/b/.x"):
            bench.put(f"{case}/{name}")
    run = {"cwd": bench.workspace, "check": True, "capture_output": True, "text": True}
    subprocess.run(["git", "init"], **run)
    listed = subprocess.run(["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"], **run)
    workspace = Workspace(bench.context)
    walked = [workspace.show(path) for path, _ in Walk(workspace, 1000).files(workspace.root)]
    assert set(walked) == set(listed.stdout.split())


async def test_an_ignored_folder_is_searched_when_it_is_named(bench):
    bench.put(".gitignore", "build/\n")
    bench.put("build/x.py", "text")
    bench.put(".venv/.gitignore", "# made by a tool\n*\n")
    bench.put(".venv/lib/y.py", "text")
    assert await bench.ok("Grep", pattern="text") == "No matches."
    assert await bench.ok("Grep", pattern="text", path="build") == "build/x.py"
    assert await bench.ok("Glob", pattern=".venv/**/*.py") == ".venv/lib/y.py"


async def test_grep_says_what_it_could_not_search(bench):
    bench.load(max_file_bytes=100)
    bench.put("wide", "café".encode("utf-16"))
    bench.put("latin", "café".encode("latin-1"))
    bench.put("large", "café" * 100)
    bench.put("mixed", "déjà vu, caf".encode() + b"\xe9")
    bench.put("n.bin", b"\0\1\2")
    bench.put("o.pdf", b"%PDF-1.4")
    assert (await bench.ok("Grep", pattern="café")).splitlines() == [
        "latin",
        "wide",
        "[Files not searched, being unreadable or over 100 bytes: 1.]",
        "[Files that are not UTF-8, where only ASCII text can match: 1.]",
        "[Files not searched, being binary: 1.]",
        "[Documents and images not searched, which Read can take: 1.]",
    ]


async def test_results_are_bounded_and_long_lines_show_their_match(bench):
    for number in range(300):
        bench.put(f"many/{number:03}")
    bench.put("long", "x" * 50_000 + "needle" + "y" * 50_000)
    *names, note = (await bench.ok("Glob", pattern="many/*")).splitlines()
    assert (len(names), note) == (250, "[There are more results. Narrow the pattern or path.]")
    line = await bench.ok("Grep", pattern="needle", **CONTENT)
    assert "xneedley" in line and len(line) < 600


async def test_a_catastrophic_pattern_ends_with_what_was_found(bench, monkeypatch):
    monkeypatch.setattr("tuppence.tools.builtin.search.MAX_SEARCH_S", 1.0)
    bench.load()
    bench.put("1", "aa")
    bench.put("a" * 200, "a" * 200 + "!")
    found = await bench.ok("Grep", pattern="^(a|aa)+$")
    assert found.startswith("1\n[These results are incomplete. The search timed out")
    assert await bench.ok("Glob", pattern="*a" * 20 + "*b") == "No matches."
    assert "pattern" in await bench.error("Grep", pattern="((a{9999}){9999}){9999}")
