"""A task's steps, reduced to a case for the Evaluator."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tuppence.core.goals import Goal
from tuppence.core.journal.conversation import Step
from tuppence.core.messages import ToolCall
from tuppence.features.verification.config import EvaluatorConfig
from tuppence.task.evidence.actions import changes_things
from tuppence.task.evidence.case import CallSummary, Case, Outcome
from tuppence.task.evidence.claims import terms_of
from tuppence.task.evidence.promises import TEST_SIGNS, says_tests_pass

MAX_SAID = 10
_REPORTS_FAILURE = re.compile(
    r"""\W{0,3}(?:(?:error|failed|failure)\s*(?::|-\s|to\b|$)|错误|失败)"""
    r"""|\{[^{\[]{0,200}?(?:["']error["']: ?(?:true|\{(?!\})|["'](?!["']))|["'](?:ok|success)["']: ?false"""
    r"""|["']status["']: ?["'](?:error|failed|failure|declined)["'])""",
    re.I,
)


@dataclass(frozen=True, slots=True)
class MadeCall:
    """A call and its whole result."""

    call: ToolCall
    content: str
    outcome: Outcome
    answered: bool = False


def calls_of(steps: Iterable[Step], doubtful: Sequence[ToolCall] = ()) -> Iterator[MadeCall]:
    for step in steps:
        for call in step.message.tool_calls:
            result = step.results.get(call.id)
            if call.id in step.duplicates or (result is None and call.id not in step.started):
                continue
            if result is None or (result.status != "ok" and call in doubtful):
                yield MadeCall(call, result.content if result else "", "unknown")
            else:
                outcome: Outcome = result.status if result.status in ("ok", "refused") else "failed"
                # Calibration may have run a cheaper tool in its place.
                answered = result.status == "error" and not result.bad_call
                yield MadeCall(replace(call, name=result.tool), result.content, outcome, answered)


def make_case(
    words: Sequence[str],
    answer: str,
    made: Sequence[MadeCall],
    reads: Mapping[str, bool],
    config: EvaluatorConfig,
    goals: Sequence[Goal] = (),
    files: Sequence[str] = (),
) -> Case:
    """`words` are the request and what people said later. `reads` says whether each tool is declared a read."""
    request, *said = (ends(text, config.text_chars) for text in (words[0], *words[1:][-MAX_SAID:]))
    answer = ends(answer, config.text_chars)
    terms = terms_of("\n".join((request, *said)), answer, config.actions)
    terms += TEST_SIGNS if says_tests_pass(answer) else ()
    tools = {name: changes_things(name, is_read) for name, is_read in reads.items()}
    summaries = [
        _summary_of(each, tools.get(each.call.name, False), terms, config.excerpt_chars) for each in made
    ]
    worked = [each for each, summary in zip(made, summaries, strict=True) if summary.outcome == "ok"]
    return Case(
        request,
        answer,
        _latest(summaries, config.max_calls),
        tools,
        tuple(said),
        _found(terms, *words, *files),
        tuple(goals),
        _proofs(worked, goals, config.proof_chars),
    )


def ends(text: str, max_chars: int) -> str:
    half = max(1, max_chars // 2)
    return text if len(text) <= max_chars else f"{text[:half]}\n[…]\n{text[-half:]}"


def _summary_of(made: MadeCall, changes: bool, terms: Sequence[str], max_chars: int) -> CallSummary:
    call, content = made.call, made.content
    # Many tools return their failure instead of raising it. A read may well find such words, in a log.
    failed = changes and made.outcome == "ok" and _REPORTS_FAILURE.match(content[:max_chars])
    return CallSummary(
        call.name,
        "failed" if failed else made.outcome,
        changes,
        call.arguments[:max_chars],
        content[:max_chars],
        zlib.crc32(f"{call.name}{call.arguments}{content}".encode(errors="replace")),
        _found(terms, content, call.arguments),
        made.answered,
    )


def _found(terms: Sequence[str], *texts: str) -> frozenset[str]:
    return frozenset(
        term for text in map(str.lower, texts if terms else ()) for term in terms if term in text
    )


def _latest(summaries: Sequence[CallSummary], limit: int) -> tuple[CallSummary, ...]:
    """The latest calls, and the last success of each tool and for each term, however long ago."""
    last = {
        (key, summary.changes): index
        for index, summary in enumerate(summaries)
        if summary.outcome == "ok"
        for key in (summary.tool, *summary.terms)
    }
    return tuple(summaries[index] for index in sorted({*last.values(), *range(len(summaries))[-limit:]}))


def _proofs(made: Sequence[MadeCall], goals: Sequence[Goal], room_chars: int) -> tuple[tuple[str, str], ...]:
    proofs: dict[tuple[str, str], None] = {}
    for each in reversed(made):
        proof = (each.call.name, each.content)
        wanted = any(goal.pattern and goal.concerns(proof[0]) for goal in goals)
        if wanted and proof not in proofs and len(each.content) <= room_chars:
            proofs[proof] = None
            room_chars -= len(each.content)
    return tuple(proofs)
