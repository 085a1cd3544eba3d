"""The Bash tool: runs one command, in the sandbox where there is one."""

import os
import threading
from functools import partial

from tuppence.core.messages import Json
from tuppence.tools.base import Tool, ToolContext, ToolError, ToolLimits
from tuppence.tools.builtin.definition import BOOLEAN, INTEGER, STRING, builtin
from tuppence.tools.builtin.guarded_files import secrets_under
from tuppence.tools.builtin.shell.covers import (
    GIT_CONFIG,
    covers_for,
    git_rules,
    mask,
    refuse_committed_secrets,
)
from tuppence.tools.builtin.shell.resource_limits import ResourceLimits, ulimits
from tuppence.tools.builtin.shell.sandbox import SCRATCH, sandbox_problem, sandboxed
from tuppence.tools.builtin.shell.scan import HELD_SUFFIX, WorkspaceScan
from tuppence.tools.builtin.shell.toolchains import VARIABLES, git_config
from tuppence.tools.builtin.workspace import Workspace
from tuppence.tools.output import truncate
from tuppence.tools.process import describe_exit, run_process, supervise

INHERITED_ENV = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", *VARIABLES)
MAX_COMMAND_BYTES = 100_000
"""Linux refuses an argument over 128 KiB."""
KILL_MARGIN_S = 10
"""Bash's own timeout must come before the general one, because only it can return the output so far."""
MAX_NAMES_CHARS = 500
_LOCKED = ("Read-only file system", "Device or resource busy")

_GIT_SETUP = (
    'printf %s "$0" >~/.gitconfig; printf %s "$1" >~/.gitignore; printf %s "$2" >~/.gitattributes; '
    'shift 2; exec nice "$@"'
)


def bash_tool(limits: ToolLimits) -> Tool:
    confined = limits.bash_sandbox and sandbox_problem() is None
    offline = " No network." if confined and not limits.bash_network else ""

    async def run(arguments: Json, context: ToolContext) -> str:
        return await supervise("Bash", lambda stop: _run(arguments, context, limits, confined, stop))

    return builtin(
        "Bash",
        f"Run a command in a fresh shell in the workspace.{offline}",
        run,
        effect="write" if confined else "dangerous",
        contained=confined and not limits.bash_network,
        timeout_s=limits.bash_max_timeout_s + KILL_MARGIN_S,
        required={"command": STRING},
        optional={"timeout": INTEGER | {"description": "Milliseconds"}},
        unlisted={"description": STRING, "run_in_background": BOOLEAN},
    )


def _run(
    arguments: Json, context: ToolContext, limits: ToolLimits, confined: bool, stop: threading.Event
) -> str:
    argv = ["bash", "-c", "--", _command(arguments)]
    workspace = Workspace(context)
    root = workspace.root
    env = {"PATH": os.defpath, "TERM": "dumb"}
    env |= {name: os.environ[name] for name in os.environ.keys() & set(INHERITED_ENV) - context.secret_env}
    timeout_ms = arguments.get("timeout") or limits.bash_timeout_s * 1000
    timeout_s = min(timeout_ms, limits.bash_max_timeout_s * 1000) / 1000
    run = partial(
        run_process, timeout_s=timeout_s, max_output_bytes=limits.max_stored_chars * 9 // 10, cwd=root
    )
    if confined:
        env["PATH"] += f":{os.defpath}"
        refuse_committed_secrets(argv[-1])
        scan = WorkspaceScan(workspace)
        hidden = [
            *scan.secrets,
            *(path for folder in context.skill_folders for path in secrets_under(folder)),
        ]
        setup = f"{ulimits(timeout_s)}{_GIT_SETUP}"
        with covers_for(hidden) as covers:
            argv = sandboxed(
                ["bash", "-c", setup, git_config(env) + GIT_CONFIG, *git_rules(scan.secrets), *argv],
                root,
                context.protected,
                context.skill_folders,
                network=limits.bash_network,
                search_path=env["PATH"],
                covers={path: path for path in scan.read_only} | covers,
                pinned=scan.pinned,
            )
            try:
                ended = run(argv, stop, env=env | {"HOME": SCRATCH}, resources=ResourceLimits())
            finally:
                held = scan.set_aside_new()
        output = mask(ended.output, scan.values).rstrip("\n")
        if report := _guard_report(output, scan, held):
            raise ToolError(f"{output}\n[{report}]".lstrip())
    else:
        ended = run(argv, stop, env=env)
        output = ended.output.rstrip("\n")
    if ended.code == 0:
        return output or "[No output.]"
    why = ended.excess or f"timed out after {timeout_s:g} s"
    cause = f"Killed: {why}" if ended.code is None else describe_exit(ended.code)
    raise ToolError(f"{output}\n[{cause}.]" if output else f"[{cause}.]")


def _guard_report(output: str, scan: WorkspaceScan, held: list[str]) -> str | None:
    """Tells the model how the file guards affected a command, which may still have exited with 0."""
    if names := truncate(", ".join(held), MAX_NAMES_CHARS):
        return (
            f"A program could later run {names} by itself, so {HELD_SUFFIX} was added to each name. "
            "To make such a file, use Write, which asks a person."
        )
    if names := truncate(", ".join(scan.copied_covers), MAX_NAMES_CHARS):
        return f"Commands cannot see secrets, so {names} got only a placeholder, and is no copy."
    locked = [line for line in output.splitlines() if line.endswith(_LOCKED)]
    if guarded := next(
        (p for p in (*scan.read_only, *scan.secrets) for line in locked if p.name in line), None
    ):
        return (
            f"Commands cannot change {guarded.name}, which is guarded, so this one did only part of its work. "
            "Put the rest back, or change the file with Edit, which asks a person."
        )
    return None


def _command(arguments: Json) -> str:
    command: str = arguments["command"]
    if arguments.get("run_in_background"):
        raise ToolError("run_in_background is not supported: every process ends with its call.")
    if not command.strip():
        raise ToolError("command is empty.")
    if "\0" in command:
        raise ToolError("A command cannot hold a NUL character.")
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file and run that.")
    return command
