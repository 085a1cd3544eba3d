"""The bot: questions, topics, pastes, quotes and files."""

import io
import secrets
from unittest.mock import AsyncMock

import pytest
from PIL import Image

from bot_api import GROUP, NINETY_SECONDS, USER, in_topic, sent
from rig import until
from tuppence.core.errors import Unavailable
from tuppence.core.origins import Origin
from tuppence.core.requests import TaskRequest
from tuppence.messaging import bot_api, chat
from tuppence.messaging.incoming import Incoming, joined
from tuppence.testing import Call, Say


def asks(request):
    if request.tool_results and "again" not in request.user_texts[-1]:
        return Say(request.tool_results[-1])
    about = request.user_texts[-1].split("\n")[0]
    return Say(calls=[Call("Ask", {"question": f"Which, for “{about}”?", "options": ["Red", "Blue"]})])


async def told(outside, start):
    await until(lambda: any(text.startswith(start) for text in outside.texts))
    return next(message for message in outside.sent if message["text"].startswith(start))


async def scheduled(rig, prompt):
    request, origin = TaskRequest(prompt=prompt), Origin("schedule", "tents")
    return await rig.dispatcher.submit(secrets.token_hex(6), request, None, None, origin)


async def test_a_topics_question_is_put_and_answered_in_that_topic(rig, sim, outside):
    sim.respond = asks
    await outside.start(outside.telegram)
    opening = outside.quoted("Tents", forum_topic_created={"name": "Tents", "icon_color": 1})
    question = outside.say("Is TENT-2 available?", reply_to_message=opening, **in_topic(7))
    await sent(outside, 1)
    await outside.start()
    outside.deliver(question)
    outside.deliver(outside.say("Green", reply_to_message=opening, **in_topic(7)))
    await told(outside, "The user answers: Green\n")
    assert {(message["chat_id"], message["message_thread_id"]) for message in outside.sent} == {
        (str(GROUP), "7")
    }
    assert len(rig.reader.tasks(10).tasks) == 1 and "In reply" not in sim.requests[0].user_texts[0]


async def test_a_schedules_questions_are_answered_by_button_reply_and_next_message(rig, sim, outside):
    sim.respond = asks
    await outside.start(outside.telegram)
    ids, questions = [], []
    for number in range(4):
        ids.append(await scheduled(rig, f"Is TENT-{number} available?"))
        questions.append(await sent(outside, number + 1))
    outside.press(questions[0], "Blue")
    outside.say("Mauve", reply_to_message=outside.quoted(questions[1]["text"]))
    outside.say("Pink", reply_to_message=outside.quoted(questions[0]["text"]))
    outside.press(questions[1], "Red")
    outside.say("1")
    outside.say("/new")
    outside.say("Is TENT-9 available?")
    await told(outside, "Which, for “Is TENT-9")
    answers = [(await rig.wait(task_id)).answer for task_id in ids]
    assert answers == ["The user answers: Blue", "The user answers: Mauve", None, "The user answers: Red"]
    assert outside.texts.count(chat.SETTLED) == 2


async def test_an_answer_that_is_delivered_again_after_a_crash_is_no_task(rig, sim, outside, monkeypatch):
    sim.respond = asks
    await outside.start(outside.telegram)
    outside.say("Is TENT-2 available?")
    await sent(outside, 1)
    with monkeypatch.context() as patch:
        patch.setattr(chat.Chat, "_goes_on", AsyncMock(side_effect=Unavailable("killed")))
        outside.say("Green")
        await told(outside, "The user answers: Green")
        await outside.start()
    await until(lambda: chat.SETTLED in outside.texts)
    assert len(rig.reader.tasks(10).tasks) == 1


async def test_a_file_answers_the_question_that_asked_for_it(rig, sim, outside):
    sim.respond = Say(calls=[Call("Ask", {"question": "Can you send the invoice?"})])
    await outside.start(outside.telegram)
    outside.say("Is TENT-2 available at the invoice's price?")
    await sent(outside, 1)
    sim.respond = Say("It is £7.")
    outside.say(document=outside.upload(b"TENT-2: 7 pounds", file_name="invoice.txt"))
    assert (await sent(outside, 2))["text"].startswith("It is £7.")
    first, *_, last = sim.requests[-1].user_texts
    assert "invoice's price" in first and "Here it is." in last and "7 pounds" in last
    assert [task.status for task in rig.reader.tasks(10).tasks] == ["done", "cancelled"]


