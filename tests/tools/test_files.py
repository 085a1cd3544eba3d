import asyncio
import os
import random
import re
from pathlib import Path

import pytest

from document_files import pdf, scanned, word
from tuppence.tools.builtin.edit import replace
from tuppence.tools.builtin.workspace import Workspace

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize("data", [b"a\nb\n", b"a\nb", b"a\r\nb\r\n", b"a\rb\r", BOM + b"a\r\nb\n"])
async def test_read_and_grep_see_the_same_lines_however_the_file_was_saved(bench, data):
    bench.put("f.txt", data)
    assert await bench.ok("Read", file_path="f.txt") == "1\ta\n2\tb"
    assert await bench.ok("Grep", pattern="^[ab]$", output_mode="content") == "f.txt:1:a\nf.txt:2:b"


async def test_read_pages_by_lines(bench):
    path = bench.put("f.txt", "a\nb\x0c\u2028\nc\nd\n")
    page = await bench.ok("Read", file_path=str(path), offset=2, limit=2.0)
    assert page == "2\tb\x0c\u2028\n3\tc\n[Lines 2-3 of 4. Continue with offset=4.]"
    assert "the last line is 4" in await bench.error("Read", file_path="f.txt", offset=10**30)


async def test_following_reads_directions_yields_the_whole_file(bench):
    bench.load(max_output_chars=1000)
    rng = random.Random(1)
    lines = ["".join(rng.choices("abc", k=rng.choice([0, 5, 90, 600, 2500]))) for _ in range(40)]
    bench.put("f.txt", "\n".join(lines) + "\n")
    seen, position = [""] * 40, {"offset": 1}
    while position:
        page = await bench.ok("Read", file_path="f.txt", **position)
        for number, text in re.findall(r"^(\d+)\t(.*)$", page, re.M):
            seen[int(number) - 1] += text
        position = {name: int(value) for name, value in re.findall(r"(offset|column)=(\d+)", page)}
    assert seen == lines


async def test_read_says_when_a_file_is_empty_or_not_utf8(bench):
    bench.put("empty")
    bench.put("latin", "café déjà vu, ".encode() + b"\xe9")
    assert await bench.ok("Read", file_path="empty") == "[The file is empty.]"
    assert (await bench.ok("Read", file_path="latin")).startswith(
        "1\tcafé déjà vu, \ufffd\n[The file is not UTF-8"
    )


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("missing", "does not exist"),
        ("binary", "is binary"),
        ("large", "101 bytes; the limit is 100"),
        ("fifo", "is a FIFO"),
        (".", "is a folder"),
        ("loop", "link that loops"),
        ("binary/x", "Not a directory"),
        ("", "is empty"),
        ("a\0b", "NUL"),
        ("a" * 300, "too long"),
    ],
)
async def test_read_and_edit_refuse_with_a_cause(bench, path, cause):
    bench.load(max_file_bytes=100)
    bench.put("binary", b"\x89PNG\0")
    bench.put("large", "x" * 101)
    os.mkfifo(bench.workspace / "fifo")
    (bench.workspace / "loop").symlink_to("loop")
    assert cause in await bench.error("Read", file_path=path)
    assert cause in await bench.error("Edit", file_path=path, old_string="x", new_string="y")


async def test_read_refuses_a_device(bench):
    bench.set(workspace=Path("/dev"))
    assert "is a device" in await bench.error("Read", file_path="zero")


async def refusals(bench, path):
    return [
        await bench.error("Read", file_path=path),
        await bench.error("Write", file_path=path, content="changed"),
        await bench.error("Edit", file_path=path, old_string="private", new_string="changed"),
        await bench.error("Grep", pattern="private", path=path),
        await bench.error("Glob", pattern=path),
    ]


