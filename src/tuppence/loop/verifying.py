"""The caller's `verify` command."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace

from tuppence.core.evaluations import Baseline, CheckResult
from tuppence.core.events import Asked, Decided
from tuppence.core.text import shorten, well_formed
from tuppence.loop.equipment import context_for
from tuppence.loop.run import Run
from tuppence.policies.verdicts import Halt
from tuppence.tools.calling import run_tool
from tuppence.tools.check_files import changes, check_files
from tuppence.tools.workspace import real

BASH = "Bash"
OUTPUT_CHARS = 4000
NOTE_CHARS = 200


async def note_baseline(run: Run) -> Halt | None:
    """Asked before every step, so it must return at once when there is nothing to do."""
    if (command := run.state.request.verify) and command not in run.state.baselines:
        run.record(Baseline(command, await _check_files(run, command)))
    return None


async def verify(run: Run, command: str) -> tuple[CheckResult, str] | Halt:
    """Its verdict and its output, unless a person is needed first."""
    state, bash = run.state, run.stock.registry.tools[BASH]
    key = f"{state.id}-{len(state.steps)}-verify"
    if BASH in run.overrides.disabled_tools:
        return Halt("needs_human", "its verify command cannot be run, since the operator has disabled Bash")
    if bash.effect == "dangerous":
        # Each time, since the command runs whatever the agent has written since.
        key += f"-{state.resumes}" * bool(state.resumes)
        if (answer := state.answers.get(key)) is None:
            asked = Asked("approval", key, "", BASH, {"command": command})
            reason = "its verify command needs a person's approval, since it would run outside a sandbox"
            return Halt("waiting", reason, time.time() + run.config.approvals.timeout_s, asked=asked)
        if not answer.approved:
            return Halt("needs_human", "its verify command was not approved, so its work is unchecked")
    await run.flush()  # The reply has been paid for.
    before = state.baselines[command].files
    changed = changes(before, await _check_files(run, command, before))
    arguments = {"command": command, "timeout": int(run.config.tools.bash_max_timeout_s * 1000)}
    context = replace(await context_for(run, key), known_files=state.known_files)
    async with run.interruptible():
        outcome = await run_tool(bash, arguments, context, OUTPUT_CHARS)
    passed, output = outcome.status == "ok", run.scrub(outcome.content)
    note = shorten(f"the check itself was changed: {', '.join(changed)}", NOTE_CHARS) if changed else ""
    end = shorten(output[-NOTE_CHARS:], NOTE_CHARS)
    run.record(Decided("verify", f"it {'passes' if passed else 'fails'}: {end}"))
    is_evidence = outcome.status in ("ok", "error") and not changed
    return CheckResult(run.scrub(command), "verify", passed, is_evidence, note), output


async def _check_files(run: Run, command: str, before: Iterable[str] | None = None) -> dict[str, str]:
    root = real((await context_for(run, "")).workspace)
    files = await asyncio.to_thread(check_files, command, root, before)
    return {well_formed(name): digest for name, digest in files.items()}
