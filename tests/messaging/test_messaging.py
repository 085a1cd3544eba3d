"""Alerts, the bot and traces, over the in-process service and a loopback Bot API."""

import json
import logging
from decimal import Decimal

import pytest

from api_rig import http_for
from bot_api import NINETY_SECONDS, TOKEN, USER, sent
from rig import calls_then, keeps_working, until
from tuppence.config.loader import merge
from tuppence.core.errors import ConfigError
from tuppence.messaging.outbox import RetryOrDismiss, count_undelivered, undelivered
from tuppence.testing import Call, Say, Tokens, script

WIPE = Call("wipe", {"table": "<b>*orders*</b>"})


async def test_messages_are_turns_of_one_thread_and_a_repeat_is_one_task(rig, sim, outside):
    sim.respond = script("Seven.", "Also seven.")
    await outside.start(outside.telegram)
    outside.say("Who is there?", user=USER + 1)
    first = outside.deliver(outside.say("How many of A?"))
    assert (await sent(outside, 1))["text"].startswith("Seven.\n\nsmall · 1 step")
    await outside.start()
    outside.deliver(first)
    outside.say("And of B?")
    assert (await sent(outside, 2))["text"].startswith("Also seven.")
    assert len(rig.reader.tasks(10).tasks) == 2 and sim.requests[1].extends(sim.requests[0])
    outside.say("/new")
    outside.say("Hello?")
    await sent(outside, 4)
    assert sim.requests[2].step == 0 and {message["chat_id"] for message in outside.sent} == {str(USER)}


async def test_a_task_can_be_given_an_effort(rig, sim, outside):
    sim.respond = "Seven."
    await outside.start(outside.telegram)
    outside.say("/effort utmost How many?")
    assert "'medium' or 'high'" in (await sent(outside, 1))["text"]
    outside.say("/effort High How many?")
    await until(lambda: any(text.startswith("Seven.") for text in outside.texts))
    assert rig.events(rig.reader.tasks(1).tasks[0].id, "planned")[0]["effort"] == "high"


async def test_a_task_that_can_wait_is_answered_when_its_batch_is(rig, sim, outside):
    await outside.start(outside.telegram)
    outside.say("/within 2 hours Summarise this.")
    assert "as in: /within 2h" in (await sent(outside, 1))["text"]
    outside.say("/within 2h Summarise this.")
    assert "within 2 h" in (await sent(outside, 2))["text"]
    assert (await sent(outside, 3))["text"].startswith("This is a simulated answer.")
    assert [request.route for request in sim.requests] == ["batch"]


async def test_a_button_approves_once_and_only_for_a_listed_user(rig, sim, outside):
    sim.respond = script(
        Say(calls=[WIPE]), Say(calls=[Call("wipe", {"table": "b"})]), "The second was refused."
    )
    await outside.start(outside.telegram)
    outside.say("Empty the tables")
    asked = await sent(outside, 1)
    assert '"table": "<b>*orders*</b>"' in asked["text"] and "parse_mode" not in asked
    outside.press(asked, "Deny", user=USER + 1)
    outside.press(asked, "Approve")
    await sent(outside, 3)
    outside.press(asked, "Approve")
    assert "already been settled" in (await sent(outside, 4))["text"]
    outside.press(next(message for message in outside.sent if '"b"' in message["text"]), "Deny")
    await sent(outside, 6)
    assert rig.effects == ["wipe <b>*orders*</b>"] and rig.reader.tasks(1).tasks[0].status == "done"


async def test_a_task_from_elsewhere_can_be_approved_from_its_alert(rig, sim, outside):
    sim.respond = calls_then("Wiped.", WIPE)
    await outside.start(outside.telegram)
    await rig.run("Wipe it")
    outside.press(await sent(outside, 1), "Approve")
    await until(lambda: any(text.startswith("Wiped.") for text in outside.texts))


async def test_an_approval_for_a_key_s_task_names_the_key(rig, sim, outside):
    sim.respond = calls_then("Wiped.", WIPE)
    await outside.start(outside.telegram)
    http = http_for(rig)
    secret = (await http.post("/v1/keys", json={"name": "ann", "daily_usd": 1})).json()["secret"]
    await http.post("/v1/tasks", json={"prompt": "Wipe it"}, headers={"Authorization": f"Bearer {secret}"})
    await sent(outside, 1)
    assert 'under the key "ann"' in outside.texts[0]


async def test_a_long_answer_is_split_and_loses_nothing(sim, outside):
    answer = "".join(f"line {n} 😀😀\n" for n in range(400)) + "".join(
        chr(0x1F400 + n % 251) for n in range(2200)
    )
    sim.respond = Say(answer, output_tokens=100)
    await outside.start(outside.telegram | {"policies": {"guards": "off"}})
    outside.say("Talk")
    await until(lambda: "unverified" in "".join(outside.texts))
    assert len(outside.sent) >= 3 and "".join(outside.texts).startswith(answer)


async def test_the_commands(rig, sim, outside):
    sim.respond = calls_then("Wiped.", WIPE)
    await outside.start(outside.telegram)
    outside.say("Empty the table")
    await sent(outside, 1)
    for command in ("/budget@some_bot", "/tasks", "/cancel nothing", "/cancel"):
        outside.deliver(outside.say(command))
    await sent(outside, 6)
    budget, tasks, unknown = outside.texts[1:4]
    assert (
        "of $2.00 is spent" in budget
        and "Empty the table\nwaiting" in tasks
        and "no task 'nothing'" in unknown
    )
    assert rig.reader.tasks(1).tasks[0].status == "cancelled" and rig.effects == []


