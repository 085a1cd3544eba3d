import asyncio
import json

import pytest
from pydantic import TypeAdapter

from tuppence.checks import runner
from tuppence.checks.instructions import describe_checks
from tuppence.checks.lengths import measure
from tuppence.checks.runner import run_checks
from tuppence.core.checks import Checks

parse = TypeAdapter(Checks).validate_python
ORDER = {
    "type": "object",
    "properties": {"id": {"type": "integer"}},
    "required": ["id"],
    "additionalProperties": False,
}


async def checked(text, *checks, schema=None):
    return await run_checks(text, parse(checks), schema, {})


@pytest.mark.parametrize(
    ("text", "unit", "size"),
    [
        ("naïve 😀", "chars", 7),
        ("It's a well-known fact — really—yes.", "words", 6),
        ("你好 world", "words", 3),
        ('Dr. Watson paid $3.50, e.g. by card. "Why?" Nobody knows...', "sentences", 3),
        ("Steps:\n1. Mix it.\n2. Bake it", "sentences", 3),
        ("好。不好！", "sentences", 2),
        ("One\nstill one\n \nTwo\r\n\r\n---\n\nThree", "paragraphs", 3),
        ("a\n\nb\n", "lines", 2),
        ("- a\n  * **b**\n3) c\n**bold**\n* * *\n-5 degrees", "bullets", 3),
        ("", "sentences", 0),
    ],
)
def test_lengths(text, unit, size):
    assert measure(text, unit) == size


@pytest.mark.parametrize(
    ("check", "good", "bad", "issue"),
    [
        ("max_chars=3", " abc\n", "abcd", "The answer has 4 characters. Write at most 3 characters."),
        ("min_words=2", "a b", "a", "The answer has 1 word. Write at least 2 words."),
        ({"contains": ["a.c", "straße"]}, "A.C STRASSE", "abc straße", 'The answer must include "a.c".'),
        ({"contains": "A", "case_sensitive": True}, "A", "a", 'The answer must include "A".'),
        ({"contains": "!", "max": 1}, "none", "!!", '"!" occurs 2 times. Use "!" at most 1 time.'),
        ({"forbidden": "cat", "whole_words": True}, "category", "a Cat.", 'The answer must not use "cat".'),
        ("starts_with=Dear", "dear all", "Hi dear", 'The answer must start with "Dear".'),
        ("ends_with=bye", "Bye\n", "bye now", 'The answer must end with "bye".'),
        (r"pattern=\d", "a1", "a", r"The answer must match this regular expression: \d"),
        ({"pattern": r"#\w", "min": 2, "description": "Two tags."}, "#a #b #c", "#a", "Two tags. (Found 1"),
        ({"not_pattern": r"\d", "description": "No digits."}, "a", "1", "No digits."),
        ("labels=spam,ham", "ham", "This is not spam", '"This is not spam" is not one of the labels.'),
    ],
)
async def test_each_rule(check, good, bad, issue):
    assert (await checked(good, check)).issues == ()
    (found,) = (await checked(bad, check)).issues
    assert found.startswith(issue)


@pytest.mark.parametrize(
    ("said", "label"),
    [
        ("**Card arrival**.", "card_arrival"),
        ('"card_arrival"', "card_arrival"),
        ("Label: card-arrival", "card_arrival"),
        ('"caf\\u00e9"', "café"),
        ("c++", "C++"),
        ("-1", "-1"),
    ],
)
async def test_a_label_comes_back_in_its_declared_spelling(said, label):
    found = await checked(said, {"labels": ["card_arrival", "café", "C", "C++", "1", "-1"]})
    assert (found.text, found.issues) == (label, ())


@pytest.mark.parametrize(
    "said",
    ['{"id": 1}', '```json\n{"id": 1}\n```', 'Sure!\n```\n{"id": 1}\n```\nEnjoy.', 'Here: {"id": 1} Enjoy.'],
)
async def test_json_comes_back_bare_and_the_other_checks_see_it_so(said):
    found = await checked(said, "max_chars=9", schema=ORDER)
    assert (found.text, found.issues) == ('{"id": 1}', ())