@pytest.mark.parametrize(
    "path", ["../workspace-2/f", "{folder}/workspace-2/f", "to_file", "to_folder/f", "dangling", "~/f"]
)
async def test_nothing_outside_the_workspace_is_reached(bench, path, monkeypatch):
    outside = bench.put("../workspace-2/f", "private").resolve()
    monkeypatch.setenv("HOME", str(outside.parent))
    (bench.workspace / "to_file").symlink_to(outside)
    (bench.workspace / "to_folder").symlink_to(outside.parent)
    (bench.workspace / "dangling").symlink_to(outside.parent / "new")
    for error in await refusals(bench, path.format(folder=bench.folder)):
        assert "outside the workspace" in error
    assert [file.read_text() for file in outside.parent.iterdir()] == ["private"]


@pytest.mark.parametrize("path", ["home/token", "home/new", "config.yaml", "link", "hard", "later.yaml"])
async def test_protected_paths_inside_the_workspace_are_not_reached(bench, path):
    token, config = bench.put("home/token", "private"), bench.put("config.yaml", "private")
    (bench.workspace / "link").symlink_to(token)
    (bench.workspace / "hard").hardlink_to(config)
    bench.set(protected=(token.parent, config, bench.workspace / "later.yaml"))
    for error in await refusals(bench, path):
        assert "protected" in error
    assert await bench.ok("Glob", pattern="**") == "No matches."
    assert token.read_text() == config.read_text() == "private"


async def test_a_workspace_inside_the_home_is_usable_but_the_home_itself_is_not(bench):
    bench.set(protected=(bench.folder,))
    await bench.ok("Write", file_path="f", content="x")
    assert await bench.ok("Glob", pattern="*") == "f"
    bench.set(workspace=bench.folder)
    assert "protected" in await bench.error("Read", file_path="workspace/f")


def test_a_link_swapped_in_after_the_check_is_not_followed(bench):
    outside = bench.put("../outside/f", "private")
    workspace = Workspace(bench.context)
    path = workspace.resolve("folder/f")
    (bench.workspace / "folder").symlink_to(outside.parent)
    with pytest.raises(OSError):
        workspace.read(path, 100)
    with pytest.raises(OSError):
        workspace.write(path, b"changed")
    assert outside.read_text() == "private"


