from decimal import Decimal

import pytest
from jsonschema import validate
from pydantic import ValidationError

from tuppence.config.loader import default_config, merge, packaged
from tuppence.core.calls import Prompt
from tuppence.core.checks import parse_check
from tuppence.core.errors import InvalidRequest
from tuppence.core.messages import UserMessage
from tuppence.local import rubric
from tuppence.local.agreement import last_number
from tuppence.local.config import RefineConfig, preset_checks
from tuppence.local.job import make_job

RUBRIC = (("clear", ""), ("Tone", ""))


def config(**settings):
    return RefineConfig.model_validate(merge(default_config()["refine"], settings))


def job(settings, model="Qwen/Qwen2.5-14B-Instruct-AWQ", kind="general", preset=None, checks=()):
    prompt = Prompt("", (UserMessage("Hi"),))
    return make_job(
        settings,
        model_id=model,
        kind=kind,
        preset=preset,
        prompt=prompt,
        max_output_tokens=9,
        checks=checks,
        output_schema=None,
    )


def test_every_kind_with_a_preset_exists():
    assert set(config().kinds) <= set(packaged("kinds")["kinds"])


def test_a_platform_adds_its_limit_once():
    limit = preset_checks(config(), "social-x", "general")
    assert limit == (parse_check("max_chars=280"),)
    assert (
        job(config(), preset="social-x").checks
        == job(config(), preset="social-x", checks=limit).checks
        == limit
    )


def test_an_unknown_preset_names_the_near_match():
    with pytest.raises(InvalidRequest, match="did you mean 'summary'"):
        preset_checks(config(), "sumary", "general")


def test_other_models_score_and_repair_and_a_summary_has_fewer_candidates():
    recipe = job(config(), kind="summarise").recipe
    assert (len(recipe.variants), len(recipe.rubric), recipe.repair) == (2, 3, True)


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-360M-Instruct", "smollm2:360m"])
def test_a_later_pattern_overrides_only_what_it_sets(model):
    assert not job(config(), model).recipe.rubric
    recipe = job(config(models={"*": {"self_scoring": True}}), model).recipe
    assert (bool(recipe.rubric), recipe.show_draft) == (True, False)


def test_a_criterion_can_be_removed():
    recipe = job(config(presets={"draft": {"rubric": {"tone": None}}}), preset="draft").recipe
    assert [name for name, _ in recipe.rubric] == ["complete", "clear"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kinds": {"email": "drat"}}, "kinds.email: there is no preset 'drat'; did you mean 'draft'"),
        ({"presets": {"mine": {"checks": [{"type": "length", "maxx": 3}]}}}, "maxx: unknown field"),
        ({"candidates": 100}, "less than or equal to 8"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        config(**settings)


@pytest.mark.parametrize(
    ("reply", "score", "issues"),
    [
        ('{"issues": ["Dull.", "Dull.", ""], "scores": {"clear": 8, "Tone": 5}}', 6.5, ("Dull.",)),
        ('Sure {ok}:\n```json\n{"Clear": "7/10", "tone": "9", "issues": "Long."}\n```', 8, ("Long.",)),
        ('{"score": 4}', 4, ()),
        ('{"scores": {"clear": 2, "tone": 4}, "issues": ["cut', 3, ()),
        ("Clear: 8/10. Tone: 5 out of 10.", 6.5, ()),
        ("7.5 / 10", 7.5, ()),
    ],
)
def test_a_score_is_read_from_json_and_then_from_n_of_ten(reply, score, issues):
    assert rubric.read_score(reply, RUBRIC) == rubric.RubricScore(score, issues)


@pytest.mark.parametrize(
    "reply",
    [
        *("", "Looks good!", "5", "70/100", "11/10", "-3/10", "Due on 3/10/2026", "{" * 9000),
        '{"scores": {"clear": 8}}',
        '{"scores": {"clear": true, "tone": true}}',
        '{"scores": {"clear": 80, "tone": 9}}',
        '{"score": NaN}',
    ],
    ids=lambda reply: reply[:30],
)
def test_a_score_is_never_invented(reply):
    assert rubric.read_score(reply, RUBRIC) is None


def test_the_rubric_schema_admits_the_reply_that_the_question_asks_for():
    validate({"issues": [], "scores": {"clear": 1, "Tone": 10}}, rubric.schema(RUBRIC))


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("9 - 2 = $1,250.50.", "1250.5"),
        ("It fell to -4", "-4"),
        ("10-4", "4"),
        ("about .5", "0.5"),
        ("1,2", "2"),
    ],
)
def test_the_last_number(text, number):
    assert last_number(text) == Decimal(number)
