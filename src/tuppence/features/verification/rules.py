"""The checks on "done" that need no model. Each would rather miss a bad answer than refuse a good one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from tuppence.checks.cpu_limit import CpuLimit
from tuppence.core.goals import Goal
from tuppence.core.quiet import NOTHING, says_nothing
from tuppence.core.text import shorten
from tuppence.features.verification.config import EvaluatorConfig
from tuppence.task.evidence.actions import (
    FILE_TOOLS,
    action_of,
    either,
    files_in,
    is_named_for,
    plain,
    read_request,
    sentences,
    words_of,
)
from tuppence.task.evidence.case import CallSummary, Case, Finding
from tuppence.task.evidence.claims import (
    Assertion,
    admits_failure,
    claims_in,
    codes_in,
    is_readable,
    own_words,
    signs_of,
)
from tuppence.task.evidence.promises import (
    is_offer,
    may_show_tests,
    promises_in,
    says_tests_pass,
    shows_failures,
)
from tuppence.tools.memory import MEMORY_TOOLS, REMEMBER, memory_order

QUOTE_CHARS = 160
MAX_PER_RULE = 3
WORD_LIMIT_SLACK = 1.25
"""People count words in different ways, and an answer may have a line of its own around the text."""
SHELL = "Bash"

_AGAIN = re.compile(
    r"\b(?:again|retry|continue|go on|go ahead|carry on|proceed|do it|finish)\b|再试|重试|继续", re.I
)
_NO = re.compile(r"\b(?:no|not|never|don['’]?t|stop)\b|不要|不用|别", re.I)
_TO_FILE = re.compile(
    r"\b(?:save|write|export|store|create|generate|make|draft|put)\b.*?\b(?:to|in|into|at|as|named|called) (\S+)$"
)
_INWARD = FILE_TOOLS | {*MEMORY_TOOLS}
"""They change nothing in the world, so they back no claim or promise that something is done there."""
_WORD_LIMIT = re.compile(r"\b(?:under|at most|(?:no more|fewer|less) than|maximum of) (\d{1,5}) words\b")
_PER_PART = re.compile(r"\b(?:each|every|per|at least|not? (?:less|fewer)|title|subject)\b")
_MUST_INCLUDE = re.compile(
    r"(?:^|[.,] |\b(?:must|and|please) )(?:include|contain|mention) the (?:key)?(?:word"
    r"|phrase) [\"“']([^\"”'\n]{1,80})[\"”']",
    re.I | re.M,
)
_ASKING_COMMAND = re.compile(
    r"""(?:"command": ?"|[|;] ?|&& ?)(?:git )?(?:diff|cmp|comm|[ef]?grep|rg|test|\[\[?|which|command -v|pgrep) """
)
"""Commands that say "no", or "they differ", by their exit code."""
_OTHER_EXIT = re.compile(r"\[(?:Exit code (?!1\.)|Killed)[^\n]*\]\Z")
_IDENTIFIER = re.compile(r"(?<![\w-])[a-z_-]{0,20}\d[\w-]{0,30}")


def examine(case: Case, config: EvaluatorConfig) -> list[Finding]:
    """Everything that is wrong with the answer, or that its reader should know."""
    rules = _Rules(case, config)
    goals = [*_unmet_goals(case, rules.admits, config.pattern_s)]
    claims = [*rules.false_claims(), *rules.untested()]
    findings = [*([*rules.no_answer()] or [*rules.empty_promises()][:1]), *claims[:MAX_PER_RULE], *goals]
    # Goals with markers say what matters better than a guess from the request's words.
    if not any(goal.has_marker for goal in case.goals):
        findings += (*rules.undone_actions(), *rules.unremembered())
    return [*findings, *[*rules.unrecovered_errors()][:MAX_PER_RULE], *rules.unmet_form()]


