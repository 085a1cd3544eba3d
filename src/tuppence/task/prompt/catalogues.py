"""The lists of deferred tools and of skills in the system prompt, each in as much detail as fits."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

from tuppence.core.messages import ToolSpec
from tuppence.core.text import shorten
from tuppence.tools.base import Tool
from tuppence.tools.skills import Skill

TOOLS_HEADING = "Deferred tools. Call one with CallDeferredTool; ToolSearch gives its schema."
SKILLS_HEADING = "Skills. When one fits the task, load it with the Skill tool before you start."
CATALOGUE_SHARE = 0.01
MIN_CATALOGUE_CHARS = 1500
"""Above this, a catalogue takes only that share of what the schemas would, or deferring would save too little."""


def tool_catalogue(deferred: Mapping[str, Tool], max_lines: int, max_chars: int) -> str:
    """When room is short, arguments are dropped first, then descriptions. An MCP server's text is never included."""
    if not deferred:
        return ""
    whole = sum(len(schema_line(tool.spec)) for tool in deferred.values())
    room = min(max_chars, max(MIN_CATALOGUE_CHARS, int(whole * CATALOGUE_SHARE)))
    names = _interleaved(deferred)[: max_lines if len(deferred) <= max_lines else max_lines - 1]
    forms = [
        [_tool_line(deferred[name], chars, signed) for name in names]
        for chars, signed in ((120, True), (60, False), (0, False))
    ]
    return _listed(TOOLS_HEADING, forms, len(deferred), room)


def skill_catalogue(skills: Sequence[Skill], max_chars: int) -> str:
    forms = [
        [_line(skill.name, skill.description, chars) for skill in skills] for chars in (1024, 250, 80, 0)
    ]
    return _listed(SKILLS_HEADING, forms, len(skills), max_chars) if skills else ""


def schema_line(spec: ToolSpec) -> str:
    fields = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))


def _tool_line(tool: Tool, chars: int, signed: bool) -> str:
    spec = tool.spec
    if tool.server:
        return f"- {spec.name}"
    required = spec.parameters.get("required", ())
    arguments = ", ".join(
        name + "?" * (name not in required) for name in spec.parameters.get("properties", ())
    )
    return _line(spec.name + f"({arguments})" * signed, spec.description.partition(". ")[0], chars)


def _line(name: str, description: str, chars: int) -> str:
    return f"- {name}: {shorten(description, chars)}" if chars and description else f"- {name}"


def _interleaved(tools: Mapping[str, Tool]) -> list[str]:
    """Tuppence's own tools first, then one from each source in turn, so that a long list hides no server."""
    sources: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(tools):
        sources[tools[name].server or ""].append(name)
    own = [name for name in sources[""] if tools[name].run is None]
    in_turn = chain.from_iterable(zip_longest(*(sources[source] for source in sorted(sources))))
    return [*dict.fromkeys((*own, *filter(None, in_turn)))]


def _listed(heading: str, forms: Iterable[list[str]], total: int, max_chars: int) -> str:
    """The first form that fits, or else as many lines of the last as do."""
    room = max_chars - len(heading) - len(f"\n({total:,} more are not listed)")
    lines: list[str] = []
    for lines in forms:
        if sum(len(line) + 1 for line in lines) <= room:
            break
    kept = [line for line in lines if (room := room - len(line) - 1) >= 0]
    more = [f"({total - len(kept):,} more are not listed)"] if total > len(kept) else []
    return "\n".join((heading, *sorted(kept), *more))
