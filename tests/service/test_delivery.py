"""A question and its result get through an outage and `kill -9` of the real service."""

import pytest

from bot_api import TOKEN, Outside
from harness import Service, eventually
from tuppence.testing import Call, Say, SimulatedProvider

pytestmark = pytest.mark.service


def asks(request):
    ask = Call("Ask", {"question": "Which tent?", "options": ["Red", "Blue"]})
    return Say(request.tool_results[-1]) if request.tool_results else Say(calls=[ask])


def test_a_question_outlives_the_service_and_is_answered_from_the_chat(tmp_path):
    with SimulatedProvider() as sim, Outside() as outside:
        sim.respond, outside.down = asks, True
        place = {"notify": {"team": f"json://{outside.url.removeprefix('http://')}/hook"}}
        config = sim.config() | outside.telegram | place | {"search": {"model": None}}
        with Service(tmp_path, config) as service:
            service.env["TELEGRAM_BOT_TOKEN"] = TOKEN
            task = service.up().wait(service.submit(notify=["team"]))
            assert task["status"] == "waiting"
            eventually(lambda: len(service.http.get("/v1/outbox").json()["undelivered"]) == 2)
            service.kill_everything()
            outside.down = False
            service.up()
            eventually(lambda: outside.sent and outside.hooks)
            outside.say("2")
            eventually(lambda: len(outside.sent) == 3 and len(outside.hooks) == 2)
            for texts in (outside.texts, [hook["message"] for hook in outside.hooks]):
                assert texts[0].startswith("Which tent?")
                assert sum(text.startswith("The user answers: Blue") for text in texts) == 1
            assert len(sim.requests) == 2
