import asyncio
import json
import pickle

import pytest

from tuppence.config.loader import default_config, merge
from tuppence.core.calls import GREEDY, Bill, Failure, Loading, Prompt, Reply, TextDelta, Usage
from tuppence.core.checks import parse_check
from tuppence.core.messages import AssistantMessage, UserMessage
from tuppence.local.config import RefineConfig
from tuppence.local.job import make_job
from tuppence.local.refine import refine

PROMPT = Prompt("rules", (UserMessage("Write it."),))
SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
NEVER = object()
BUSY = Failure("busy", "Too many requests.")


class Scripted:
    """Gives `answers` in the order asked, and for a rubric question the score of the answer in it."""

    def __init__(self, *answers, scores=None, batches=True, refuses_schemas=False):
        self.answers, self.scores = list(answers), scores or {}
        self.batches, self.refuses_schemas = batches, refuses_schemas
        self.calls, self.scored = [], []
        self.running = self.most_running = 0

    async def complete(self, prompt, max_output_tokens, on_progress, sampling=GREEDY):
        if self.refuses_schemas and sampling.schema is not None:
            return Failure("bad_request", "No response_format.")
        if prompt.messages[-1].text.startswith("Review"):
            self.scored.append(prompt.messages[-2].text)
            answer = self.scores[self.scored[-1]]
            if isinstance(answer, int):
                answer = json.dumps({"issues": ["Too vague."], "score": answer})
        else:
            self.calls.append((prompt, sampling))
            answer = self.answers.pop(0)
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            await (asyncio.Event().wait() if answer is NEVER else asyncio.sleep(0))
        finally:
            self.running -= 1
        if isinstance(answer, Failure):
            return answer
        text, stop = answer if isinstance(answer, tuple) else (answer, "end")
        on_progress(Loading("model"))
        on_progress(TextDelta(text))
        return Reply(AssistantMessage(text), stop, Bill(Usage(input=10, cache_read=1, output=2)))


async def run(engine, *checks, preset="draft", model="large", schema=None, progress=None, **settings):
    job = make_job(
        RefineConfig.model_validate(merge(default_config()["refine"], settings)),
        model_id=model,
        kind="general",
        preset=preset,
        prompt=PROMPT,
        max_output_tokens=100,
        checks=[parse_check(check) for check in checks],
        output_schema=schema,
    )
    return await refine(engine, pickle.loads(pickle.dumps(job)), {}, progress or (lambda _: None))


async def test_three_candidates_share_a_prefix_and_run_together_and_the_best_scored_wins():
    engine, seen = Scripted("a", "b", "c", scores={"a": 6, "b": 9, "c": 7}), []
    result = await run(engine, progress=seen.append)
    assert (result.text, result.score, result.passed, result.verified) == ("b", 9, True, False)
    assert [prompt.messages[-1].text for prompt, _ in engine.calls] == [
        f"Write it.\n\nBe {style}." for style in ("concise", "creative", "thorough")
    ]
    assert len({sampling.temperature for _, sampling in engine.calls}) == engine.most_running == 3
    assert result.usage == Usage(input=60, cache_read=6, output=12)
    assert result.trace[-1] == "Chose candidate 2 (creative): none scored higher."
    assert set(seen) == {Loading("model")}


async def test_only_distinct_candidates_that_pass_their_checks_are_scored():
    engine = Scripted("too long", "ok", "ok", scores={"ok": 6})
    result = await run(engine, "max_chars=2", preset="summary", presets={"summary": {"candidates": 3}})
    assert (result.text, result.verified, engine.scored) == ("ok", True, ["ok"])


@pytest.mark.parametrize(
    ("answers", "options", "chosen"),
    [
        (["Lyon", "Paris", "paris."], {"preset": "answer"}, "Paris"),
        (["2 and 3", "So $1,200.", "It is 1200.0"], {"preset": "calculate"}, "So $1,200."),
        (
            ["[]", '{"a": 1, "b": 2}', '{"b":2,"a":1}'],
            {"preset": "extract", "schema": {}},
            '{"a": 1, "b": 2}',
        ),
        (["Paris", NEVER, "Paris"], {"preset": "answer"}, "Paris"),
    ],
)
async def test_agreement_settles_short_answers_without_the_rubric(answers, options, chosen):
    engine = Scripted(*answers)
    result = await run(engine, **options)
    assert (result.text, result.score, result.passed, engine.scored) == (chosen, None, True, [])
    assert result.verified == ("schema" in options)


async def test_labels_are_constrained_and_outvote_the_first():
    engine = Scripted('"ham"', '"spam"', "Spam.")
    assert (await run(engine, "labels=spam,ham", preset="classify")).text == "spam"
    assert {prompt for prompt, _ in engine.calls} == {PROMPT}
    assert engine.calls[0][1].schema == {"type": "string", "enum": ["spam", "ham"]}