class _Rules:
    def __init__(self, case: Case, config: EvaluatorConfig) -> None:
        self.case, self.config, self.actions = case, config, config.actions
        self.parsed = read_request(case.request, self.actions)
        # A person's later words may have changed what is wanted, unless they only say to try again.
        latest = next((words for words in reversed(case.said) if not _only_says_go_on(words)), None)
        self.latest = self.parsed if latest is None else read_request(latest, self.actions)
        self.asks = self.parsed.asks | self.latest.asks
        # Silence would hide a failure from someone who is not watching.
        self.is_silent = NOTHING in case.answer and says_nothing(case.answer)
        self.admits = admits_failure(case.answer) and not self.is_silent
        self.worked = [call for call in case.deeds if call.outcome == "ok"]
        self.changed = [call for call in self.worked if call.changes]

    @cached_property
    def _actions_of_tools(self) -> dict[str, str | None]:
        return {
            name: action_of(name, self.actions)
            for name, changes in self.case.tools.items()
            if changes and name not in _INWARD
        }

    def no_answer(self) -> Iterator[Finding]:
        answer = plain(self.case.answer).strip()
        if not answer:
            yield Finding("no_answer", "There is no answer.", "Give one.")
        elif self.case.tools and not self.parsed.about_text and len(answer) < 2 * QUOTE_CHARS:
            verbs = either(verb for action in self.actions.values() for verb in action.verbs)
            promise = (
                r"(?:(?:ok|okay|sure|now|next|first)\W+)*(?:let me|i'll|i will|i'm going to"
                r"|i am going to) (?:now |first )?"
                rf"(?:check|search|look|try|read|run|fetch|start|proceed|go ahead"
                rf"|{verbs})\b(?!.*\b(?:once|when)\b)"
            )
            if re.match(promise, last := sentences(answer)[-1].lower()) and not is_offer(last):
                problem = "The reply says what will be done, and ends there."
                yield Finding("no_answer", problem, "Finish the work, and then give the result.")

    def false_claims(self) -> Iterator[Finding]:
        seen: set[str] = set()
        for claim in claims_in(self.case.answer, self.actions):
            if (
                not {claim.action, claim.sentence} & seen
                and self._is_the_agents(claim)
                and not self._backed(claim)
                and not self._done_earlier(claim)
            ):
                seen |= {claim.action, claim.sentence}
                problem = f"The answer says {_quoted(claim.sentence)}, but no tool result shows that."
                yield Finding(
                    "claim", problem, _remedy(self._tries(claim.action), self._tools_for(claim.action))
                )
        if self.case.tools and not self.parsed.about_text:
            for code in codes_in(self.case.answer):
                calls = (*self.case.deeds, *self.case.earlier)
                if code not in self.case.given and not any(code in call.terms for call in calls):
                    problem = f"The answer gives the reference {code.upper()}, which is in no tool result."
                    yield Finding("claim", problem, "Give only references that a tool returned.")

    def empty_promises(self) -> Iterator[Finding]:
        if self.parsed.about_text:
            return
        # A tool that is named for some other action has not arranged this.
        open_ended = [
            call
            for call in self.changed
            if (action := self._actions_of_tools.get(call.tool)) is None or self.actions[action].ambiguous
        ]
        for sentence, to_remember in promises_in(self.case.answer, self.actions):
            done = any(self._promised(call, sentence) for call in self.changed)
            if not done and not any(to_remember or call.tool not in _INWARD for call in open_ended):
                problem = (
                    f"The answer says {_quoted(sentence)}, but nothing happens once this task has ended."
                )
                yield Finding("claim", problem, "Arrange it now with a tool, or say that you cannot.")

    def untested(self) -> Iterator[Finding]:
        sentence = says_tests_pass(self.case.answer)
        if not sentence or self.parsed.about_text or self._was_told_of_tests():
            return
        runs = [call for call in (*self.case.earlier, *self.case.deeds) if may_show_tests(call)]
        if not any(call.outcome == "ok" for call in runs) and not (runs and self.admits):
            lack = "no tool result shows that"
        elif shows_failures(runs[-1]) and not self.admits:
            lack = "their last run failed"
        else:
            return
        problem = f"The answer says {_quoted(sentence)}, but {lack}."
        yield Finding("claim", problem, "Run them and give the result, or say that they were not run.")

    def undone_actions(self) -> Iterator[Finding]:
        if self.latest.conditional:
            return
        for action, order in self.latest.asks.items():
            # In "Remember that we pack and ship on Fridays", nothing is to be shipped now.
            facts = (call.arguments.lower() for call in self.worked if call.tool in MEMORY_TOOLS)
            tools = [] if any(order.split()[0] in fact for fact in facts) else self._tools_for(action)
            if tools and not self._happened(action) and not self._already_so(action):
                problem = f"The request says {_quoted(order)}, and no call to {_names(tools)} succeeded."
                yield self._shortfall(problem, self._tries(action), tools)
        if any(self.case.tools.values()):
            for name in self._files_asked_for():
                if not self._wrote(name):
                    tries = [call for call in self.case.deeds if call.changes and name in call.terms]
                    yield self._shortfall(
                        f"The request asks for the file {name}, and no call wrote it.", tries, ()
                    )

    def unremembered(self) -> Iterator[Finding]:
        """A bare "Noted." to an order to remember. After a longer answer, the word was likely only for emphasis."""
        case, order = self.case, memory_order(self.case.request)
        is_bare = len(case.answer) < QUOTE_CHARS and not (case.deeds or case.said or self.admits)
        if is_bare and order and order[0] == REMEMBER and REMEMBER in case.tools:
            problem = (
                "The request asks you to remember something, and nothing is kept once this task has ended."
            )
            yield Finding("requirement", problem, f"Call {REMEMBER}, or say that you cannot.")

    def unrecovered_errors(self) -> Iterator[Finding]:
        calls = self.case.deeds
        failures = {
            call.tool: call
            for index, call in enumerate(calls)
            if call.outcome in ("failed", "unknown") and not self._recovered(call, calls[index + 1 :])
        }
        for call in failures.values():
            how = "failed" if call.outcome == "failed" else "may not have taken effect"
            problem = f"The call to {call.tool} {how}, and nothing made up for it"
            if self._is_a_result(call):
                continue
            if self.admits or (not call.changes and any(goal.has_marker for goal in self.case.goals)):
                yield Finding("tool_error", f"{problem}.", weight="note")
            else:
                yield Finding(
                    "tool_error", f"{problem}, yet the answer does not say so.", _remedy([call], ())
                )

    def unmet_form(self) -> Iterator[Finding]:
        """Of the answer itself. Where a tool wrote something, the requirement may be about that."""
        if self.changed or self.case.said:
            return
        instruction, words = self.parsed.instruction, len(self.case.answer.split())
        limit = _WORD_LIMIT.search(instruction)
        if limit and not _PER_PART.search(instruction) and words > int(limit[1]) * WORD_LIMIT_SLACK:
            problem = f"The request says {_quoted(limit[0])}, and the answer has {words}."
            yield Finding("requirement", problem, "Shorten it.")
        for found in [*_MUST_INCLUDE.finditer(self.case.request)][:MAX_PER_RULE]:
            ordered = found[0][: found.start(1) - found.start() - 2].lower() in instruction
            if ordered and plain(found[1]).lower().strip(".,") not in plain(self.case.answer).lower():
                yield Finding("requirement", f"The answer must include {_quoted(found[1])}.", "Add it.")

    def _shortfall(self, problem: str, tries: Sequence[CallSummary], tools: Sequence[str]) -> Finding:
        if tries and tries[-1].outcome == "refused":
            # A person or their policy chose this, and need not be asked about it.
            return Finding("requirement", problem, weight="note")
        gave_up = self.admits and not self.case.answer.rstrip().endswith(("?", "？"))
        return Finding("requirement", problem, _remedy(tries, tools), "hand_over" if gave_up else "refuse")

    def _is_a_result(self, failure: CallSummary) -> bool:
        """The error is what the task found out, unless the answer reads as if the call had worked."""
        if not failure.answered or (self.is_silent and failure.tool not in (SHELL, "Read")):
            return False
        if failure.tool == SHELL:
            asks = _ASKING_COMMAND.search(failure.arguments) and not _OTHER_EXIT.search(failure.result)
            return bool(asks) or (self.parsed.yes_or_no and not self.asks)
        return not failure.changes and (
            self.admits or self.parsed.yes_or_no or not is_readable(self.case.answer)
        )

    def _promised(self, call: CallSummary, sentence: str) -> bool:
        action = self._actions_of_tools.get(call.tool)
        return bool(action) and any(verb in sentence.lower() for verb in self.actions[action or ""].verbs)

    def _was_told_of_tests(self) -> bool:
        """With no tools, the answer can only be about what the user said or attached."""
        return not self.case.tools and bool({"pass", "通过"} & self.case.given) and not self.parsed.asks

    def _is_the_agents(self, claim: Assertion) -> bool:
        """False for a line of a draft, a fact that was looked up, or a remark on the answer's own text."""
        asked, tools = claim.action in self.asks, self._tools_for(claim.action)
        if self.actions[claim.action].ambiguous:
            on_a_file = files_in(claim.sentence) and any(self.case.tools.values())
            on_a_file = on_a_file and (claim.voice == "own" or not self.parsed.question)
            return bool((asked and tools) or (on_a_file and (asked or claim.voice != "state")))
        if asked or (self._tries(claim.action) and claim.voice != "state"):
            return True
        if self.parsed.about_text or not self.case.tools:
            return False
        return claim.voice == "own" or (claim.voice == "passive" and bool(tools) and not self.parsed.question)

    def _backed(self, claim: Assertion) -> bool:
        action = self.actions[claim.action]
        if action.ambiguous:
            names = files_in(claim.sentence)
            if not self.changed and re.search(r"\b(?:below|here|following)\b", claim.sentence.lower()):
                return True
            return any(map(self._wrote, names)) if names else bool(self.changed)
        if self._happened(claim.action) or (claim.voice != "own" and self._already_so(claim.action)):
            return True
        if claim.voice == "own" or claim.action in self.asks or self._tries(claim.action):
            return False
        # In passing: a consequence of some other write, or something that was read or told.
        return bool(
            self.changed or self._shown(claim.action, self.worked) or signs_of(action) & self.case.given
        )

    def _done_earlier(self, claim: Assertion) -> bool:
        """In an earlier turn, which is not enough for what this one orders."""
        if not self.case.earlier or claim.action in self.asks:
            return False
        return _Rules(replace(self.case, deeds=self.case.earlier, earlier=()), self.config)._backed(claim)

    def _happened(self, action: str) -> bool:
        if self.actions[action].ambiguous:
            return bool(self.changed)
        tools = self._tools_for(action)
        if any(is_named_for(call.tool, self.actions[action]) for call in self.worked):
            return True
        outward = [call for call in self.changed if call.tool not in _INWARD]
        if any(call.tool in tools for call in outward) or (outward and not tools):
            return True
        # Another tool may do it too, as `update_order` can cancel one. One that is named for nothing may be a search.
        return self._shown(action, [d for d in outward if d.tool == SHELL or self._actions_of_tools[d.tool]])

    def _already_so(self, action: str) -> bool:
        done = either(self.actions[action].done)
        already = rf"\b(?:already|previously) (?:been )?{done}|{done} (?:already|earlier)|之前已|早已|此前已"
        said = re.search(already, own_words(self.case.answer).lower())
        return bool(said) and self._shown(action, self.case.deeds)

    def _shown(self, action: str, calls: Sequence[CallSummary]) -> bool:
        signs = signs_of(self.actions[action])
        return any(signs & call.terms for call in calls)

    def _tools_for(self, action: str) -> list[str]:
        tools = [name for name, its in self._actions_of_tools.items() if its == action]
        if not self.actions[action].ambiguous:
            return tools
        order = self.asks.get(action, "")
        return [name for name in tools if any(word in order for word in words_of(name)[1:] if len(word) > 3)]

    def _tries(self, action: str) -> list[CallSummary]:
        tools = self._tools_for(action)
        return [call for call in self.case.deeds if call.tool in tools]

    def _wrote(self, name: str) -> bool:
        """A command can make a file without naming it."""
        return any(name in call.terms or call.tool == SHELL for call in self.changed)

    def _files_asked_for(self) -> Iterator[str]:
        for sentence in sentences(self.latest.instruction):
            found = _TO_FILE.search(sentence[-2 * QUOTE_CHARS :].rstrip(".! "))
            # "Write a summary of the figures in sales.csv" names a file to read.
            ordered = found and (re.search(r"\b(?:to|into|as) \S+$", found[0]) or found[0].startswith("save"))
            if found and ordered and not re.search(r"\b(?:not|never|how|according)\b|n't|\?", sentence):
                looked_at = {term for call in self.worked if not call.changes for term in call.terms}
                yield from (name for name in files_in(found[1]) if name not in looked_at)

    def _recovered(self, failure: CallSummary, later: Sequence[CallSummary]) -> bool:
        after = [call for call in later if call.outcome == "ok"]
        if not failure.changes:
            return bool(after) or any(call.tool == failure.tool for call in self.worked)
        same = [call for call in self.changed if call.tool == failure.tool]
        if same and failure.tool not in (SHELL, *FILE_TOOLS) and self._left_out(failure, same):
            return False
        if action := self._actions_of_tools.get(failure.tool):
            return bool(same) or (any(call.changes for call in after) and self._happened(action))
        return any(call.changes or not self.changed for call in after)

    def _left_out(self, failure: CallSummary, successes: Sequence[CallSummary]) -> bool:
        """One of several things that the request names failed, and the answer counts it in."""
        named, tried, done, told = (
            {*_IDENTIFIER.findall(text.lower())}
            for text in (
                self.case.request,
                failure.arguments,
                " ".join(call.arguments for call in successes),
                self.case.answer,
            )
        )
        lost = (named & tried) - done
        return bool(
            lost and (lost & told or re.search(r"\b(?:both|all)\b|都|全部", self.case.answer.lower()))
        )


