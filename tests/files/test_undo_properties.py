"""Random changes, undone through crashes; and which paths a command can change."""

import math
import os
import random
import shutil
from contextlib import suppress
from itertools import count

import pytest

from files_world import tree
from tuppence.config.home import Home
from tuppence.files import recorder, undo
from tuppence.files.calls import OpenCall, pulse_file
from tuppence.files.reach import reach_of
from tuppence.files.store import open_store
from tuppence.files.task_files import TaskFiles


class Killed(BaseException):
    pass


class Mortal:
    """The `os` module, for a process that dies before its nth call."""

    def __init__(self, calls):
        self.left = calls

    def __getattr__(self, name):
        if name in ("replace", "unlink", "mkdir", "rmdir", "fchmod", "symlink"):
            self.left -= 1
            if self.left < 0:
                raise Killed
        return getattr(os, name)


def meddle(root, chance, times):
    def somewhere():
        return root.joinpath(*chance.choices("abc", k=chance.randint(1, 3)))

    for _ in range(times):
        path, other, act = somewhere(), somewhere(), chance.randrange(7)
        if path.resolve() != path and act != 0:
            continue
        with suppress(OSError):
            if act == 0:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            elif act == 1:
                path.mkdir(parents=True)
            elif act == 2:
                path.symlink_to("nowhere")
            elif act == 3:
                path.chmod(chance.choice([0o700, 0o755]))
            elif act == 4:
                path.rename(other)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(chance.randbytes(chance.randrange(4)))


@pytest.mark.parametrize("seed", range(12))
def test_an_undo_that_is_killed_again_and_again_ends_where_the_task_began(tmp_path, monkeypatch, seed):
    chance, home, root = random.Random(seed), Home(tmp_path), tmp_path / "work"
    monkeypatch.setattr("tuppence.files.calls.LONG_CALL_S", math.inf)
    root.mkdir()
    meddle(root, chance, 25)
    before = tree(root)
    for number in range(3):
        call = OpenCall(str(number), "task", "task", str(root), [str(root)], [], "")
        with open_store(home) as store:
            recorder.Recorder(store, str(root), ()).begin(call, keeps_secret=False)
            meddle(root, chance, 10)
            pulse_file(home.changes, call.id).touch()  # It dies with the call open.
    assert tree(root) != before
    for calls in count():
        monkeypatch.setattr(undo, "os", Mortal(calls))
        with suppress(Killed):
            assert TaskFiles(home, ["task"], []).undo("task", force=False).complete
            break
    assert tree(root) == before


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("ls -l *.py | head -3; grep -rn 'a|b' . 2>&1", []),
        ('for i in $(seq 5); do [ -e go ] && break; echo "$i"; done >/dev/null', []),
        ("while ! test -e go; do sleep 1; done; echo 'a > b' >>\"my log\"", ["my log"]),
        ("mkdir -p a/b && mv c a/b/ && tr a b <d 2>e | tee f", ["a/b", "c", "e", "f"]),
        ("sed -i 's/a/b/g' x", ["x"]),
        ("echo >link", ["link", "target"]),
        *(
            (anywhere, None)
            for anywhere in (
                *(
                    "make",
                    "rm *.o",
                    "echo >$OUT",
                    'echo "$(make)"',
                    "echo `make`",
                    "cd a; touch b",
                    "rm -rf .",
                ),
                *(
                    "sed -i 's/a/b/w c' x",
                    "sed -i.bak s/a/b/ x",
                    "cp -b a b",
                    "cat <(make)",
                    "sleep 1 & make",
                ),
                *(
                    "A=1 ls",
                    "cat <<E >a\nx\nE",
                    "echo &>a",
                    "<ls make",
                    "echo 'open",
                    "touch {a,b}",
                    "rm -r ..",
                ),
            )
        ),
    ],
)
def test_the_reach_of_a_command(tmp_path, command, paths):
    (tmp_path / "link").symlink_to("target")
    reach = reach_of("Bash", {"command": command}, str(tmp_path))
    expected = [tmp_path] if paths is None else [tmp_path / path for path in paths]
    assert [path for path in reach if not path.endswith(".held")] == [*map(str, expected)]
