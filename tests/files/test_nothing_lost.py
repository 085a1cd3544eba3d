"""What undo and a roll-back overwrite can be got back, and no other name for a secret shows it."""

import errno
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from files_world import bash, edit, opaque, tree, write
from rig import until
from tuppence.config.home import Home
from tuppence.core.errors import Conflict
from tuppence.files import calls, hooks, kept, recorder, upkeep
from tuppence.files.task_files import TaskFiles
from tuppence.testing import Call

PASSWORD = "correct-horse-battery"


def kept_files(world, task):
    folders = kept.kept_folder(world.rig.home, task).glob("*")
    return {name: data for folder in folders for name, (data, _) in tree(folder).items() if data}


async def test_a_persons_edit_that_a_roll_back_took_for_the_tasks_is_kept(world, monkeypatch):
    monkeypatch.setattr(calls, "LONG_CALL_S", 1000)
    before = world.put({"notes/a.txt": "old"})
    task = await world.submit(opaque("touch began; until test -e go; do sleep 0.02; done"))
    await until((world.folder / "began").exists)
    world.put({"notes/a.txt": "mine", ".env": PASSWORD, "go": ""})
    await world.rig.wait(task)
    assert await hooks.roll_back(world.context(task)) is None and tree(world.folder) == before
    upkeep.tidy(world.rig.home, ())
    assert kept_files(world, task) == {"notes/a.txt": b"mine", ".env": PASSWORD.encode()}
    monkeypatch.setattr(upkeep, "time", SimpleNamespace(time=lambda: time.time() + kept.KEPT_S + 1))
    upkeep.tidy(world.rig.home, ())
    assert kept_files(world, task) == {}


async def test_a_forced_undo_keeps_what_has_no_other_copy(world, monkeypatch):
    def on_another_disk(*_, **__):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(recorder, "MAX_FILE_BYTES", 10)
    monkeypatch.setattr(kept.os, "link", on_another_disk)
    world.put({"big.log": "x" * 100})
    task = await world.run(bash("mv big.log old.log; echo >>old.log"), write("a.txt", "the task's"))
    later = world.put({"a.txt": "mine"})
    (blocked := world.rig.home.changes / "kept").touch()
    assert "cannot be kept" in (await world.undo(task, force=True)).text and tree(world.folder) == later
    blocked.unlink()
    folder = Path((await world.undo(task, force=True)).json()["kept_in"])
    assert (folder / "old.log").read_text() == "x" * 100 + "\n" and (folder / "a.txt").read_text() == "mine"


async def test_a_slow_builds_ignored_output_does_not_hinder_a_roll_back(world, monkeypatch):
    monkeypatch.setattr(calls, "LONG_CALL_S", 0)
    build = "mkdir -p dist/js .pytest_cache; echo >dist/js/a.js; echo >.pytest_cache/v; echo 2 >.coverage"
    world.put({".gitignore": "dist/\n.coverage\n", ".coverage": "1", "a.txt": "one", "build.sh": build})
    task = await world.run(edit("a.txt", "one", "two"), verify="sh build.sh")
    assert await hooks.roll_back(world.context(task)) is None
    assert (world.folder / "a.txt").read_text() == "one" and (world.folder / "dist/js/a.js").exists()
    assert await world.listed(task) == {".coverage": "changed", "dist/js/a.js": "created"}


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
async def test_a_file_that_a_secrets_name_leads_to_is_a_secret(world, link):
    world.put({"conf/prod.conf": f"DB_PASSWORD={PASSWORD}\nPORT=1\n", "next.txt": "PORT=2\n"})
    link(world.folder / ".env", world.folder / "conf/prod.conf")
    task = await world.run(Call("export", {"name": ".env", "source": "next.txt"}))
    assert await world.listed(task) == {} and PASSWORD not in (await world.get(task, "diff")).text
    assert PASSWORD.encode() not in world.stored()


async def test_a_copy_of_a_secret_stays_one_when_the_task_adds_to_it(world):
    world.put({".env": f"DB_PASSWORD={PASSWORD}\n"})
    task = await world.run(Call("export", {"name": "a.txt", "source": ".env"}), bash("echo more >>a.txt"))
    assert PASSWORD in (world.folder / "a.txt").read_text()
    assert PASSWORD not in (await world.get(task, "diff")).text
    assert (await world.get(task, "files/a.txt")).status_code == 404


def test_a_damaged_record_is_named_and_hides_no_answer(tmp_path):
    (home := Home(tmp_path)).changes.mkdir()
    (home.changes / "changes.db").write_bytes(b"damaged" * 1000)
    files = TaskFiles(home, ["task"], [])
    assert "move that folder away" in files.listing("task").notes[0]
    with pytest.raises(Conflict, match="cannot be used"):
        files.undo("task", force=True)
