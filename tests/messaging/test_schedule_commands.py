"""The bot's /remind and /schedules."""

from bot_api import sent
from timed_rig import TimedRig


async def test_a_reminder_comes_back_to_the_chat_with_no_model(rig, sim, outside, monkeypatch):
    timed = TimedRig(rig, monkeypatch)
    await outside.start(outside.telegram | {"budget": {"timezone": "UTC"}})
    outside.deliver(outside.say("/remind 5pm Ring the bank"))
    assert "next Mon 2027-03-01 17:00" in (await sent(outside, 1))["text"]
    [made] = await outside.client.schedules()
    replies = {"": "Ring the bank", "pause": "paused", "resume": "next Mon", "show": "yet to run"}
    for number, (verb, reply) in enumerate(replies.items(), 2):
        outside.say(f"/schedules {verb} {made.name if verb else ''}")
        assert reply in (await sent(outside, number))["text"]
    outside.say("/remind 5 Ring the bank")
    assert "such as 17:00" in (await sent(outside, 6))["text"]
    await timed.go_to("2027-03-01 17:00")
    assert (await sent(outside, 7))["text"].startswith("Ring the bank") and sim.requests == []
