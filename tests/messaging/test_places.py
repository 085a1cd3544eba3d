"""Results and alerts reach the places in the config: by e-mail, ntfy and JSON on loopback, and by Telegram."""

import asyncio
import email
import email.policy
import json
import secrets
import socket
from types import SimpleNamespace

import pytest
import requests

from api_rig import http_for
from bot_api import USER, sent
from rig import until
from tuppence.config.listing import flattened, shown
from tuppence.config.loader import merge
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError, InvalidRequest
from tuppence.core.origins import Origin
from tuppence.core.quiet import NOTHING, says_nothing
from tuppence.core.requests import TaskRequest
from tuppence.messaging import delivery, reports
from tuppence.messaging.apprise.place import without_url
from tuppence.messaging.config import AlertsConfig
from tuppence.messaging.outbox import undelivered
from tuppence.service.differences import fingerprint
from tuppence.service.variables import stand_ins
from tuppence.store.notifications import Notify
from tuppence.testing import Call, Say, script

LOUD = "@everyone <!channel> <@U1> [here](http://a.example/x_y) <b>*bold*</b> ann@shop.example"
ROOMS = {"notify": {"sales": {"telegram": -5}, "stock": {"telegram": -6, "topic": 3}}}


@pytest.fixture
async def smtp():
    mails = []

    async def serve(reader, writer):
        writer.write(b"220 here\r\n")
        recipients = []
        while line := await reader.readline():
            if line.upper().startswith(b"RCPT"):
                recipients.append(line.decode().partition("<")[2].partition(">")[0])
            if line.upper().startswith(b"DATA"):
                writer.write(b"354 go on\r\n")
                data = await reader.readuntil(b"\r\n.\r\n")
                mails.append((recipients, email.message_from_bytes(data[:-3], policy=email.policy.default)))
            writer.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        yield SimpleNamespace(
            mails=mails, url=f"mailto://127.0.0.1:{port}?from=bot@shop.example&to=ann@shop.example"
        )


async def hooked(rig, **fields):
    request = TaskRequest(prompt="Is TENT-2 available?", **fields)
    return await rig.wait(
        await rig.dispatcher.submit(secrets.token_hex(6), request, None, None, Origin("hook", "x"))
    )


async def test_a_result_and_a_question_arrive_by_email_as_text(rig, sim, outside, smtp):
    sim.respond = script(Say(calls=[Call("Ask", {"question": "Which?"})]), f"Bcc: eve@x.example\n\n{LOUD} é")
    rig.env["MAIL"] = smtp.url
    await outside.start({"notify": {"mail": {"url_env": "MAIL"}}})
    task = await outside.client.run("Is it in?\r\nBcc: eve@x.example", notify="mail")
    await until(lambda: smtp.mails)
    assert f"tuppence answer {task.id}" in smtp.mails[0][1].get_content()
    await outside.client.answer(task.id, "Red")
    await until(lambda: len(smtp.mails) == 2 and not reports.has_unsent(rig.db))
    recipients, mail = smtp.mails[1]
    assert (recipients, mail["Bcc"], mail.get_content_type()) == (["ann@shop.example"], None, "text/plain")
    assert f"{LOUD} é" in mail.get_content() and mail["Subject"] == "Is it in? Bcc: eve@x.example"


async def test_a_place_is_tested_at_once_and_its_secret_stays_hidden(rig, outside):
    host = outside.url.removeprefix("http://")
    places = {"good": f"json://{host}/hook", "bad": f"ntfy://ann:hunter2222@{host}/secret-topic"}
    await outside.start({"notify": places} | outside.webhook)
    good, bad = await asyncio.gather(*map(outside.client.test_place, places))
    assert good.delivered and "a test" in outside.hooks[0]["message"]
    assert not bad.delivered and "ntfy" in bad.problem
    listed = [shown(path, value) for path, value in flattened(rig.settings.config).items()]
    seen = f"{bad} {await outside.client.places()} {listed} {rig.settings}"
    assert "hunter2222" not in seen and "secret-topic" not in seen
    assert without_url("no topic 'a b!c'", "ntfy://a%20b!c") == "no topic '…'"