async def test_a_spoken_reply_answers_the_question_that_it_replies_to(rig, sim, outside):
    sim.respond = asks
    await outside.start(outside.telegram | {"voice": {"base_url": f"{outside.url}/v1", "usd_per_minute": 0}})
    ids = []
    for number in (1, 2):
        ids.append(await scheduled(rig, f"Is TENT-{number} available?"))
        await sent(outside, number)
    outside.say(
        voice=outside.upload(NINETY_SECONDS, duration=1), reply_to_message=outside.quoted(outside.texts[0])
    )
    await told(outside, "The user answers: Is TENT-2 in stock?")
    assert [rig.reader.task(task_id).status for task_id in ids] == ["done", "waiting"]


async def test_what_is_no_task_costs_nothing_and_holds_up_no_later_message(rig, sim, outside, monkeypatch):
    monkeypatch.setitem(chat.COMMANDS, "/tasks", ("", AsyncMock(side_effect=KeyError("odd"))))
    sim.respond = Say("Seven.")
    outside.say(forum_topic_created={"name": "Tents", "icon_color": 1}, **in_topic(7))
    outside.say("/budgte")
    outside.say("/tasks")
    outside.say(document={"file_id": "gone", "file_unique_id": "gone"})
    outside.say("Is TENT-2 available?")
    await outside.start(outside.telegram)
    await told(outside, "Seven.")
    causes = ("no command /budgte", "service.log", "would not hand over", "Seven.")
    assert all(cause in text for cause, text in zip(causes, outside.texts, strict=True))
    assert len(rig.reader.tasks(10).tasks) == 1


async def test_a_paste_whose_parts_come_one_by_one_is_one_task(rig, sim, outside, monkeypatch):
    text = "Sum this up: " + "".join(f"/line {n}. " for n in range(1000))
    first, *parts = (text[start : start + 4096] for start in range(0, len(text), 4096))
    read = bot_api.BotApi._read

    def read_and_send_the_next(self, update):
        if parts:
            outside.say(parts.pop(0))
        return read(self, update)

    monkeypatch.setattr(bot_api.BotApi, "_read", read_and_send_the_next)
    sim.respond = Say("Lines.")
    await outside.start(outside.telegram)
    outside.say(first)
    await sent(outside, 1)
    assert len(rig.reader.tasks(10).tasks) == 1 and text in sim.requests[0].user_texts[0]


@pytest.mark.parametrize(
    ("parts", "wholes"),
    [
        ([("a" * 3000, USER, 0), ("b", USER, 1), ("c", USER, 1)], ["a" * 3000 + "\nb", "c"]),
        ([("a" * 3000, USER, 0), ("b", USER, 60)], ["a" * 3000, "b"]),
        ([("😀" * 2048, USER, 0), ("b", 2, 0), ("c", USER, 0)], ["😀" * 2048 + "c", "b"]),
    ],
)
def test_which_messages_are_parts_of_one(parts, wholes):
    given = [Incoming(str(n), user, "telegram:1", text, at=at) for n, (text, user, at) in enumerate(parts)]
    assert [whole.text for whole in joined([*given, given[0]])] == wholes


async def test_an_album_of_a_document_and_a_photo_is_one_task_with_attachments(rig, sim, outside):
    sim.respond = Say("A tent.")
    Image.new("RGB", (64, 64), "red").save(photo := io.BytesIO(), "JPEG")
    sizes = [outside.upload(b"", width=8, height=8), outside.upload(photo.getvalue(), width=64, height=64)]
    document = outside.upload("Café: 7 tents".encode("utf-16"), file_name="../stock.txt")
    outside.say(caption="What is this?", document=document, media_group_id="1")
    outside.say(photo=sizes, media_group_id="1")
    outside.say(document=outside.upload(b"", file_name="film.mkv", file_size=10**9))
    await outside.start(outside.telegram | {"models": {"small": {"traits": {"max_images": 5}}}})
    await told(outside, "A tent.")
    await told(outside, "That did not work: files sent to the bot may come to at most")
    (request,) = sim.requests
    assert "What is this?" in request.user_texts[0] and "Café: 7 tents" in request.user_texts[0]
    assert len(request.images) == 1


async def test_a_quote_is_kept(sim, outside):
    sim.respond = Say("Yes.")
    await outside.start(outside.telegram)
    above = outside.quoted("Order 52 is late.\nOrder 53 is lost.")
    outside.say("Is that so?", reply_to_message=above)
    await sent(outside, 1)
    outside.say("And this?", reply_to_message=above, quote={"text": "Order 53", "position": 18})
    await sent(outside, 2)
    first, second = sim.requests[-1].user_texts
    assert first.startswith(
        "Is that so?\n\nIn reply to this message:\n> Order 52 is late.\n> Order 53 is lost."
    )
    assert "> Order 53" in second and "Order 52" not in second
