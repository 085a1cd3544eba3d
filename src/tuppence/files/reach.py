"""The paths that a tool call can change, where its arguments settle that."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.files.entries import is_within
from tuppence.tools.builtin.shell.scan import HELD_SUFFIX

FILE_TOOLS = ("Write", "Edit")

_READERS = re.compile(
    r"sleep|echo|printf|cat|test|\[|true|false|:|exit|ls|[ef]?grep|head|tail|wc|cut|tr|nl|date|pwd|seq|diff|cmp|stat"
    r"|for|break|continue"
)
"""Programs that write only where their output is sent."""
_WRITERS = re.compile(r"touch|rm|rmdir|mkdir|mv|cp|tee|chmod")
"""Programs that change only their operands, given no option but the plain ones."""
_PLAIN_OPTION = re.compile(r"-[aRfprv]+")
_KEYWORDS = ("if", "then", "else", "elif", "fi", "while", "until", "do", "done", "!")
_SUBSTITUTION = re.compile(r"s([/|#])[^\\\n]*")
# A command is understood only if it is made of these. The shell expands a loose word, but runs nothing for it.
_WORD = r"""[\w./,:=+%@-]|'[^']*'|"(?:[^"$`\\]|\\[nt])*+\""""
_LOOSE = r"""[][*?~^!]|\\.|\$[\w?]|\$\(seq[\d ]+\)|"(?:[^"$`\\]|\\.|\$[\w?])*+\""""
_TOKEN = re.compile(
    r"[ \t]*(?:\d?>&\d(?![^\s;&|])|<(?![<>&])|(?P<into>\d?>>?(?![&|]))|(?P<end>&&|\|\||[;|\n])"
    rf"|(?P<word>(?:{_WORD}|{_LOOSE})+))"
)
_LITERAL = re.compile(rf"!|(?:{_WORD})+")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_MAX_PATHS = 100


def reach_of(tool: str, arguments: Json, root: str) -> list[str]:
    """Real paths in the workspace, each with all that is below it. The root stands for "anything"."""
    names: list[str] | None = None
    if tool in FILE_TOOLS:
        names = [arguments["file_path"]]
    elif tool == "Bash" and (names := _written_by(arguments["command"])):
        names += [name + HELD_SUFFIX for name in names]
    if names is None or len(names) > _MAX_PATHS:
        return [root]
    paths = {path for name in names if "\0" not in name for path in _spellings(root, name)}
    if any(is_within(root, path) for path in paths):
        return [] if tool in FILE_TOOLS else [root]
    return sorted(path for path in paths if is_within(path, root))


def _spellings(root: str, name: str) -> Iterator[str]:
    """A write may follow a link, or replace it."""
    path = Path.home() / name[2:] if name.startswith("~/") else Path(root, name)
    yield os.path.realpath(path)
    yield os.path.normpath(Path(os.path.realpath(path.parent), path.name))


def _written_by(command: str) -> list[str] | None:
    """None for a command that may write anywhere."""
    written: list[str] = []
    words: list[str] = []
    position, is_target, command = 0, False, f"{command};"
    while position < len(command):
        if (token := _TOKEN.match(command, position)) is None:
            return None
        position = token.end()
        if token["word"]:
            word = _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", token["word"])
            is_only_read = not is_target and _READERS.fullmatch(words[0] if words else word)
            if not (is_only_read or _LITERAL.fullmatch(token["word"])):
                return None
            if is_target or words or word not in _KEYWORDS:
                (written if is_target else words).append(word)
        elif token["end"] and words:
            if (operands := _changed_operands(*words)) is None:
                return None
            written, words = written + operands, []
        elif not (token["end"] or token["into"] or words):
            return None
        is_target = bool(token["into"])
    return written


def _changed_operands(program: str, *words: str) -> list[str] | None:
    if _READERS.fullmatch(program):
        return []
    if program == "sed" and len(words) > 2 and words[0] == "-i" and _is_one_substitution(words[1]):
        words = words[2:]
    elif not _WRITERS.fullmatch(program):
        return None
    operands = [word for word in words if not _PLAIN_OPTION.fullmatch(word)]
    return None if any(word.startswith("-") for word in operands) else operands


def _is_one_substitution(script: str) -> bool:
    return bool(_SUBSTITUTION.fullmatch(script)) and script.split(script[1])[3:] in ([""], ["g"])