@pytest.mark.parametrize(
    ("url", "absent"),
    [
        ("discord://1234567890123456789/" + "t" * 64, ["@everyone", "<@U", "[here](", "*bold*"]),
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", ["<!channel>", "<@U", '"mrkdwn": true']),
        ("mmost://chat.example/3ccdd113474722377935511fc85d3dd4", ["@everyone", "[here]("]),
        ("tgram://123456789:abcdefg_hijklmnop/100", ["<b>*", "@everyone"]),
    ],
)
def test_a_models_text_mentions_nobody_and_draws_nothing(url, absent, monkeypatch):
    from tuppence.messaging.apprise.process import deliver

    posts = []

    def take(_, request, **__):
        posts.append(request)
        response = requests.Response()
        response.status_code, response._content = 200, b"ok" if "slack" in url else b'{"ok": true}'
        return response

    monkeypatch.setattr(requests.Session, "send", take)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a real request was made"))
    assert deliver(url, "@everyone", LOUD) == ""
    (post,) = posts
    body = json.dumps(json.loads(post.body), ensure_ascii=False)
    assert [each for each in absent if each in body] == [] and "github" not in body
    assert ("discord" in url) == ('"flags": 4' in body)
    assert "http://a.example/x_y" in body and "ann@shop.example" in body


@pytest.mark.parametrize("line", ["Order {} is late.", "Заказ {} опаздывает.", "注文{}は遅れています🎪"])
async def test_a_long_text_reaches_ntfy_whole_in_any_script(outside, line):
    from tuppence.messaging.apprise.process import deliver

    text = "\n".join(line.format(number) for number in range(400))
    url = f"ntfy://{outside.url.removeprefix('http://')}/shop?mode=private"
    assert await asyncio.to_thread(deliver, url, "Заказы", text) == ""
    assert "".join("".join(outside.pushes).split()) == "".join(text.split()) and len(outside.pushes) < 12


async def test_a_user_who_has_left_the_config_is_told_nothing_more(rig, outside):
    await outside.start(outside.telegram)
    await rig.ledger_service.change(Notify("1", "Sales.", ("telegram:77",)), Notify("2", "Stock."))
    await until(lambda: outside.sent and undelivered(rig.db))
    assert outside.texts == ["Stock."] and "no longer in the config" in undelivered(rig.db)[0].problem


async def test_only_the_configs_places_can_be_named(rig, outside):
    await outside.start(merge(outside.telegram, ROOMS))
    for wrong in ("mail", "telegram:5", "json://127.0.0.1/hunter2"):
        with pytest.raises(InvalidRequest, match="choose from sales, stock, telegram, default") as refusal:
            await outside.client.submit("Hello", notify=["sales", wrong])
    assert "hunter2" not in str(refusal.value) and rig.reader.tasks(1).tasks == []
    async with http_for(rig) as http:
        made = (await http.post("/v1/keys", json={"name": "ann", "daily_usd": 1})).json()
        ann = {"Authorization": f"Bearer {made['secret']}"}
        assert (
            await http.post("/v1/tasks", json={"prompt": "Hi", "notify": "sales"}, headers=ann)
        ).status_code == 403


async def test_each_result_is_sent_once_to_its_places_and_silence_to_none(rig, sim, outside):
    await outside.start(merge(outside.telegram, ROOMS))
    outside.down = True
    for answer, fields in [
        (f"**{NOTHING}**", {}),
        ("Unheard.", {"notify": []}),
        ("Named.", {"notify": ["sales", "stock", "sales"]}),
        ("Unnamed.", {}),
    ]:
        sim.respond = Say(answer)
        assert (await hooked(rig, **fields)).status == "done"
        await outside.start()
    await rig.run()
    for _ in range(2):
        await rig.ledger_service.change(Notify("reminder-1", "Call Ann.", ("stock",)))
        await outside.start()
    outside.down = False
    await until(lambda: not reports.has_unsent(rig.db))
    got = sorted((m["chat_id"], m.get("message_thread_id"), m["text"].split("\n")[0]) for m in outside.sent)
    assert got == [
        ("-5", None, "Named."),
        ("-6", "3", "Call Ann."),
        ("-6", "3", "Named."),
        (str(USER), None, "Unnamed."),
    ]
    assert [NOTHING in request.user_texts[0] for request in sim.requests] == [True] * 4 + [False]


