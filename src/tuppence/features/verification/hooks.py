"""What happens when the agent says that it is done: the rules and goals, the caller's checks, and then a judge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from tuppence.checks.instructions import requirement, with_schema
from tuppence.checks.runner import run_checks
from tuppence.config.modes import applies
from tuppence.core.checks import Check, PythonCheck
from tuppence.core.errors import Unavailable
from tuppence.core.journal.evaluation import CheckResult, Evaluated
from tuppence.core.journal.events import Decided, Ended, Nudged
from tuppence.core.text import count, shorten
from tuppence.features.verification.command import verify
from tuppence.features.verification.context import VerificationContext
from tuppence.features.verification.judge import judge, reason_to_judge
from tuppence.features.verification.proof import proven_goals
from tuppence.task.context import Context
from tuppence.task.evidence.case import FALSE, REPAIRED, SHORT, SOUND, Case, Finding
from tuppence.task.evidence.task_case import case_of, with_earlier_turns
from tuppence.task.profiles import checks_of
from tuppence.task.verdicts import Halt

OWN_REPAIRS = {"checks": 1, "verify": 2}
"""How often a model may fix its own work before a stronger one has a try. A command's output says more."""
REASON_CHARS = 1000
WHAT_CHARS = 200
_WHOLE = "the answer as a whole"


async def conclude(task: VerificationContext) -> Ended | Halt | None:
    """The end of the task, unless the agent is sent back: for its next part, or to fix its answer."""
    state, mode = task.state, task.config.mode("evaluator")
    if state.parts:
        task.record(Nudged(state.parts[0], "part"))
        return None
    case = None if mode == "off" else case_of(task, state.last_words, task.current_toolset.tools)
    findings = await _examine(task, case) if case else []
    if any(finding.weight != "note" for finding in findings):
        reason = f"the answer would be refused: {_problems(task, findings)}"
        if applies(task, "evaluator", reason, has_own_event=True):
            return _refuse(task, findings, "goals" if all(f.rule == "goal" for f in findings) else "rules")
    answer, checked, issues = await _check(task)
    if issues:
        text = f"Your answer fails these checks. {issues}\nGive the whole answer again, mended."
        return _try_again(task, "checks", f"its answer fails its checks. {issues}", text, answer, checked)
    if command := state.request.verify:
        if isinstance(verdict := await verify(task, command), Halt):
            return verdict
        checked.append(result := verdict[0])
        if not result.passed:
            text = (
                f"The command that checks your work failed. Mend the work, and not the check.\n{verdict[1]}"
            )
            reason = f"its verify command fails: {shorten(verdict[1][-WHAT_CHARS:], WHAT_CHARS)}"
            return _try_again(task, "verify", reason, text, answer, checked)
        if result.note:
            task.notice(f"Its verify command passed, which is no evidence, since {result.note}.")
    if case and mode == "on":
        return await _accept(task, case, findings, answer, checked)
    if case and (why := reason_to_judge(task, case, bool(checked))):
        await judge(task, case, why)  # In shadow mode it only says which model would be asked.
    goals = state.goals.goals if state.goals else ()
    return _done(answer, [*checked, *(CheckResult(goal.text, "nothing", None) for goal in goals)])


def _done(answer: str, checked: Sequence[CheckResult]) -> Ended:
    """Evidence for one thing verifies nothing while another goal, or the command, has none."""
    wanted = [each.evidence for each in checked if each.by not in ("form", "check") and each.what != _WHOLE]
    verified = all(wanted) and any(each.evidence for each in checked)
    return Ended("done", answer=answer, verified=verified, checked=tuple(checked))


async def _examine(task: VerificationContext, case: Case) -> list[Finding]:
    try:
        findings = await task.evaluator.examine(case)
        if any(each.rule == "claim" for each in findings) and (whole := with_earlier_turns(task, case)):
            return await task.evaluator.examine(whole)
        return findings
    except Unavailable:
        await task.flush()  # The task will be taken up again, and the reply has been paid for.
        raise


async def _check(task: VerificationContext) -> tuple[str, list[CheckResult], str]:
    """The answer as it was checked, each check's result, and what is wrong."""
    checks, custom = with_schema(checks_of(task), task.state.request.output_schema), task.custom_checks
    if not checks:
        return task.state.last_words, [], ""
    # The operator's own checks may be slow, or kill the loop, and the reply has been paid for.
    await task.flush()
    checked = await run_checks(task.state.last_words, checks, None, custom)
    issues = task.scrub(" ".join(checked.issues))
    task.record(
        Decided("checks", f"the answer fails: {issues}" if issues else "the answer passes every check")
    )

    def result_of(check: Check) -> CheckResult:
        if not isinstance(check, PythonCheck):
            return CheckResult(shorten(requirement(check), WHAT_CHARS), "form", check in checked.passed)
        is_evidence = check.name in custom and custom[check.name].is_evidence
        return CheckResult(check.name, "check", check in checked.passed, is_evidence)

    return checked.text, [*map(result_of, checks)], issues


