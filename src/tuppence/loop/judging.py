"""Having another model judge open-ended work."""

from tuppence.config.settings import Model
from tuppence.core.cases import Case
from tuppence.core.events import Decided
from tuppence.loop.equipment import profile_of
from tuppence.loop.helping import ask_aside, side_order
from tuppence.loop.run import Run
from tuppence.policies.judging import Judgement, judge_rules, read_judgement, record_of, why_judge
from tuppence.policies.roles import judge_models


def reason_to_judge(run: Run, case: Case, is_checked: bool) -> str | None:
    state = run.state
    if state.plan.delegation or run.config.mode("judge") == "off":
        return None
    # Or an agent could get round a judge by answering briefly.
    if any(each.by == "judge" and not each.passed for each in state.evaluations):
        return "the judge refused the last answer"
    if is_checked and all(goal.has_marker for goal in case.goals):
        return None
    chosen = bool(state.request.kind or profile_of(run).kind)
    return why_judge(case, state.plan.kind, chosen, run.config.evaluator.judge)


async def judge(run: Run, case: Case, reason: str) -> tuple[str, Judgement] | None:
    """The judge and its judgement. None where there is no judge, no money, or no reply that can be trusted."""
    config = run.config.evaluator.judge
    judges = _judges(run)[: config.max_judges]
    if not judges:
        run.record(Decided("judge", f"{reason}, but no other model can judge it"))
    elif "shadow" in (run.config.mode("judge"), run.config.mode("evaluator")):
        run.record(Decided("judge", f"{reason}, so {judges[0].name} would judge it", applied=False))
        return None
    for model in judges:
        order = side_order(
            "judge", model, judge_rules(config), record_of(case, config.input_chars), config.output_tokens
        )
        # While all is paused no hold is granted, and the answer has been paid for.
        reply = None if run.overrides.paused else await ask_aside(run, order)
        if (judgement := read_judgement(reply or "", config)) is None:
            what = "could not be paid or reached" if reply is None else "gave no readable scores"
            run.record(Decided("judge", f"{reason}, but {model.name} {what}"))
            return None
        if judgement.contradiction is None:
            return model.name, judgement
        run.record(
            Decided("judge", f"{model.name} is set aside: {judgement.contradiction} ({judgement.scores})")
        )
    return None


def _judges(run: Run) -> list[Model]:
    """Work that was free stays free, and so on the machine, unless the config names a judge."""
    name = run.state.steps[-1].model or ""
    author = run.settings.models.get(name)
    stays_free = author is not None and author.price.is_free and not run.config.roles.judge
    return [
        model
        for model in judge_models(run.settings, name)
        if (model.price.is_free or not stays_free) and not (author and model.id == author.id)
    ]
