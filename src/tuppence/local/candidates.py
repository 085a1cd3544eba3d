"""Writing, checking and scoring one candidate."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace

from tuppence.checks.custom import CustomCheck
from tuppence.checks.instructions import requirement
from tuppence.checks.runner import run_checks
from tuppence.core.calls import Failure, Loading, OnProgress, Progress, Prompt, Reply, Sampling, Stop, Usage
from tuppence.core.checks import LabelsCheck, SchemaCheck
from tuppence.core.messages import AssistantMessage, Json, UserMessage
from tuppence.local import rubric
from tuppence.local.agreement import vote_of
from tuppence.local.engine import Engine
from tuppence.local.job import Job, Variant

_STOP_ISSUES: dict[Stop, str] = {
    "length": "The answer was cut off at the output limit. Write a shorter one.",
    "refusal": "The model refused to answer.",
    "bad_calls": "The model called a tool instead of answering.",
}


@dataclass(frozen=True, slots=True)
class Candidate:
    name: str
    text: str
    stop: Stop
    issues: tuple[str, ...]
    """The faults that the checks found, as opposed to the rubric."""
    vote: object | None = None
    mark: rubric.RubricScore | None = None

    @property
    def rank(self) -> tuple[bool, int, bool, float]:
        """Higher is better. A known score, however low, beats none: unscored is not evidence."""
        answered = bool(self.text.strip()) and self.stop in ("end", "length")
        whole = self.stop == "end"
        failed_checks = len(self.issues) - (not whole)
        return answered, -failed_checks, whole, self.mark.score if self.mark else 0


class Writer:
    """Makes one job's calls, and keeps their usage and the trace."""

    def __init__(
        self, engine: Engine, job: Job, custom: Mapping[str, CustomCheck], on_progress: OnProgress
    ) -> None:
        self.usage = Usage()
        self.trace: list[str] = []
        self._engine = engine
        self._job = job
        self._custom = custom
        self._on_progress = on_progress
        self._refused: list[Json] = []

    async def write(self, variant: Variant, *, stream: bool = False) -> Candidate | Failure:
        return await self._answer(self._job.prompt, variant, stream)

    async def repair(self, draft: Candidate, issues: tuple[str, ...]) -> Candidate | Failure:
        prompt, recipe, named = self._job.prompt, self._job.recipe, "\n".join(issues)
        variant = Variant(
            "repair", f"Avoid the faults of an earlier try.\n{named}", recipe.repair_temperature
        )
        if recipe.show_draft and draft.text.strip():
            shown = replace(prompt, messages=(*prompt.messages, AssistantMessage(draft.text)))
            request = (
                f"That answer has faults.\n{named}\nWrite it again without them. Give only the new answer."
            )
            repaired = await self._answer(shown, replace(variant, hint=request))
            if not (isinstance(repaired, Failure) and repaired.cause == "too_long"):
                return repaired
        return await self._answer(prompt, variant)

    async def score(self, candidate: Candidate) -> Candidate:
        criteria = self._job.recipe.rubric
        question = rubric.question(self._job.prompt, candidate.text, criteria)
        reply = await self._complete(question, rubric.MAX_TOKENS, Sampling(schema=rubric.schema(criteria)))
        if isinstance(reply, Failure):
            self.trace.append(f"{candidate.name}: unscored. {reply.detail}")
            return candidate
        mark = rubric.read_score(reply.message.text, criteria)
        said = f"scored {mark.score:.3g} of 10" if mark else "unscored, as the model's score cannot be read"
        self.trace.append(f"{candidate.name}: {said}.")
        return replace(candidate, mark=mark)

    async def _answer(self, prompt: Prompt, variant: Variant, stream: bool = False) -> Candidate | Failure:
        job = self._job
        sampling = Sampling(variant.temperature, variant.top_p, _constraint(job))
        reply = await self._complete(
            _ending_with(prompt, variant.hint), job.max_output_tokens, sampling, stream
        )
        if isinstance(reply, Failure):
            self.trace.append(f"{variant.name}: no reply. {reply.detail}")
            return reply
        checked = await run_checks(reply.message.text, job.checks, job.output_schema, self._custom)
        issues = checked.issues
        if _repeats_instructions(checked.text, [*map(requirement, job.checks), *variant.hint.splitlines()]):
            issues += ("The answer repeats its instructions.",)
        if reply.stop != "end" or not checked.text.strip():
            issues += (_STOP_ISSUES.get(reply.stop, "The answer is empty."),)
        if issues or job.has_checks:
            self.trace.append(
                f"{variant.name}: {'failed. ' + ' '.join(issues) if issues else 'passed every check.'}"
            )
        vote = None if issues else vote_of(checked.text, job)
        return Candidate(variant.name, checked.text, reply.stop, issues, vote)

    async def _complete(
        self, prompt: Prompt, max_tokens: int, sampling: Sampling, stream: bool = False
    ) -> Reply | Failure:
        def report(progress: Progress) -> None:
            if stream or isinstance(progress, Loading):
                self._on_progress(progress)

        if sampling.schema in self._refused:
            sampling = replace(sampling, schema=None)
        reply = await self._engine.complete(prompt, max_tokens, report, sampling)
        if reply.bill:
            self.usage = Usage(*map(sum, zip(astuple(self.usage), astuple(reply.bill.usage), strict=True)))
        if isinstance(reply, Failure) and reply.cause == "bad_request" and sampling.schema is not None:
            if sampling.schema not in self._refused:
                self._refused.append(sampling.schema)
                self.trace.append(f"Going on without constrained output. {reply.detail}")
            return await self._complete(prompt, max_tokens, sampling, stream)
        return reply


def _constraint(job: Job) -> Json | None:
    """What the engine may enforce while it writes. The checks are run all the same."""
    if job.output_schema is not None:
        return job.output_schema
    for check in job.checks:
        if isinstance(check, SchemaCheck):
            return check.json_schema
    for check in job.checks:
        if isinstance(check, LabelsCheck):
            return {"type": "string", "enum": list(check.labels)}
    return None


def _repeats_instructions(text: str, instructions: list[str]) -> bool:
    """A small model copies lines such as `Include "refund".`, and would pass that check by doing so."""
    told = {line.strip() for line in instructions if " " in line.strip()}
    return any(line.strip() in told for line in text.splitlines())


def _ending_with(prompt: Prompt, text: str) -> Prompt:
    """Appends the text at the very end, so that the candidates share all before it as a cached prefix."""
    if not text:
        return prompt
    if prompt.messages and isinstance(last := prompt.messages[-1], UserMessage):
        return replace(prompt, messages=(*prompt.messages[:-1], UserMessage(f"{last.text}\n\n{text}")))
    return replace(prompt, messages=(*prompt.messages, UserMessage(text)))
