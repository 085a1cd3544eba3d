"""Grep's search. Options and output follow ripgrep, which is what models expect."""

from collections.abc import Callable, Iterator
from pathlib import Path

import regex

from tuppence.core.messages import Json
from tuppence.tools.base import ToolError
from tuppence.tools.builtin.glob_search import matcher
from tuppence.tools.builtin.text import as_utf8, decode, require_text
from tuppence.tools.builtin.walk import Walk
from tuppence.tools.documents.kinds import is_document
from tuppence.tools.output import has_surrogate, truncate

MAX_LINE_CHARS = 500

EXTENSIONS = {
    "c": "c,h",
    "cpp": "cpp,cc,cxx,hpp,hh,h",
    "csharp": "cs",
    "html": "html,htm",
    "javascript": "js,jsx,mjs,cjs",
    "js": "js,jsx,mjs,cjs",
    "kotlin": "kt,kts",
    "markdown": "md,markdown",
    "md": "md,markdown",
    "py": "py,pyi",
    "python": "py,pyi",
    "ruby": "rb",
    "rust": "rs",
    "sh": "sh,bash,zsh",
    "ts": "ts,tsx,mts,cts",
    "typescript": "ts,tsx,mts,cts",
    "yaml": "yaml,yml",
}
"""Values of `type`. Any other is taken as an extension."""


def grep(walk: Walk, arguments: Json) -> Iterator[str]:
    multiline = arguments.get("multiline", False)
    flags = (regex.IGNORECASE if arguments.get("-i") else 0) | (regex.S | regex.M if multiline else 0)
    try:
        pattern = regex.compile(arguments["pattern"], flags)
    except (regex.error, ValueError, OverflowError) as error:
        raise ToolError(f"pattern is not a valid regular expression: {error}.") from None
    mode = arguments.get("output_mode", "files_with_matches")
    for shown, text in _texts(walk, arguments):
        if not arguments["pattern"].isascii() and has_surrogate(text):
            walk.notes["Files that are not UTF-8, where only ASCII text can match"] += 1
        lines = text.removesuffix("\n").split("\n") if text else []
        hits = _spanning_hits(pattern, text, len(lines)) if multiline else _line_hits(pattern, lines)
        if mode == "files_with_matches":
            if next(hits, None):
                yield shown
        elif mode == "count":
            if count := sum(1 for _ in hits):
                yield f"{shown}:{count}"
        else:
            yield from _content(shown, lines, dict(hits), pattern, arguments)


def _texts(walk: Walk, arguments: Json) -> Iterator[tuple[str, str]]:
    workspace = walk.workspace
    start = workspace.resolve(arguments.get("path") or ".")
    if not start.is_dir():
        data = workspace.read(start, walk.max_file_bytes)
        workspace.require_readable(start, data, arguments["path"])
        yield workspace.show(start), decode(require_text(data, workspace.show(start))[0])
        return
    wanted = _file_filter(walk, start, arguments)
    for path, target in walk.files(start):
        if not wanted(path):
            continue
        try:
            data = workspace.read(target, walk.max_file_bytes)
        except (ToolError, OSError):
            walk.notes[f"Files not searched, being unreadable or over {walk.max_file_bytes:,} bytes"] += 1
            continue
        if workspace.is_secret(target, data, workspace.show(path)):
            walk.notes["Files not searched, since they may hold secrets"] += 1
        elif is_document(path.name, data):
            walk.notes["Documents and images not searched, which Read can take"] += 1
        elif b"\0" in (data := as_utf8(data)[0]):
            walk.notes["Files not searched, being binary"] += 1
        else:
            yield workspace.show(path), decode(data)


def _file_filter(walk: Walk, start: Path, arguments: Json) -> Callable[[Path], bool]:
    kind = arguments.get("type", "").lower().lstrip(".")
    endings = tuple(f".{extension}" for extension in EXTENSIONS.get(kind, kind).split(",")) if kind else ""
    glob = arguments.get("glob", "").removeprefix("./").removeprefix(f"{walk.workspace.root}/")
    if not glob:
        return lambda path: path.name.endswith(endings)
    # Models list several globs with commas or spaces, but either may also be part of one name.
    several = regex.findall(r"(?:\{[^{}]*\}|[^\s,])+", glob)
    matches = matcher(several if all("*" in part for part in several) else [glob], at_any_depth=True)
    # They also write a glob relative to either the searched folder or the workspace.
    either = all if glob.startswith("!") else any
    return lambda path: (
        path.name.endswith(endings)
        and either(matches(name) for name in (str(path.relative_to(start)), walk.workspace.show(path)))
    )


def _line_hits(pattern: regex.Pattern[str], lines: list[str]) -> Iterator[tuple[int, int]]:
    """The index of each matching line, and the column at which the match starts."""
    for index, line in enumerate(lines):
        if match := pattern.search(line):
            yield index, match.start()


def _spanning_hits(pattern: regex.Pattern[str], text: str, line_count: int) -> Iterator[tuple[int, int]]:
    index = position = unreported = 0
    for match in pattern.finditer(text):
        index += text.count("\n", position, match.start())
        position = match.start()
        last = min(index + text.count("\n", position, max(match.end() - 1, position)), line_count - 1)
        for line in range(max(index, unreported), last + 1):
            yield line, position - text.rfind("\n", 0, position) - 1 if line == index else 0
        unreported = last + 1


def _content(
    shown: str, lines: list[str], hits: dict[int, int], pattern: regex.Pattern[str], arguments: Json
) -> Iterator[str]:
    around = int(arguments.get("-C") or arguments.get("context") or 0)
    before, after = int(arguments.get("-B", around)), int(arguments.get("-A", around))
    unreported = 0
    for hit in hits:
        first = max(hit - before, unreported)
        if (before or after) and 0 < unreported < first:
            yield "--"
        unreported = min(hit + after + 1, len(lines))
        for index in range(first, unreported):
            separator = ":" if index in hits else "-"
            label = (
                f"{shown}{separator}{index + 1}{separator}"
                if arguments.get("-n", True)
                else f"{shown}{separator}"
            )
            if not arguments.get("-o") or arguments.get("multiline"):
                yield label + _window(lines[index], hits.get(index, 0))
            else:
                for match in pattern.finditer(lines[index]):
                    if match[0]:
                        yield label + truncate(match[0], MAX_LINE_CHARS)


def _window(line: str, column: int) -> str:
    """The part of a long line that holds the match."""
    start = max(min(column - MAX_LINE_CHARS // 4, len(line) - MAX_LINE_CHARS), 0)
    return ("…" if start else "") + truncate(line[start:], MAX_LINE_CHARS)