async def test_write_makes_folders_and_keeps_modes_and_links(bench):
    assert await bench.ok("Write", file_path="a/b/f", content="é\r\n") == "Wrote 4 bytes to a/b/f."
    path = bench.workspace / "a/b/f"
    assert path.read_bytes() == "é\r\n".encode()
    path.chmod(0o751)
    (bench.workspace / "link").symlink_to(path)
    await bench.ok("Write", file_path="link", content="new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o751)
    path.chmod(0o444)
    assert "read-only" in await bench.error("Write", file_path="link", content="newer")


async def test_a_failed_write_leaves_the_old_file_and_no_draft(bench, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = bench.put("f", "old")
    await bench.ok("Read", file_path="f")
    monkeypatch.setattr(os, "fsync", full)
    assert await bench.error("Write", file_path="f", content="new") == "f: No space left on device."
    assert path.read_text() == "old"
    assert list(bench.workspace.iterdir()) == [path]


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc", "b", "x\ny", b"a\nx\ny\nc"),
        (BOM + b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", BOM + b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
        (b"a\nb\r\nc\rd\n", "b\nc", "x", b"a\nx\rd\n"),
        (b"a\r\nb\nc\n", "a\nb", "x\ny\nz", b"x\r\ny\nz\nc\n"),
        (b"caf\xe9 5\n", "5", r"\1 $0", b"caf\xe9 \\1 $0\n"),
    ],
)
async def test_edit_keeps_every_byte_that_it_does_not_replace(bench, before, old, new, after):
    path = bench.put("f", before)
    await bench.ok("Edit", file_path="f", old_string=old, new_string=new)
    assert path.read_bytes() == after


def test_editing_a_crlf_file_equals_editing_its_lf_form():
    rng = random.Random(2)
    for _ in range(500):
        text = "".join(rng.choices("ab\n", k=30)) + "\n"
        start = rng.randrange(30)
        old, new = text[start : start + rng.randint(1, 4)], "x" + "\n" * rng.randrange(2)
        edited, count = replace(
            text.replace("\n", "\r\n").encode(), old, new, replace_all=True, max_bytes=999
        )
        assert edited.decode() == text.replace(old, new).replace("\n", "\r\n")
        assert count == text.count(old)


@pytest.mark.parametrize(
    ("before", "arguments", "cause"),
    [
        (b"a a a", {}, "occurs 3 times"),
        (b"aaa", {"old_string": "aa"}, "occurs 2 times"),
        (b"z", {}, "not found"),
        (b"a", {"old_string": ""}, "is empty"),
        (b"a", {"new_string": "a"}, "the same"),
        (b"a \xc3\xa9\xe9", {"new_string": "é"}, "not UTF-8"),
        (b"a caf\xe9", {"old_string": "caf", "new_string": "→"}, "is in cp1252, which has no '→'"),
        (b"\x81\x7f\x83A", {"old_string": "A"}, "inside one of its characters"),
        (b"a" * 50, {"new_string": "bbb", "replace_all": True}, "too large"),
    ],
)
async def test_a_refused_edit_changes_nothing(bench, before, arguments, cause):
    bench.load(max_file_bytes=100)
    path = bench.put("f", before)
    assert cause in await bench.error(
        "Edit", file_path="f", **{"old_string": "a", "new_string": "b"} | arguments
    )
    assert path.read_bytes() == before


async def test_parallel_edits_of_one_file_all_land(bench):
    path = bench.put("f", "".join(f"<{n}>" for n in range(30)))
    await asyncio.gather(
        *(bench.ok("Edit", file_path="f", old_string=f"<{n}>", new_string=f"[{n}]") for n in range(30))
    )
    assert path.read_text() == "".join(f"[{n}]" for n in range(30))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
async def test_a_file_from_windows_is_read_and_keeps_its_encoding(bench, encoding):
    def saved(text):
        return ("\ufeff" * ("16" in encoding) + text).encode(encoding)

    path = bench.put("f.txt", saved("Zoë’s café\r\n5 €\r\n"))
    assert await bench.ok("Read", file_path="f.txt") == "1\tZoë’s café\n2\t5 €"
    await bench.ok("Edit", file_path="f.txt", old_string="café\n5", new_string="crêpe\n6")
    assert path.read_bytes() == saved("Zoë’s crêpe\r\n6 €\r\n")
    await bench.ok("Write", file_path="f.txt", content="Größe\n")
    assert path.read_bytes() == saved("Größe\r\n")


async def test_a_secret_is_guarded_in_utf16_and_in_a_document(bench):
    token = "sk-ant-" + "a" * 30
    for name, data in (("a.txt", token.encode("utf-16")), ("b.docx", word(token))):
        bench.put(name, data)
        assert (await bench.call("Read", file_path=name)).status == "needs_approval"


async def test_a_document_is_read_in_pages_and_never_written_over(bench):
    path = bench.put("terms.pdf", data := pdf("One", "Two", scanned))
    first = await bench.call("Read", file_path="terms.pdf", limit=3)
    assert first.content.startswith("1\t[Page 1]\n2\tOne") and "offset=4" in first.content
    assert len(first.images) == 1
    assert await bench.ok("Read", file_path="terms.pdf", pages="2") == "1\t[Page 2]\n2\tTwo"
    assert "not text" in await bench.error("Edit", file_path="terms.pdf", old_string="1", new_string="2")
    assert "would destroy" in await bench.error("Write", file_path="terms.pdf", content="x")
    assert path.read_bytes() == data
    bench.put("old.doc", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    assert "old.doc is in an old Office format" in await bench.error("Read", file_path="old.doc")