async def test_with_no_rubric_the_first_to_pass_cancels_the_rest():
    engine = Scripted(NEVER, "ok", NEVER)
    result = await run(engine, "contains=ok", model=SMALL)
    assert (result.text, result.verified, engine.running) == ("ok", True, 0)


async def test_an_engine_that_takes_turns_stops_at_the_first_that_passes():
    engine = Scripted("no", "ok 1", "ok 2", scores={"ok 1": 6}, batches=False)
    result = await run(engine, "contains=ok")
    assert (result.text, result.score, len(engine.calls), engine.most_running) == ("ok 1", 6, 2, 1)


async def test_in_turn_a_vote_ends_once_two_agree():
    engine = Scripted("4", "so 4", "5", batches=False)
    assert ((await run(engine, preset="calculate")).text, len(engine.calls)) == ("4", 2)


@pytest.mark.parametrize("options", [{"model": SMALL, "preset": "summary"}, {"enabled": False}])
async def test_with_nothing_to_judge_by_there_is_one_plain_streamed_try(options):
    engine, seen = Scripted("text\n"), []
    result = await run(engine, progress=seen.append, **options)
    assert engine.calls == [(PROMPT, GREEDY)]
    assert TextDelta("text\n") in seen
    assert (result.text, result.passed, result.verified, result.score) == ("text\n", True, False, None)


async def test_the_candidate_with_fewest_failures_is_repaired_once_with_its_issues_named():
    engine = Scripted("long and wrong", "ok but long", "", "ok")
    result = await run(engine, "contains=ok", "max_chars=5", preset="classify")
    *_, draft, request = engine.calls[3][0].messages
    assert draft.text == "ok but long"
    assert "The answer has 11 characters." in request.text
    assert (result.text, result.issues, result.verified) == ("ok", (), True)


@pytest.mark.parametrize(
    ("again", "text", "score", "passed"), [(8, "new", 8, True), (3, "b", 5, False), ("?", "b", 5, False)]
)
async def test_a_low_score_is_repaired_and_the_better_kept(again, text, score, passed):
    engine = Scripted("a", "b", "c", "new", scores={"a": 2, "b": 5, "c": "unreadable", "new": again})
    result = await run(engine, "max_chars=9")
    assert "Too vague." in engine.calls[3][0].messages[-1].text
    assert (result.text, result.score, result.passed, result.verified) == (text, score, passed, passed)
    assert ("Too vague." in result.issues) != passed


async def test_a_score_that_cannot_be_had_is_unscored_and_needs_no_repair():
    result = await run(Scripted("a", "b", "c", scores={"a": "Fine.", "b": BUSY, "c": "11/10"}))
    assert (result.text, result.score, result.passed, result.verified) == ("a", None, True, False)


async def test_a_repair_that_does_not_fit_goes_without_the_draft():
    engine = Scripted("no", "no", "no", Failure("too_long", "Too long."), "ok")
    assert (await run(engine, "contains=ok", preset="classify")).text == "ok"
    assert len(engine.calls[4][0].messages) == 1


@pytest.mark.parametrize("repair", ['{"id": "x"}', ('{"id": 1', "length"), ('{"id": 1}', "length"), BUSY])
async def test_an_answer_that_breaks_its_schema_or_was_cut_is_marked(repair):
    engine = Scripted(('{"id": ', "length"), "{}", "no", repair)
    schema = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
    result = await run(engine, preset="extract", schema=schema)
    assert (result.passed, result.verified, bool(result.issues)) == (False, False, True)


@pytest.mark.parametrize("flawed", ["", " \n", ("No.", "refusal"), ("and th", "length"), 'Hi\nInclude "h".'])
async def test_an_empty_refused_cut_or_parroted_answer_does_not_pass(flawed):
    result = await run(
        Scripted(*[flawed] * 4), '{"contains": "h", "max": 9, "description": "Include \\"h\\"."}'
    )
    assert (result.passed, len(result.issues)) == (False, 1)


async def test_an_engine_that_refuses_schemas_is_asked_without():
    engine = Scripted(
        "```json\n[1]\n```", "no", "no", scores={"[1]": "I give it 7/10."}, refuses_schemas=True
    )
    result = await run(engine, schema={"type": "array"})
    assert (result.text, result.score, result.verified) == ("[1]", 7, True)


@pytest.mark.parametrize("batches", [True, False])
async def test_one_candidate_is_enough_and_none_is_a_failure(batches):
    assert (await run(Scripted(BUSY, BUSY, "c", scores={"c": 7}, batches=batches))).text == "c"
    assert await run(Scripted(BUSY, BUSY, BUSY, batches=batches)) == BUSY


async def test_an_engine_that_is_down_is_not_asked_again_in_turn():
    down = Failure("unreachable", "Down.")
    assert await run(Scripted(down, batches=False)) == down


async def test_cancelling_ends_every_call():
    engine = Scripted(NEVER, NEVER, NEVER)
    task = asyncio.create_task(run(engine))
    for _ in range(10):
        await asyncio.sleep(0)
    assert engine.running == 3
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert engine.running == 0
