"""Bash."""

import os
import threading
from functools import partial

from tuppence.core.messages import Json
from tuppence.tools.base import Tool, ToolContext, ToolError, ToolLimits
from tuppence.tools.builtin import BOOLEAN, INTEGER, STRING, builtin
from tuppence.tools.process import describe_exit, run_process, supervise
from tuppence.tools.rationing import Ration, ulimits
from tuppence.tools.sandbox import SCRATCH, sandbox_problem, sandboxed
from tuppence.tools.toolchains import VARIABLES, git_config
from tuppence.tools.workspace import Workspace

INHERITED_ENV = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", *VARIABLES)
MAX_COMMAND_BYTES = 100_000
"""Linux refuses an argument over 128 KiB."""
KILL_MARGIN_S = 10
"""Bash's own timeout must come before the general one, because only it can return the output so far."""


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
        timeout_s=limits.bash_max_timeout_s + KILL_MARGIN_S,
        required={"command": STRING},
        optional={"timeout": INTEGER | {"description": "Milliseconds"}},
        unlisted={"description": STRING, "run_in_background": BOOLEAN},
    )


def _run(
    arguments: Json, context: ToolContext, limits: ToolLimits, confined: bool, stop: threading.Event
) -> str:
    argv = ["bash", "-c", "--", _command(arguments)]
    root = Workspace(context).root
    env = {"PATH": os.defpath, "TERM": "dumb"}
    env |= {name: os.environ[name] for name in os.environ.keys() & set(INHERITED_ENV) - context.secret_env}
    timeout_ms = arguments.get("timeout") or limits.bash_timeout_s * 1000
    timeout_s = min(timeout_ms, limits.bash_max_timeout_s * 1000) / 1000
    run = partial(
        run_process, timeout_s=timeout_s, max_output_bytes=limits.max_stored_chars * 9 // 10, cwd=root
    )
    if confined:
        env["PATH"] += f":{os.defpath}"
        setup = f'{ulimits(timeout_s)}printf %s "$0" >~/.gitconfig; exec nice "$@"'
        argv = sandboxed(
            ["bash", "-c", setup, git_config(env), *argv],
            root,
            context.protected,
            context.skill_folders,
            network=limits.bash_network,
            search_path=env["PATH"],
        )
        ended = run(argv, stop, env=env | {"HOME": SCRATCH}, ration=Ration())
    else:
        ended = run(argv, stop, env=env)
    output = ended.output.rstrip("\n")
    if ended.code == 0:
        return output or "[No output.]"
    why = ended.excess or f"timed out after {timeout_s:g} s"
    cause = f"Killed: {why}" if ended.code is None else describe_exit(ended.code)
    raise ToolError(f"{output}\n[{cause}.]" if output else f"[{cause}.]")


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
