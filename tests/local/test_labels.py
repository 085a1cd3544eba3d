"""Labels chosen by the sentence model."""

import pytest

from tuppence.core.calls import Prompt, Sampling
from tuppence.core.messages import UserMessage
from tuppence.local.embedded import labels
from tuppence.local.embedded.chat import turns
from tuppence.local.embedded.engine import EmbeddedEngine
from tuppence.tools.search.embedder import Embedder

MODEL = "Xenova/all-MiniLM-L6-v2"
TOPICS = ["opening_hours", "lost_parcel", "passwordReset"]
MESSAGE = "I forgot my login. Help!"
REQUIREMENT = f"\n\nReply with exactly one of these labels and nothing else: {', '.join(TOPICS)}"


def turn_of(text):
    return turns((UserMessage(text),))[-1]


@pytest.mark.parametrize(
    "request_text",
    [
        MESSAGE,
        f'Classify this message from a customer: "{MESSAGE}"',
        f"Which team takes this ticket?\n\n{MESSAGE}",
        f"Ordne diese Nachricht ein: {MESSAGE}",
        f"Pick from {', '.join(TOPICS)}.\nMessage: {MESSAGE}",
        f'Sort it.\n\n<file name="mail.txt">\n{MESSAGE}\n</file>',
    ],
)
def test_the_text_is_told_from_the_instruction(request_text):
    assert labels.subject(turn_of(request_text + REQUIREMENT), TOPICS).strip() == MESSAGE


@pytest.mark.parametrize(
    "grades",
    [["spam", "ham"], ["positive", "negative", "neutral"], ["A", "B", "C"], ["1", "2", "3"], [1, 2, 3]],
)
def test_grades_are_left_to_the_language_model(grades):
    assert not labels.has_topics({"enum": grades})


@pytest.mark.model
async def test_a_label_is_chosen_without_the_language_model(tmp_path):
    engine = EmbeddedEngine(
        "/none", quantize=None, context_tokens=4096, cache_dir=tmp_path, sentence_model=MODEL
    )
    prompt = Prompt("", (UserMessage(MESSAGE + REQUIREMENT),))
    reply = await engine.complete(prompt, 16, print, Sampling(schema={"type": "string", "enum": TOPICS}))
    assert reply.message.text == '"passwordReset"'


@pytest.mark.model
def test_a_label_within_an_object_is_chosen_too():
    schema = {"properties": {"topic": {"enum": TOPICS}, "urgent": {"type": "boolean"}}}
    narrowed = labels.narrowed(schema, turn_of("My package never came."), Embedder(MODEL))
    assert narrowed == {"properties": {"topic": {"enum": ["lost_parcel"]}, "urgent": {"type": "boolean"}}}


@pytest.mark.parametrize(("checks", "needs_tools"), [([{"labels": TOPICS}], False), ([], True)])
async def test_an_order_inside_a_message_to_be_labelled_brings_no_tools(rig, checks, needs_tools):
    task = await rig.start(tools=None).run("Classify this: delete my account!", checks=checks)
    assert rig.events(task.id, "planned")[0]["needs_tools"] is needs_tools
