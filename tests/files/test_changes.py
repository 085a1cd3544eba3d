"""What a task changed: listed, downloaded, compared and undone, through the loop and the HTTP API."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from api_rig import http_for
from files_world import bash, edit, git, opaque, tree, write
from rig import until
from tuppence.config.home import Home
from tuppence.files import calls, hooks, recorder, scan
from tuppence.files.task_files import TaskFiles
from tuppence.store.database import open_database
from tuppence.testing import Call

PASSWORD = "correct-horse-battery"


async def test_every_kind_of_change_is_listed_shown_and_undone(world, tmp_path):
    world.put(
        {"a.txt": "one\ntwo", "old.txt": "moved\n", "run.sh": "true\n", "gone/x": "x\n", "was": "a file\n"}
    )
    (world.folder / "link").symlink_to("a.txt")
    before = world.put({"logo.bin": b"\0\1", "kept.txt": "kept\n"})
    shutil.copytree(world.folder, tmp_path / "copy", symlinks=True)
    task = await world.run(
        edit("a.txt", "two", "2"),
        write('deep/er/é "x".html', "<script>1</script>"),
        opaque("mv old.txt new.txt; chmod +x run.sh; rm -r gone was; mkdir -p empty was; echo in >was/in"),
        opaque(r"ln -sfn /etc/hostname link; printf '\0\2' >logo.bin; touch kept.txt; echo >tmp; rm tmp"),
        Call("export", {"name": "report.csv"}),
        opaque("mkdir __pycache__; echo >__pycache__/a.pyc"),
    )
    assert await world.listed(task) == {
        **dict.fromkeys(["a.txt", "link", "logo.bin", "run.sh", "was"], "changed"),
        **dict.fromkeys(['deep/er/é "x".html', "empty", "report.csv", "was/in"], "created"),
        "new.txt": "renamed",
        "gone/x": "deleted",
    }
    page = await world.get(task, 'files/deep/er/é "x".html')
    assert (page.text, page.headers["content-type"]) == ("<script>1</script>", "application/octet-stream")
    assert page.headers["content-disposition"].startswith("attachment") and "nosniff" in page.headers.values()
    for name in ("link", "kept.txt", "gone/x", "empty", "..%2Fconfig.yaml", "%2Fetc%2Fhostname", "%00"):
        assert (await world.get(task, f"files/{name}")).status_code == 404

    diff = (await world.get(task, "diff")).content
    assert b"Binary files a/logo.bin and b/logo.bin differ" in diff
    git(tmp_path / "copy", "apply", "--exclude=logo.bin", input=diff)
    assert {name for name, _ in tree(world.folder).items() ^ tree(tmp_path / "copy").items()} == {
        *("empty", "logo.bin", "__pycache__", "__pycache__/a.pyc")
    }

    assert (await world.undo(task)).json()["complete"] and tree(world.folder) == before
    world.put({"a.txt": "later"})
    assert (await world.undo(task, force=True)).json()["reverted"] == []
    assert (world.folder / "a.txt").read_text() == "later"
    assert (await world.get(task, "files/a.txt")).text == "one\n2"


async def test_undo_keeps_the_users_own_work_and_their_git(world):
    world.put({"a.txt": "committed\n", ".gitignore": "out/\n"})
    git(world.folder, "init")
    git(world.folder, "add", ".")
    git(world.folder, "commit", "-m", "First")
    world.put({"a.txt": "uncommitted\n", "out/data.csv": "ignored\n"})
    task = await world.submit(opaque("echo x >>a.txt; rm -r out"), Call("publish", {}), opaque("echo >b.txt"))
    assert (await world.rig.wait(task)).status == "waiting"
    assert "is waiting" in (await world.undo(task, force=True)).json()["error"]["message"]
    theirs = world.put({"mine.txt": "written while it waited"})
    await world.rig.answer(task, True)
    assert await world.listed(task) == {"a.txt": "changed", "b.txt": "created", "out/data.csv": "deleted"}
    await world.undo(task)
    after = tree(world.folder)
    assert {name for name, _ in after.items() ^ theirs.items()} == {"a.txt", "out", "out/data.csv"}
    assert (after["a.txt"][0], after["out/data.csv"][0]) == (b"uncommitted\n", b"ignored\n")


async def test_a_later_change_is_overwritten_only_by_force(world):
    before = world.put({"a.txt": "one", "b.txt": "one"})
    first = await world.run(edit("a.txt", "one", "two"), edit("b.txt", "one", "two"))
    second = await world.run(bash("sed -i s/two/three/ b.txt"))
    later = tree(world.folder)
    refusal = await world.undo(first)
    assert refusal.status_code == 409 and "b.txt has been changed since" in refusal.text
    assert tree(world.folder) == later and (await world.get(first, "files/b.txt")).text == "two"
    assert (await world.undo(second)).status_code == 200
    world.put({"a.txt": "a person's"})
    assert (await world.undo(first)).status_code == 409
    assert (await world.undo(first, force=True)).status_code == 200 and tree(world.folder) == before


async def test_an_edit_between_two_of_the_tasks_own_is_not_the_tasks(world):
    world.put({"a.txt": "1\n2\n3\n"})
    task = await world.submit(edit("a.txt", "1", "one"), Call("publish", {}), edit("a.txt", "3", "three"))
    await world.rig.wait(task)
    world.put({"a.txt": "one\nmine\n3\n"})
    await world.rig.answer(task, True)
    diff = (await world.get(task, "diff")).text
    assert "+one" in diff and "+three" in diff and "+mine" not in diff
    assert (await world.undo(task)).status_code == 409
    assert "someone else" in await hooks.roll_back(world.context(task))


async def test_what_others_change_while_a_command_runs_is_theirs_or_in_doubt(world):
    wait = "touch {0}-began; until test -e go; do sleep 0.02; done; echo >{0}.txt"
    plain = await world.submit(bash(wait.format("plain")))
    await until((world.folder / "plain-began").exists)
    world.put({"persons.txt": "x"})
    first = await world.submit(opaque(wait.format("first")))
    await until((world.folder / "first-began").exists)
    writer = await world.run(write("written.txt", "x"))
    undone = await world.run(edit("persons.txt", "x", "y"))
    await world.undo(undone)
    second = await world.submit(opaque(wait.format("second")))
    await until((world.folder / "second-began").exists)
    world.put({"unknown.txt": "x", "go": ""})
    for task in (plain, first, second):
        await world.rig.wait(task)
    assert [*await world.listed(plain)] == ["plain-began", "plain.txt"]
    assert [*await world.listed(writer)] == ["written.txt"]
    outcome = (await world.undo(first)).json()
    assert outcome["reverted"] == ["first-began", "first.txt"] and not outcome["complete"]
    assert "unknown.txt may be someone else's" in outcome["notes"][1]
    assert (world.folder / "unknown.txt").exists() and (world.folder / "second.txt").exists()


@pytest.mark.parametrize("command", [bash, opaque])
async def test_a_crash_in_a_command_loses_no_record(world, command):
    before = world.put({"a.txt": "one"})
    task = await world.submit(command("echo two >a.txt; echo >b.txt; sleep 60"))
    await until(lambda: (b := world.folder / "b.txt").exists() and b.read_text())
    await world.rig.crash()
    assert (await world.rig.wait(task)).steps > 1
    assert await world.listed(task) == {"a.txt": "changed", "b.txt": "created"}
    assert (await world.undo(task, force=True)).is_success and tree(world.folder) == before


async def test_secrets_are_neither_shown_nor_copied(world):
    before = world.put({".env": f"DB_PASSWORD={PASSWORD}\n", "conf/.env": f"OTHER={PASSWORD}\n"})
    task = await world.run(
        opaque("mv conf moved; echo 'KEY=made-by-the-task' >new.env; echo hi >a.txt"),
        Call("export", {"name": "innocent.txt", "source": ".env"}),
        write("token.txt", "ghp_" + "a" * 36),
    )
    listing, diff = await world.get(task), await world.get(task, "diff")
    assert await world.listed(task) == {"a.txt": "created"} and listing.json()["protected"] == 5
    assert ".env" not in listing.text + diff.text and "ghp_" not in diff.text
    for name in (".env", "moved/.env", "new.env", "innocent.txt", "token.txt"):
        assert (await world.get(task, f"files/{name}")).status_code == 404
    assert (await world.undo(task)).json()["complete"] and tree(world.folder) == before
    assert PASSWORD.encode() not in world.stored() and b"ghp_" not in world.stored()


async def test_an_approved_edit_of_a_secret_can_be_undone(world):
    before = world.put({".env": f"DB_PASSWORD={PASSWORD}\nPORT=1\n"})
    task = await world.run(opaque("true"), edit(".env", "PORT=1", "PORT=2"))
    await world.rig.answer(task, True)
    assert (await world.get(task, "diff")).text == "" and tree(world.folder) != before
    assert (await world.undo(task)).json()["protected"] == 1 and tree(world.folder) == before


async def test_a_link_that_replaces_a_folder_leads_nowhere(world, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_FILE_BYTES", 5)
    world.put({"docs/a.txt": "one"})
    task = await world.run(edit("docs/a.txt", "one", "two"), write("docs/big.txt", "too large"))
    (world.folder / "docs").rename(tmp_path / "outside")
    (world.folder / "docs").symlink_to(tmp_path / "outside")
    outside = tree(tmp_path / "outside")
    assert (await world.get(task, "files/docs/big.txt")).status_code == 409
    assert not (await world.undo(task, force=True)).json()["complete"]
    assert tree(tmp_path / "outside") == outside


async def test_a_file_past_the_limit_is_served_and_moved_back_but_never_lost(world, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_FILE_BYTES", 10)
    before = world.put({"big.log": "x" * 100, "other.log": "y" * 100})
    moved = await world.run(opaque("mkdir old; mv big.log old/; echo new >big.log; seq 20 >made.txt"))
    assert (await world.get(moved, "files/made.txt")).text.split()[-1] == "20"
    assert (await world.undo(moved)).json()["complete"] and tree(world.folder) == before

    packed = await world.run(opaque("gzip other.log"))
    listing = (await world.get(packed)).json()
    assert not listing["complete"] and "other.log cannot be put back" in listing["notes"][0]
    assert "no copy" in await hooks.roll_back(world.context(packed))
    assert (await world.undo(packed)).status_code == 409 and (world.folder / "other.log.gz").exists()


async def test_a_file_that_found_no_room_is_copied_when_a_call_names_it(world, monkeypatch):
    before = world.put({"a.txt": "one"})
    with monkeypatch.context() as patch:
        patch.setattr(recorder, "MAX_LOOK_BYTES", 0)
        await world.run(opaque("true"))
    assert (await world.undo(await world.run(bash("rm a.txt")))).is_success and tree(world.folder) == before


def test_a_task_from_before_the_record_says_so(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "store/format_1/tuppence.db", (home := Home(tmp_path)).database)
    with closing(open_database(home.database)) as db:
        task = db.execute("SELECT id FROM tasks WHERE NOT pruned ORDER BY number DESC").fetchone()[0]
        assert "before changes to files" in TaskFiles.of(db, home, task).undo(task, force=False).notes[0]


async def test_what_is_not_recorded_is_said(world, monkeypatch):
    world.put({"node_modules/a/index.js": "a", "a.py": ""})
    git(world.folder, "init")
    commit = "git add a.py; git -c user.name=A -c user.email=a@example.com commit -m x"
    task = await world.run(opaque(f"mkdir node_modules/b __pycache__; echo >__pycache__/a.pyc; {commit}"))
    listing = (await world.get(task)).json()
    assert listing["files"] == [] and not listing["complete"]
    assert "commit" in listing["notes"][0] and "node_modules" in listing["notes"][1]
    assert "commit" in await hooks.roll_back(world.context(task))

    monkeypatch.setattr(scan, "MAX_ENTRIES", 2)
    huge = await world.run(opaque("echo >b.txt"), write("node_modules/a/c.js", "c"))
    outcome = (await world.undo(huge)).json()
    assert outcome["reverted"] == ["node_modules/a/c.js"] and "over 2 files" in outcome["notes"][0]
    assert "over 2 files" in await hooks.roll_back(world.context(huge))


async def test_a_roll_back_covers_subagents_and_verify_and_leaves_no_record(world):
    before = world.put({"a.txt": "one"})
    child = Call("Task", {"goal": world.script(write("child.txt", "x"))})
    task = await world.run(child, edit("a.txt", "one", "two"), verify="(echo >coverage.txt)")
    context = world.context(task)
    assert [*await world.listed(task)] == ["a.txt", "child.txt", "coverage.txt"]
    assert [await hooks.roll_back(context), await hooks.roll_back(context)] == [None, None]
    assert tree(world.folder) == before and await world.listed(task) == {}


async def test_a_private_folder_gives_what_was_made_and_not_what_was_attached(world):
    files = [{"name": "in.txt", "content": "attached"}]
    task = await world.run(opaque("tr a-z A-Z <in.txt >out.txt"), workspace=None, files=files)
    assert await world.listed(task) == {"out.txt": "created"}
    assert (await world.get(task, "files/out.txt")).text == "ATTACHED"
    emptied = await world.run(bash("rm in.txt"), workspace=None, files=files)
    await world.undo(emptied)
    assert (world.rig.home.workspace(emptied) / "in.txt").read_text() == "attached"


async def test_reading_costs_nothing(world):
    world.put({"a.txt": "one"})
    task = await world.run(Call("Read", {"file_path": "a.txt"}), bash("ls -l | head -3; grep -rn 'o.*' ."))
    assert (await world.get(task)).json()["files"] == [] and not world.rig.home.changes.exists()


async def test_a_name_that_is_not_utf8_is_served_and_undone(world):
    task = await world.run(opaque(r"echo hi >$'caf\xe9\n.txt'"))
    assert await world.listed(task) == {"caf\ufffd\n.txt": "created"}
    assert (await world.get(task, "files/caf\ufffd%0A.txt")).text == "hi\n"
    assert (await world.undo(task)).is_success and os.listdir(world.folder) == []  # noqa: PTH208


async def test_a_key_reaches_only_its_own_tasks_files(world):
    http = http_for(world.rig)
    key = (await http.post("/v1/keys", json={"name": "one", "daily_usd": "1", "profiles": ["all"]})).json()
    headers = {"Authorization": f"Bearer {key['secret']}"}
    body = {"prompt": world.script(write("a.txt", "its own")), "profile": "all"}
    own = (await http.post("/v1/tasks?wait=30", json=body, headers=headers)).json()["id"]
    other = await world.run(write("a.txt", "the operator's"))
    for task, status in ((own, 200), (other, 404)):
        for path in ("files", "files/a.txt", "diff"):
            assert (await world.get(task, path, headers=headers)).status_code == status
        assert (await http.post(f"/v1/tasks/{task}/undo", headers=headers)).status_code == status


async def test_what_a_long_command_does_not_name_is_in_doubt(world, monkeypatch):
    world.put(
        {"in/a.txt": "moved", "gen.sh": "echo >named.txt; echo >other.txt", "sort.sh": "mv in/a.txt out"}
    )
    quick = await world.run(bash("sh gen.sh named.txt"))
    assert [(f["path"], f["inferred"]) for f in (await world.get(quick)).json()["files"]] == [
        *(("named.txt", False), ("other.txt", True))
    ]
    assert (await world.undo(quick)).json()["complete"]

    monkeypatch.setattr(calls, "LONG_CALL_S", 0)
    slow = await world.run(bash("sh gen.sh named.txt"))
    assert "someone else" in await hooks.roll_back(world.context(slow))
    (named := world.folder / "named.txt").write_text("edited")
    refusal = (await world.undo(slow)).json()["error"]["message"]
    assert "named.txt" in refusal and "other.txt" in refusal
    named.write_text("\n")
    assert (await world.undo(slow)).json()["reverted"] == ["named.txt"]
    assert (await world.undo(slow, force=True)).json()["reverted"] == ["other.txt"]
    half_named = await world.run(bash("sh sort.sh out"))
    assert (await world.undo(half_named)).status_code == 409 and (world.folder / "out").exists()


async def test_a_store_that_cannot_be_written_stops_no_task(world):
    world.rig.home.changes.touch()
    task = await world.run(write("a.txt", "made"))
    assert (world.folder / "a.txt").exists() and not (await world.get(task)).json()["complete"]
    assert await hooks.roll_back(world.context(task))