@pytest.mark.parametrize(
    "said",
    [
        "",
        '{"order": {"id": 1}',
        '{"id": 1}\n{"id": 2}',
        '```\n{"id": 1}\n```\nor\n```\n{"id": 2}\n```',
        "I cannot say [1]",
        '{"id": "x", "id": 1}',
        '{"id": NaN}',
        '{"id": 1e999}',
        "[" * 100_000,
        "9" * 100_000,
    ],
    ids=lambda said: said[:20],
)
async def test_broken_or_ambiguous_json_never_passes(said):
    (issue,) = (await checked(said, "json")).issues
    assert issue.startswith("The answer is not valid JSON")


@pytest.mark.parametrize(
    ("schema", "good", "bad", "issue"),
    [
        (ORDER, {"id": 1}, {"id": "1", "x": 2}, "at $.id, '1' is not of type 'integer'; at $, the key 'x'"),
        ({"type": "string"}, "```a``` b", 1, "not of type"),
        ({"uniqueItems": True}, [1, True, [1]], [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}], "occurs twice"),
        ({"multipleOf": 0.01}, 19.99, 19.995, "not a multiple"),
        ({"format": "date"}, "2026-02-28", "2026-02-30", "not a 'date'"),
        ({"pattern": r"^\p{Lu}"}, "Émile", "émile", "does not match"),
        (
            {"patternProperties": {"^n": {"type": "number"}}, "additionalProperties": False},
            {"n1": 1},
            {"n": ""},
            "$.n",
        ),
        ({"additionalProperties": {"type": "null"}}, {"a": None}, {"a": 1}, "$.a"),
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [[1]], "$[0][0]"),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"const": 1}]},
            [1, 2],
            [2],
            "1 was",
        ),
    ],
)
async def test_schemas(schema, good, bad, issue):
    assert (await checked(json.dumps(good), {"schema": schema})).issues == ()
    (found,) = (await checked(json.dumps(bad), {"schema": schema})).issues
    assert issue in found


SLOW = "^(a|aa)+$"
STUCK = "a" * 80 + "!"
DOUBLING = {f"d{i}": {"allOf": [{"$ref": f"#/$defs/d{i + 1}"}] * 2} for i in range(40)} | {"d40": {}}


@pytest.mark.parametrize(
    ("check", "text"),
    [
        ({"pattern": SLOW}, STUCK),
        ({"not_pattern": SLOW}, STUCK),
        ({"schema": {"not": {"pattern": SLOW}}}, f'"{STUCK}"'),
        (
            {
                "schema": {
                    "items": {"$schema": "https://json-schema.org/draft/2020-12/schema", "pattern": SLOW}
                }
            },
            f'["{STUCK}"]',
        ),
        ({"schema": {"additionalProperties": False, "patternProperties": {SLOW: {}}}}, f'{{"{STUCK}": 1}}'),
        ({"schema": {"$ref": "#/$defs/d0", "$defs": DOUBLING}}, "1"),
    ],
    ids=range(6),
)
async def test_a_check_that_would_never_end_fails_while_the_event_loop_runs(check, text, monkeypatch):
    monkeypatch.setattr(runner, "CPU_S", 0.1)
    checking = asyncio.create_task(checked(text, check))
    ticks = 0
    while not checking.done():
        await asyncio.sleep(0)
        ticks += 1
    assert "ran out of time" in checking.result().issues[0]
    assert ticks > 2


async def test_a_schema_that_only_refers_to_itself_fails():
    assert "refers to itself" in (await checked("1", {"schema": {"$ref": "#"}})).issues[0]


async def test_an_answer_past_the_limit_is_not_checked():
    assert "too long to check" in (await checked("a" * (runner.MAX_ANSWER_CHARS + 1), "contains=a")).issues[0]


async def test_without_checks_the_text_is_untouched():
    assert await checked(" a\n") == runner.Checked(" a\n", ())


def test_requirements_in_words():
    checks = parse([{"min_words": 5, "max_words": 9}, {"forbidden": ["a", "b"]}, "secret", "labels=x,y"] * 2)
    assert describe_checks(checks, {"type": "string"}).splitlines() == [
        'Reply with JSON only, valid against this schema: {"type": "string"}',
        "Write 5 to 9 words.",
        'Do not use "a" or "b".',
        "Reply with exactly one of these labels and nothing else: x, y",
    ]
    assert describe_checks((), None) == ""
