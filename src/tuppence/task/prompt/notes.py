"""Reading the operator's notes (SOUL.md, AGENTS.md, MEMORY.md and so on), which go into prompts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tuppence.config.settings import Settings
from tuppence.core.encodings import NOT_TEXT, text_of
from tuppence.core.errors import ConfigError

STABLE = ("SOUL.md", "AGENTS.md", "TOOLS.md")
MEMORY, CONTEXT = "MEMORY.md", "CONTEXT.md"
NAMES = (*STABLE, MEMORY, CONTEXT)
MEMORY_FOLDER = "memory"


@dataclass(frozen=True, slots=True)
class Notes:
    texts: Mapping[str, str]
    memory: Path | None = None
    """The folder of notes that the memory index names."""


def read_notes(settings: Settings, with_memory: bool = True) -> Notes:
    """From beside the config, or else from the home. Never from a workspace, which a model may write."""
    limit = settings.config.prompt.total_chars
    names = (name for name in NAMES if with_memory or name != MEMORY)
    texts = {name: _read(path, limit) for name in names if (path := _find(settings, name))}
    folder = _find(settings, MEMORY_FOLDER) if with_memory else None
    return Notes({name: text for name, text in texts.items() if text}, folder)


def pinned_lines(notes: Notes) -> list[str]:
    """What MEMORY.md holds, without its headings and bullets."""
    lines = (line.strip() for line in notes.texts.get(MEMORY, "").splitlines())
    return [line.removeprefix("- ").removeprefix("* ") for line in lines if line and not line.startswith("#")]


def note_paths(settings: Settings) -> Sequence[Path]:
    """Every place beside the config where one is looked for, to be kept from tools."""
    return _spellings(settings.path.parent, *NAMES, MEMORY_FOLDER) if settings.path else ()


def _find(settings: Settings, name: str) -> Path | None:
    folders = (settings.path.parent, settings.home.path) if settings.path else (settings.home.path,)
    return next((path for folder in folders for path in _spellings(folder, name) if path.exists()), None)


@lru_cache(maxsize=256)
def _spellings(folder: Path, *names: str) -> tuple[Path, ...]:
    cases = (str, str.lower, str.capitalize, str.upper)
    return tuple(dict.fromkeys(folder / case(name) for name in names for case in cases))


def _read(path: Path, max_chars: int) -> str:
    try:
        text = text_of(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    if text is None:
        raise ConfigError(f"{path} {NOT_TEXT}, then resume")
    return text[: max_chars + 1].strip()