async def test_a_voice_note_by_an_endpoint_is_paid_for_under_the_cap(rig, sim, outside):
    sim.respond = Say("Seven.")
    voice = {"base_url": f"{outside.url}/v1", "model": "ears", "usd_per_minute": 0.1}
    await outside.start(
        outside.telegram | {"voice": voice, "budget": {"daily_usd": 0.25, "economy_share": 1}}
    )
    outside.deliver(outside.speak(NINETY_SECONDS))
    await until(lambda: any(text.startswith("Seven.") for text in outside.texts))
    assert "Heard: Is TENT-2 in stock?" in outside.texts and sim.requests[0].user_texts[0].startswith(
        "Is TENT-2"
    )
    outside.speak(NINETY_SECONDS)
    await until(lambda: any("no room" in text for text in outside.texts))
    assert len(outside.uploads) == 1 and rig.budget.spent_usd == Decimal("0.15") + sim.bill_usd


async def test_a_file_that_is_not_audio_is_named_as_such(outside):
    await outside.start(outside.telegram)
    outside.speak(b"not audio")
    outside.speak(b"", duration=601)
    await sent(outside, 2)
    assert "over the limit" in outside.texts[0] and "not audio that can be read" in outside.texts[1]


async def test_an_outage_and_a_crash_lose_no_alert_and_repeat_none(rig, sim, outside, caplog):
    caplog.set_level(logging.INFO, "tuppence")
    outside.down = True
    sim.respond = lambda request: keeps_working(request, 2000)
    config = {"budget": {"daily_usd": 0.3}, "alerts": {"max_tries": 1000}}
    await outside.start(merge(outside.telegram | outside.webhook, config))
    for _ in range(2):
        await rig.run(max_steps=100, budget_usd=1)
    await until(lambda: len(undelivered(rig.db)) == count_undelivered(rig.db) == 10)
    assert caplog.text.count("Waiting for Telegram") == 1 and TOKEN not in caplog.text
    await outside.start()
    outside.down = False
    await until(lambda: not undelivered(rig.db) and len(outside.sent) == len(outside.hooks) == 5)
    assert [hook["kind"] for hook in outside.hooks] == ["budget"] * 3 + ["stopped"] * 2
    assert [text.split()[0] for text in outside.texts[:3]] == ["50%", "80%", "100%"]
    assert outside.texts == [hook["message"] for hook in outside.hooks]


async def test_an_alert_that_is_given_up_stays_visible_and_can_be_retried(rig, sim, outside):
    outside.down = True
    sim.respond = Say("Hello.", tokens=Tokens(input=90_000, output=5))
    await outside.start(merge(outside.webhook, {"alerts": {"max_tries": 3}}))
    await rig.run()
    await until(lambda: any(each.given_up for each in undelivered(rig.db)))
    (lost,) = undelivered(rig.db)
    assert (lost.tries, lost.problem) == (3, "the webhook answered with HTTP 502")
    outside.down = False
    await rig.ledger_service.change(RetryOrDismiss(retry=True))
    await until(lambda: outside.hooks)
    assert outside.hooks[0]["kind"] == "overrun"


async def test_many_stopped_tasks_raise_few_alerts(rig, sim):
    rig.start()
    for _ in range(15):
        await rig.run(budget_usd=0)
    assert len(rig.budget.alerts) == 11 and "over 10 tasks" in rig.budget.alerts[0].message


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


@pytest.mark.parametrize("content", [False, True])
async def test_a_task_and_its_subagent_are_one_trace_that_waits_out_an_outage(rig, sim, outside, content):
    sim.respond = script(
        Say(calls=[Call("Task", {"goal": "Count the pelicans"})]), "Seven pelicans.", "Seven."
    )
    traces = {"endpoint": f"{outside.url}/v1/traces", "headers_env": "OTLP", "content": content}
    await outside.start({"traces": traces})
    outside.down = True
    task = await rig.run("How many pelicans?")
    assert task.status == "done" and outside.spans == []
    outside.down = False
    await until(lambda: len(outside.spans) >= 6)
    child, parent = (span for span in outside.spans if span.name.startswith("invoke_agent"))
    calls = [span for span in outside.spans if span.name == "chat small"]
    assert (
        len({span.trace_id for span in outside.spans}) == 1
        and outside.trace_headers["Authorization"] == "Basic cGs6c2s="
    )
    assert (child.parent_span_id, parent.parent_span_id) == (parent.span_id, b"")
    assert [call.parent_span_id for call in calls] == [child.span_id, parent.span_id, parent.span_id]
    assert sum(attributes(call)["gen_ai.usage.cost"] for call in calls) == pytest.approx(float(sim.bill_usd))
    assert sum(attributes(call)["gen_ai.usage.input_tokens"] for call in calls) == sum(
        r.prompt_tokens for r in sim.requests
    )
    assert ("pelicans" in json.dumps([*map(attributes, outside.spans)])) == content


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"telegram": {"users": ["@ann"]}}, "numeric user ids"),
        ({"telegram": {"users": USER}}, "TELEGRAM_BOT_TOKEN is not set"),
        ({"voice": {"base_url": "http://127.0.0.1:1/v1"}}, "usd_per_minute"),
    ],
)
def test_a_wrong_config_names_its_cause(rig, config, cause):
    with pytest.raises(ConfigError, match=cause):
        rig.start(config)
