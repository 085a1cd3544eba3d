"""A task's files from the command line, the client and the bot, and through retention and a backup."""

import time
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from api_rig import http_for
from files_world import bash, edit, opaque, tree, write
from tuppence import AsyncClient
from tuppence.cli.main import app
from tuppence.config.home import Home
from tuppence.core.errors import Conflict, InvalidRequest, NotFound
from tuppence.files import upkeep
from tuppence.files.task_files import TaskFiles
from tuppence.messaging.background import _prune
from tuppence.messaging.bot_commands import COMMANDS
from tuppence.messaging.command_call import Document
from tuppence.messaging.file_commands import with_files
from tuppence.store.database import open_for_reading
from tuppence.upkeep.backups import back_up, restore


def cli(world, *words):
    env = {"TUPPENCE_HOME": str(world.rig.home.path)}
    return CliRunner().invoke(app, [*map(str, words)], env=env, catch_exceptions=False).stdout


def client_of(world):
    client = AsyncClient("http://127.0.0.1", world.rig.home.token())
    client._http = http_for(world.rig)
    return client


async def test_the_commands_list_show_and_save_without_a_service(world, tmp_path):
    world.put({"a.txt": "one\n"})
    task = await world.run(edit("a.txt", "one", "two"), write("out/b.csv", "1,2\n"))
    assert cli(world, "files", task).split() == [
        "changed",
        "a.txt",
        "4",
        "bytes",
        "created",
        "out/b.csv",
        "4",
        "bytes",
    ]
    assert "-one\n+two\n" in cli(world, "diff", task)
    assert f"changed a.txt; created out/b.csv\nTo get, see or revert them: tuppence download {task}" in cli(
        world, "show", task
    )
    assert cli(world, "download", task, "./out/b.csv", "--to", "-") == "1,2\n"

    saved = tmp_path / "saved"
    for _ in range(2):
        cli(world, "download", task, "--to", saved)
    assert (saved / "out/b.csv").read_text() == "1,2\n"
    (saved / "a.txt").write_text("mine")
    with pytest.raises(Conflict, match="--force"):
        cli(world, "download", task, "--to", saved)
    (saved / "out").rename(tmp_path / "elsewhere")
    (saved / "out").symlink_to(tmp_path)
    with pytest.raises(InvalidRequest, match="cannot write"):
        cli(world, "download", task, "--to", saved, "--force")
    assert (saved / "a.txt").read_text() == "two\n" and not (tmp_path / "b.csv").exists()


async def test_the_bot_sends_and_reverts_files_through_the_client(world):
    before = world.put({"a.txt": "one\n"})
    task, client = await world.run(edit("a.txt", "one", "two"), write("my 100%?.txt", "b")), client_of(world)

    async def say(command, text=""):
        return await COMMANDS[command][1](
            SimpleNamespace(text=text, client=client, last_task_id=lambda: task)
        )

    assert (await say("/files")).startswith("changed · a.txt · 4 bytes\ncreated · my 100%?.txt · 1 byte")
    assert await say("/get", f"{task} my 100%?.txt") == [Document("my 100%?.txt", b"b")]
    assert [each.name for each in await say("/get")] == ["a.txt", "my 100%?.txt"]
    assert await say("/diff", task) == await client.diff(task)
    report = await with_files(world.rig.home, world.rig.db, world.rig.reader.task(task), in_chat=True)
    assert report.notices[-1].startswith("Files: changed a.txt; created my 100%?.txt\n/get")
    with pytest.raises(NotFound):
        await client.download(task, "..")
    with pytest.raises(InvalidRequest):
        await say("/undo", "force")
    world.put({"a.txt": "later\n"})
    with pytest.raises(Conflict):
        await say("/undo", task)
    assert "Reverted 2 changes" in await say("/undo", f"{task} force") and tree(world.folder) == before


async def test_a_backup_keeps_changes_and_retention_removes_them(world, tmp_path_factory):
    world.put({"a.txt": "the old words", "b.txt": "never touched"})
    task = await world.run(opaque("echo the new words >a.txt"))
    folder = tmp_path_factory.mktemp("restored")
    back_up(world.rig.home, folder / "backup.tar.gz")
    restore(folder / "backup.tar.gz", home := Home(folder / "home"))
    assert b"never touched" not in (home.changes / "changes.db").read_bytes()
    assert b"-the old words" in TaskFiles.of(open_for_reading(home.database), home, task).diff()

    await _prune(world.rig.settings, world.rig.ledger_service, 1)
    assert b"words" in world.stored() and await world.listed(task) == {"a.txt": "changed"}
    await _prune(world.rig.settings, world.rig.ledger_service, -1)
    assert b"words" not in world.stored() and b"never touched" not in world.stored()
    assert "removed with its transcript" in (await world.undo(task)).json()["notes"][0]


async def test_idle_workspaces_and_then_the_oldest_copies_are_dropped(world, monkeypatch):
    world.put({"a.txt": "first", "b.txt": "never touched"})
    old = await world.run(opaque("echo second >a.txt"))
    new = await world.run(bash("echo third >a.txt"))
    monkeypatch.setattr(upkeep, "time", SimpleNamespace(time=lambda: time.time() + upkeep.IDLE_S + 1))
    upkeep.tidy(world.rig.home, ())
    assert b"never touched" not in world.stored() and b"first" in world.stored()
    monkeypatch.setattr(upkeep, "MAX_STORE_BYTES", 1)
    upkeep.tidy(world.rig.home, ())
    assert (await world.undo(new)).json()["complete"]
    assert "no copy" in (await world.undo(old)).json()["notes"][0]