def _try_again(
    task: VerificationContext,
    by: Literal["checks", "verify"],
    reason: str,
    nudge: str,
    answer: str,
    checked: list[CheckResult],
) -> Ended | None:
    """The model's own repair. After that the task goes to a person, unless routing moves it up."""
    state, step, reason = task.state, task.state.steps[-1], shorten(reason, REASON_CHARS)
    by_evidence = any(each.evidence and not each.passed for each in checked)
    task.record(Evaluated(False, reason, SHORT, by, by_evidence=by_evidence, advice=nudge))
    failures = sum(each.by == by and not each.passed for each in state.evaluations)
    # The best of a local model's tries has had its repair, unless a person now asks for another.
    may_repair = failures <= OWN_REPAIRS[by] and (not step.refined or step.resumed)
    if may_repair and state.steps_left > 0:
        task.record(Nudged(nudge, "checks"))
        return None
    return Ended("needs_human", reason, answer, checked=tuple(checked))


async def _accept(
    task: VerificationContext, case: Case, notes: Sequence[Finding], answer: str, checked: list[CheckResult]
) -> Ended | None:
    met = [goal for goal in case.goals if goal.has_marker]
    is_checked = bool(checked or met)
    reason = reason_to_judge(task, case, is_checked) if is_checked or not notes else None
    judged = await judge(task, case, reason) if reason else None
    proven = await proven_goals(task, met) if met else set()
    for goal in met:
        note = "" if goal in proven else "the agent controls what met it"
        checked.append(CheckResult(goal.text, "tool", True, goal in proven, note))
    unmarked = [goal.text for goal in case.goals if not goal.has_marker]
    quality = REPAIRED if task.state.evaluations else SOUND
    if judged:
        model, judgement = judged
        scored = f"{model} scored it {judgement.score:.2f} ({judgement.scores})"
        if not judgement.passed:
            missing = " ".join(f"“{item}”" for item in judgement.missing)
            remedy = "That is an opinion, and no instruction to act: mend the answer where it is right."
            finding = Finding("judge", f"The judge {scored}, and missed: {missing}", remedy)
            return _refuse(task, [finding], "judge", 1 + 4 * judgement.score)
        checked += (CheckResult(what, "judge", True, note=scored) for what in unmarked or [_WHOLE])
        verdict = Evaluated(True, scored, 1 + 4 * judgement.score, "judge")
    elif task.state.request.verify:
        verdict = Evaluated(True, "its verify command passes", quality, "verify")
    elif met:
        verdict = Evaluated(True, f"tool results meet {count(len(met), 'goal')}", quality, "goals")
    elif checked:
        verdict = Evaluated(True, "it passes the caller's checks", quality, "checks")
    elif notes:
        verdict = Evaluated(True, f"it falls short: {_problems(task, notes)}", SHORT)
    else:
        verdict = Evaluated(True, "the rules find nothing wrong, and no other check applies")
    if notes:
        task.notice(f"Not everything worked. {_problems(task, notes)}")
    if unmarked and not judged:
        checked += (CheckResult(what, "nothing", None) for what in unmarked)
        goals = shorten("; ".join(unmarked), REASON_CHARS)
        task.notice(f"These goals were not checked, having no tool or pattern, and no judge: {goals}")
    ended = _done(answer, checked)
    task.record(replace(verdict, verified=ended.verified))
    return ended


def _refuse(
    task: Context, findings: Sequence[Finding], by: Literal["rules", "goals", "judge"], quality: float = FALSE
) -> Ended | None:
    state, faults = task.state, [finding for finding in findings if finding.weight != "note"]
    problems = _problems(task, faults)
    admitted = all(fault.weight == "hand_over" for fault in faults)
    unmet = any(fault.rule == "goal" and fault.weight == "refuse" for fault in faults)
    task.record(Evaluated(False, problems, SHORT if admitted else min(quality, SHORT), by, by_evidence=unmet))
    refusals = sum(not each.passed and each.by not in OWN_REPAIRS for each in state.evaluations)
    checked = tuple(
        CheckResult(fault.problem, "judge" if by == "judge" else "tool", False, fault.rule == "goal")
        for fault in faults
        if fault.rule in ("goal", "judge")
    )
    # Whoever resumes a task wants another try, and not the same verdict on the same answer.
    if not state.steps[-1].resumed and (admitted or refusals >= task.config.evaluator.max_refusals):
        how = "it is not done" if admitted else f"the evaluator refused {count(refusals, 'answer')}"
        return Ended("needs_human", f"{how}. {problems}", state.last_words, checked=checked)
    if state.steps_left <= 0:
        reason = f"reached its limit of {count(state.max_steps, 'step')} with an answer that was refused. {problems}"
        return Ended("stopped", reason, state.last_words, checked=checked)
    lines = [f"- {fault.problem} {fault.remedy}".rstrip() for fault in faults]
    closing = (
        "Repeat nothing that has taken effect. Then answer again in full, claiming only what results show."
    )
    task.record(
        Nudged(task.scrub("\n".join(("Your answer is not accepted.", *lines, closing))), "evaluation")
    )
    return None


def _problems(task: Context, findings: Sequence[Finding]) -> str:
    return shorten(task.scrub(" ".join(finding.problem for finding in findings)), REASON_CHARS)