async def test_silence_cannot_hide_a_tool_that_failed(rig, sim):
    tools = """
        from tuppence import ToolError, tool

        @tool(effect="read")
        def inbox() -> str:
            "List new mail."
            raise ToolError("no login")
    """
    sim.respond = script(Say(calls=[Call("inbox", {})]), NOTHING, "I could not read the inbox.")
    rig.start(tools=tools)
    assert (await hooked(rig)).answer == "I could not read the inbox."


@pytest.mark.parametrize(
    ("answer", "silent"),
    [
        ("`NOTHING_TO_REPORT`.", True),
        ("Nothing to report!", True),
        ("NOTHING\\_TO\\_REPORT", True),
        ("```\nNOTHING_TO_REPORT\n```", True),
        ("No new orders came in.\n\nNOTHING_TO_REPORT", True),
        ("Order 52 is late.\nNothing to report.", False),
        ("Refunds:\nNOTHING_TO_REPORT", False),
        ("Three orders.\nNo refunds.\nNOTHING_TO_REPORT", False),
        ("NOTHING_TO_REPORT for Leeds, but York is on fire.", False),
        ("👍", False),
    ],
)
def test_what_says_nothing(answer, silent):
    assert says_nothing(answer) == silent


async def test_a_refused_message_lets_others_pass_and_is_given_up_after_a_day(rig, outside, monkeypatch):
    outside.refused = "Bad"
    await outside.start(outside.telegram)
    await rig.ledger_service.change(*(Notify(text, text) for text in ("Bad", "Bad too", "One", "Two")))
    await sent(outside, 2)
    assert outside.texts == ["One", "Two"] and not any(each.given_up for each in undelivered(rig.db))
    monkeypatch.setattr(delivery, "TRIED_FOR_S", 0)
    assert "was given up" in (await sent(outside, 3))["text"]


def test_the_waits_double_and_fill_a_day():
    waits = []
    while wait_s := delivery.wait_after(len(waits) + 1, sum(waits), AlertsConfig()):
        waits.append(wait_s)
    assert waits[:3] == [5, 10, 20] and max(waits) == 600 and 86_400 <= sum(waits) < 87_000


@pytest.mark.parametrize(
    ("config", "default"),
    [
        ({"notify": {"a": "json://x"}}, ["a"]),
        ({"notify": {"a": "json://x", "b": {"url": "json://y", "default": True}}}, ["b"]),
        ({"notify": {"a": {"url": "json://x", "default": False}}}, []),
        ({"notify": {"a": "json://x"}, "alerts": {"webhook_url": "http://127.0.0.1:1/"}}, ["webhook"]),
    ],
)
def test_the_default_places(rig, config, default):
    assert rig.start(config).settings.config.default_places == default


def test_a_shell_without_the_urls_variable_can_use_the_running_service(rig):
    rig.env["MAIL"] = "json://127.0.0.1/hook"
    running = rig.start({"notify": {"mail": {"url_env": "MAIL"}}}).settings
    assert fingerprint(load_settings(rig.home, running.path, stand_ins(rig.env))) == fingerprint(running)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"a": "hunter2@shop.example"}, "should be an Apprise URL"),
        ({"a": {"url_env": "json://hunter2"}}, "name of an environment variable"),
        ({"a": {"url_env": "UNSET"}}, "UNSET is not set"),
        ({"a": {"url_env": "SIM_KEY"}}, "should hold a URL"),
        ({"a": {"telegram": 5}}, "telegram.users"),
        ({"a": {}}, "give one of"),
        ({"a": "json://hunter2", "b": "json://y"}, "say which place gets your alerts"),
        ({"default": "json://hunter2"}, "built-in place"),
    ],
)
def test_a_wrong_place_names_its_cause(rig, place, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        rig.start({"notify": place})
    assert "hunter2" not in str(refusal.value)
