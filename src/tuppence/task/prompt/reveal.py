"""Showing the model a deferred tool's schema or a skill's body, once for as long as it stays in view."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from tuppence.core.text import shorten
from tuppence.task.prompt.catalogues import schema_line
from tuppence.tools.skills import Skill
from tuppence.tools.toolset import Toolset

BRIEF_DESCRIPTION_CHARS = 100


class Shown(NamedTuple):
    text: str = ""
    keys: tuple[str, ...] = ()


def reveal_tools(
    names: Iterable[str], toolset: Toolset, visible: Container[str], max_chars: int, receipts: bool = False
) -> Shown:
    """The first schema is given whatever its size, so that asking for a tool by name always works."""
    lines: list[str] = []
    keys: list[str] = []
    for name in dict.fromkeys(names):
        if name not in toolset.deferred or (key := f"tool:{name}") in visible:
            lines += [f"{name}: its schema is already above."] if receipts else []
            continue
        spec = toolset.deferred[name].spec
        if len(line := schema_line(spec)) <= max_chars or not keys:
            lines.append(line)
            keys.append(key)
            max_chars -= len(line)
        else:
            lines.append(
                f"{name}: {shorten(spec.description, BRIEF_DESCRIPTION_CHARS)} (search by name for its schema)"
            )
    return Shown("\n".join(lines), tuple(keys))


def activate(skill: Skill, visible: Container[str]) -> Shown:
    if (key := f"skill:{skill.name}") in visible:
        return Shown(f"The skill {skill.name} is already loaded above.")
    return Shown(f'<skill name="{skill.name}" folder="{skill.folder}">\n{skill.body}\n</skill>', (key,))


def headed(tools: Shown) -> str:
    return f"Deferred tools that may help, for CallDeferredTool:\n{tools.text}" if tools.text else ""


def likely_count(toolset: Toolset, most: int) -> int:
    """How many tools to reveal unasked. Few of a short list, which is in view, since each task pays for a schema."""
    return min(most, max(1, len(toolset.deferred) // 3))
