"""Having another model judge open-ended work."""

from tuppence.config.settings import Model
from tuppence.core.journal.events import Decided
from tuppence.features.verification.context import VerificationContext
from tuppence.features.verification.judge_prompt import Judgement, judge_rules, read_judgement, why_judge
from tuppence.task.context import Context
from tuppence.task.evidence.case import Case
from tuppence.task.evidence.record import record_of
from tuppence.task.model_request import helper_request
from tuppence.task.profiles import profile_of
from tuppence.task.roles import judge_models


def reason_to_judge(task: Context, case: Case, is_checked: bool) -> str | None:
    state = task.state
    if state.plan.delegation or task.config.mode("judge") == "off":
        return None
    # Or an agent could get round a judge by answering briefly.
    if any(each.by == "judge" and not each.passed for each in state.evaluations):
        return "the judge refused the last answer"
    if is_checked and all(goal.has_marker for goal in case.goals):
        return None
    chosen = bool(state.request.kind or profile_of(task).kind)
    return why_judge(case, state.plan.kind, chosen, task.config.evaluator.judge)


async def judge(task: VerificationContext, case: Case, reason: str) -> tuple[str, Judgement] | None:
    """The judge and its judgement. None where there is no judge, no money, or no reply that can be trusted."""
    config = task.config.evaluator.judge
    judges = _judges(task)[: config.max_judges]
    if not judges:
        task.record(Decided("judge", f"{reason}, but no other model can judge it"))
    elif "shadow" in (task.config.mode("judge"), task.config.mode("evaluator")):
        task.record(Decided("judge", f"{reason}, so {judges[0].name} would judge it", applied=False))
        return None
    for model in judges:
        request = helper_request(
            "judge", model, judge_rules(config), record_of(case, config.input_chars), config.output_tokens
        )
        # While all is paused no hold is granted, and the answer has been paid for.
        reply = None if task.overrides.paused else await task.ask_model(request)
        if (judgement := read_judgement(reply or "", config)) is None:
            what = "could not be paid or reached" if reply is None else "gave no readable scores"
            task.record(Decided("judge", f"{reason}, but {model.name} {what}"))
            return None
        if judgement.contradiction is None:
            return model.name, judgement
        task.record(
            Decided("judge", f"{model.name} is set aside: {judgement.contradiction} ({judgement.scores})")
        )
    return None


def _judges(task: Context) -> list[Model]:
    """Work that was free stays free, and so on the machine, unless the config names a judge."""
    name = task.state.steps[-1].model or ""
    author = task.settings.models.get(name)
    stays_free = author is not None and author.price.is_free and not task.config.roles.judge
    return [
        model
        for model in judge_models(task.settings, name)
        if (model.price.is_free or not stays_free) and not (author and model.id == author.id)
    ]