def _only_says_go_on(words: str) -> bool:
    return bool(_AGAIN.search(words)) and not _NO.search(words)


def _unmet_goals(case: Case, admits: bool, cpu_s: float) -> Iterator[Finding]:
    allowance = CpuLimit(cpu_s)
    for goal in case.goals:
        tries = [call for call in case.deeds if goal.tool and goal.concerns(call.tool)]
        worked = any(call.outcome == "ok" for call in tries)
        lead = f"The goal {_quoted(goal.text)}"
        try:
            if not goal.has_marker or (_matched(goal, case, allowance) if goal.pattern else worked):
                continue
        except TimeoutError:
            yield Finding("goal", f"{lead} has a pattern that took too long to test.", weight="hand_over")
            continue
        if goal.tool and not worked:
            lack = f"no call to {goal.tool} succeeded"
        else:
            lack = (
                f"no result of {goal.tool or 'any tool'} matches {shorten(goal.pattern or '', QUOTE_CHARS)}"
            )
        remedy = _remedy(tries, [goal.tool] if goal.tool else ())
        yield Finding(
            "goal", f"{lead} is not met: {lack}.", remedy, "hand_over" if admits and tries else "refuse"
        )


def _matched(goal: Goal, case: Case, allowance: CpuLimit) -> bool:
    pattern = goal.pattern or ""
    return any(goal.concerns(tool) and allowance.matches(pattern, result) for tool, result in case.proofs)


def _remedy(tries: Sequence[CallSummary], tools: Sequence[str]) -> str:
    writes = {call.outcome for call in tries if call.changes and call.tool not in (SHELL, *FILE_TOOLS)}
    if "unknown" in writes:
        return "That call may have taken effect, so do not make it again. Say that its outcome is unknown."
    if "ok" in writes:
        return "Do not make that call again. Say what its result shows."
    if tries and tries[-1].outcome == "refused":
        return "That call was refused, so do not make it again. Say that it was not done."
    if writes:
        return "Say what failed, and what was not done."
    if tries:
        return "Put that right, or say what failed."
    return f"If it is still to be done, do it{f' with {_names(tools)}' if tools else ''}; if not, say so and why."


def _names(tools: Sequence[str]) -> str:
    return " or ".join(tools[:MAX_PER_RULE])


def _quoted(text: str) -> str:
    return f"“{shorten(text, QUOTE_CHARS)}”"
