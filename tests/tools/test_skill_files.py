import os

import pytest

from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.tools.base import ToolError
from tuppence.tools.skills import Skill, load_skills, read_skill_file

CLEAN = """---
name: refunds
description: "Refund an order. Use when: a customer asks about order #12"
allowed-tools: Bash(git diff:*, $(x y)) Read mcp__shop__*
metadata: {version: 1.0}
---
Check the order.

---
Then refund it.
"""
QUOTED = CLEAN.splitlines()[2]


@pytest.fixture
def put(tmp_path):
    def put(path, data=CLEAN):
        (path := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return put


@pytest.fixture
def load(tmp_path, put):
    return lambda config="": load_skills(
        load_settings(Home(tmp_path / "home"), put("config.yaml", config), {})
    )


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "\n" + CLEAN.replace("---\n", "--- \n", 2),
        CLEAN.replace('"', ""),
        CLEAN.replace('"', "").replace(" Use", "\n  Use"),
        CLEAN.replace(
            QUOTED, "description: |\n  Refund an order.\n  Use when: a customer asks about order #12"
        ),
        CLEAN.replace("name: refunds\n", ""),
        CLEAN.replace("name: refunds", "Name: Refunds").replace("allowed-tools", "allowed_tools"),
        CLEAN.replace(" Read ", ", Read, "),
        CLEAN.replace(" Bash(git diff:*, $(x y)) Read ", "\n- Bash(git diff:*)\n- Bash(ls)\n- Read\n- "),
    ],
    ids=range(10),
)
def test_a_skill_is_read_as_people_save_it(load, put, data):
    folder = put("skills/refunds/SKILL.md", data).parent
    description = "Refund an order. Use when: a customer asks about order #12"
    body, tools = "Check the order.\n\n---\nThen refund it.", ("Bash", "Read", "mcp__shop__*")
    assert load() == ({"refunds": Skill("refunds", description, body, tools, folder)}, [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("# Refunds", "should begin with a name"),
        ("---\nname: a\n---\nBody", "description: should say"),
        ("---\ndescription: A\n---\n", "has no instructions"),
        ("---\nname: ../a\ndescription: A\n---\nBody", "name: should be"),
        ("---\ndescription: A\nname: a: b\n---\nBody", "line 3: mapping values"),
        ("---\njust words\n---\nBody", "should hold keys and values"),
        ("---\na: " + "[" * 600 + "\n---\nBody", "should hold keys and values"),
        ("---\ndescription: A\nallowed-tools: {a: b}\n---\nBody", "allowed-tools: should be names"),
        (CLEAN.encode() + b"\0", "not UTF-8"),
        (CLEAN + "x" * 100_000, "over the limit"),
    ],
    ids=range(10),
)
def test_a_bad_skill_is_named_and_the_others_stand(load, put, data, cause):
    put("skills/refunds/SKILL.md")
    path = put("skills/bad/SKILL.md", data)
    skills, [problem] = load()
    assert [*skills] == ["refunds"] and problem.startswith(f"{path}: ") and cause in problem


def test_folders_are_searched_in_order(load, put):
    first = put("skills/z/SKILL.md").parent
    put("home/skills/refunds/SKILL.md")
    put("home/skills/a/skill.md", CLEAN.replace("refunds", "alerts"))
    for ignored in ("skills/README.md", "skills/.git/config", "skills/loose.md", "skills/empty/notes.txt"):
        put(ignored)
    skills, problems = load()
    assert [*skills] == ["alerts", "refunds"] and skills["refunds"].folder == first
    causes = ("has no SKILL.md", "move it to loose/SKILL.md", "is taken by")
    assert all(cause in problem for cause, problem in zip(causes, problems, strict=True))
    skills, [problem] = load("skills: {folders: [home/skills/a, gone]}")
    assert [*skills] == ["alerts"] and "gone: cannot be read" in problem


def test_a_file_is_read_again_only_when_it_changes(load, put):
    path = put("skills/refunds/SKILL.md")
    assert load()[0]["refunds"] is load()[0]["refunds"]
    put(path, CLEAN + "And say so.")
    assert load()[0]["refunds"].body.endswith("And say so.")
    path.unlink()
    assert load()[0] == {}


def test_other_files_are_read_only_from_inside_the_folder(load, put, tmp_path):
    folder = put("skills/refunds/SKILL.md").parent
    for name, data in {
        "docs/rules.md": "30 days\r\n",
        ".env": "A=1",
        "a.png": b"\0",
        "big": "x" * 1_000_001,
    }.items():
        put(folder / name, data)
    (folder / "link").symlink_to(tmp_path / "config.yaml")
    os.mkfifo(folder / "pipe")
    skill = load()[0]["refunds"]
    assert (
        read_skill_file(skill, "./docs/rules.md")
        == read_skill_file(skill, f"{folder}/docs/rules.md")
        == "30 days\n"
    )
    for name, cause in {
        "../../config.yaml": "outside",
        "link": "outside",
        ".env": "hidden",
        "a.png": "not UTF-8",
        "big": "over the limit",
        "pipe": "not a regular file",
        "a\0": "not a path",
        "rules.md": "It has: SKILL.md, .*docs/rules.md",
        "docs": "has no file",
    }.items():
        with pytest.raises(ToolError, match=cause):
            read_skill_file(skill, name)
