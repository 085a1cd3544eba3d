"""The caller's `verify` command."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace

from tuppence.core.journal.evaluation import Baseline, CheckResult
from tuppence.core.journal.events import Asked, Decided
from tuppence.core.text import shorten, well_formed
from tuppence.features.verification.check_files import changes, check_files
from tuppence.features.verification.context import VerificationContext
from tuppence.files.hooks import recording
from tuppence.task.context import WithTools
from tuppence.task.verdicts import Halt
from tuppence.tools.builtin.workspace import real
from tuppence.tools.call import run_tool

BASH = "Bash"
OUTPUT_CHARS = 4000
NOTE_CHARS = 200


async def note_baseline(task: WithTools) -> Halt | None:
    """Asked before every step, so it must return at once when there is nothing to do."""
    if (command := task.state.request.verify) and command not in task.state.baselines:
        task.record(Baseline(command, await _check_files(task, command)))
    return None


async def verify(task: VerificationContext, command: str) -> tuple[CheckResult, str] | Halt:
    """Its verdict and its output, unless a person is needed first."""
    state, bash = task.state, task.catalogue.registry.tools[BASH]
    key = f"{state.id}-{state.steps_taken}-verify"
    if BASH in task.overrides.disabled_tools:
        return Halt("needs_human", "its verify command cannot be run, since the operator has disabled Bash")
    if bash.effect == "dangerous":
        # Each time, since the command runs whatever the agent has written since.
        key += f"-{state.resumes}" * bool(state.resumes)
        if (answer := state.answers.get(key)) is None:
            asked = Asked("approval", key, "", BASH, {"command": command})
            reason = "its verify command needs a person's approval, since it would run outside a sandbox"
            return Halt("waiting", reason, time.time() + task.config.approvals.timeout_s, asked=asked)
        if not answer.approved:
            return Halt("needs_human", "its verify command was not approved, so its work is unchecked")
    await task.flush()  # The reply has been paid for.
    before = state.baselines[command].files
    changed = changes(before, await _check_files(task, command, before))
    arguments = {"command": command, "timeout": int(task.config.tools.bash_max_timeout_s * 1000)}
    context = replace(await task.tool_context(key), known_files=state.known_files)
    async with recording(task, bash, arguments, context), task.interruptible():
        outcome = await run_tool(bash, arguments, context, OUTPUT_CHARS)
    passed, output = outcome.status == "ok", task.scrub(outcome.content)
    note = shorten(f"the check itself was changed: {', '.join(changed)}", NOTE_CHARS) if changed else ""
    end = shorten(output[-NOTE_CHARS:], NOTE_CHARS)
    task.record(Decided("verify", f"it {'passes' if passed else 'fails'}: {end}"))
    is_evidence = outcome.status in ("ok", "error") and not changed
    return CheckResult(task.scrub(command), "verify", passed, is_evidence, note), output


async def _check_files(task: WithTools, command: str, before: Iterable[str] | None = None) -> dict[str, str]:
    root = real((await task.tool_context("")).workspace)
    files = await asyncio.to_thread(check_files, command, root, before)
    return {well_formed(name): digest for name, digest in files.items()}
