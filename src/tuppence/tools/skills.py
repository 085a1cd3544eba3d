"""Skills in the Agent Skills format: a folder with a SKILL.md, and whatever files that refers to."""

import os
import re
import stat
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import yaml

from tuppence.config.settings import Settings
from tuppence.core.encodings import NOT_TEXT, text_of
from tuppence.core.messages import Json
from tuppence.core.text import shorten, well_formed
from tuppence.tools.base import ToolError
from tuppence.tools.builtin.guarded_files import is_named_a_secret
from tuppence.tools.builtin.workspace import MAX_PATH_CHARS, real

MAX_SKILL_BYTES = 100_000
MAX_FILE_BYTES = 1_000_000
MAX_FRONT_CHARS = 10_000
MAX_DESCRIPTION_CHARS = 1_024
MAX_NAME_CHARS = 64
MAX_FILES_NAMED = 30

_FILE_NAMES = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_BARE_DESCRIPTION = re.compile(r"^(description:)[ \t]+(?![\"'|>\s])", re.MULTILINE | re.IGNORECASE)
_QUALIFIER = re.compile(r"\([^()]*\)")


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    body: str
    tools: tuple[str, ...]
    """Revealed when it is activated, if the task may use them. A skill grants nothing."""
    folder: Path


def load_skills(settings: Settings) -> tuple[dict[str, Skill], list[str]]:
    """The skills sorted by name, and a line for each that cannot be used. Reads only files that have changed."""
    skills: dict[str, Skill] = {}
    problems = []
    for root in settings.skill_folders:
        try:
            names = sorted(os.listdir(root))  # noqa: PTH208
        except OSError as error:
            if settings.config.skills.folders or not isinstance(error, FileNotFoundError):
                problems.append(f"{root}: cannot be read: {error.strerror}")
            continue
        is_one = any(name in _FILE_NAMES for name in names)
        for folder in [root] if is_one else [root / name for name in names if not name.startswith(".")]:
            found = _skill_in(folder)
            if isinstance(found, str):
                problems.append(found)
            elif found and (first := skills.setdefault(found.name, found)).folder != found.folder:
                problems.append(f"{folder}: the name {found.name!r} is taken by {first.folder}; rename one")
    return dict(sorted(skills.items())), problems


def read_skill_file(skill: Skill, relative: str) -> str:
    shown = shorten(relative, 200)
    if "\0" in relative or len(relative) > MAX_PATH_CHARS:
        raise ToolError("That is not a path.")
    path = real(skill.folder / relative)
    if not path.is_relative_to(skill.folder):
        raise ToolError(f"{shown} is outside the skill's folder. Use a path relative to it.")
    # A skill that is a clone, or has an .env beside its scripts, keeps its credentials there.
    if any(part.startswith(".") for part in path.relative_to(skill.folder).parts):
        raise ToolError(f"{shown} is hidden, and so is not part of the skill.")
    if is_named_a_secret(str(path.relative_to(skill.folder))):
        raise ToolError(f"{shown} may hold secrets, and so is not part of the skill.")
    try:
        return _read(path, MAX_FILE_BYTES)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise ToolError(f"{skill.name} has no file {shown}. It has: {', '.join(_files(skill))}.") from None
    except OSError as error:
        raise ToolError(f"{shown}: {error.strerror}.") from None
    except ValueError as error:
        raise ToolError(f"{shown} {error}.") from None


def _files(skill: Skill) -> list[str]:
    found: list[str] = []
    for folder, folders, names in islice(os.walk(skill.folder), MAX_FILES_NAMED):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        inside = Path(folder).relative_to(skill.folder)
        found += [str(inside / name) for name in sorted(names) if not name.startswith(".")]
    return found[:MAX_FILES_NAMED]


def _skill_in(folder: Path) -> Skill | str | None:
    for name in _FILE_NAMES:
        try:
            info = (folder / name).stat()
        except FileNotFoundError:
            continue
        except NotADirectoryError:
            if folder.suffix.lower() == ".md" and folder.stem.lower() != "readme":
                return f"{folder}: is not in a folder of its own; move it to {folder.stem}/SKILL.md"
            return None
        except OSError as error:
            return f"{folder}: cannot be read: {error.strerror}"
        return _load(folder / name, (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns))
    return f"{folder}: has no SKILL.md; add one"


@lru_cache(maxsize=4096)
def _load(path: Path, _stamp: tuple[int, ...]) -> Skill | str:
    try:
        return _parse(_read(path, MAX_SKILL_BYTES), path.parent)
    except OSError as error:
        return f"{path}: cannot be read: {error.strerror}"
    except ValueError as error:
        return f"{path}: {error}"


def _read(path: Path, max_bytes: int) -> str:
    info = path.stat()
    if not (stat.S_ISREG(info.st_mode) or stat.S_ISDIR(info.st_mode)):
        raise ValueError("is not a regular file")
    if info.st_size > max_bytes:
        raise ValueError(f"is over the limit of {max_bytes:,} bytes; split it into several files")
    if (text := text_of(path.read_bytes())) is None:
        raise ValueError(NOT_TEXT)
    return text


def _parse(text: str, folder: Path) -> Skill:
    if not (front := _FRONT.match(text)):
        raise ValueError("should begin with a name and a description, between two lines of ---")
    fields = _fields(front[1], text.count("\n", 0, front.start(1)))
    name, description = fields.get("name") or folder.name, fields.get("description")
    name = re.sub(r"\s+", "-", name.strip().lower()) if isinstance(name, str) else ""
    if not (len(name) <= MAX_NAME_CHARS and re.fullmatch(r"\w[\w-]*", name)):
        raise ValueError(f"name: should be up to {MAX_NAME_CHARS} letters, digits and hyphens")
    if not (isinstance(description, str) and description.strip()):
        raise ValueError("description: should say what the skill does and when to use it")
    if not (body := text[front.end() :].strip()):
        raise ValueError("has no instructions; write them below the second ---")
    description = shorten(well_formed(description), MAX_DESCRIPTION_CHARS)
    return Skill(name, description, body, _tools(fields.get("allowed-tools", "")), real(folder))


def _fields(front: str, lines_before: int) -> Json:
    if len(front) > MAX_FRONT_CHARS:
        raise ValueError(f"has more than {MAX_FRONT_CHARS:,} characters between the lines of ---")
    try:
        # Descriptions are prose, in which people write colons and hashes without quoting them.
        data = yaml.load(_BARE_DESCRIPTION.sub(r"\1 >-\n ", front), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        try:
            data = yaml.load(front, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = lines_before + 1 + (error.problem_mark.line if error.problem_mark else 0)
            raise ValueError(f"line {line}: {error.problem}") from None
        except (yaml.YAMLError, RecursionError):
            data = None
    if not isinstance(data, dict):
        raise ValueError("should hold keys and values between the lines of ---, such as `name: refunds`")
    return {key.lower().replace("_", "-"): value for key, value in data.items()}


def _tools(allowed: object) -> tuple[str, ...]:
    entries = allowed if isinstance(allowed, list) else [allowed]
    if not all(isinstance(entry, str) for entry in entries):
        raise ValueError("allowed-tools: should be names, separated by spaces or commas")
    text, removed = " ".join(map(str, entries)), 1
    while removed:
        text, removed = _QUALIFIER.subn(" ", text)
    return tuple(dict.fromkeys(text.replace(",", " ").split()))
