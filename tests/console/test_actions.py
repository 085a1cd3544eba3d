"""In a browser: a click acts only on what was seen, and every action says how it went."""

import json
import sqlite3
import threading
import time
from contextlib import closing
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from browser_rig import DESKTOP, PHONE
from rig import calls_then, keeps_working, once_true
from tuppence.messaging.outbox import Enqueue, Failed, OutboxMessage
from tuppence.testing import Call, Say

MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"


def wipes_its_prompt(request):
    if request.step == 0:
        return Say(calls=[Call("wipe", {"table": request.user_texts[0].split()[1]})])
    return Say("That is all.")


def centre(control):
    expect(control).to_be_enabled()
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_by_keyboard_on_a_phone_a_task_is_sent_approved_found_and_rated(console, sim):
    sim.respond = calls_then(f"Wiped {MARKUP}", Call("wipe", {"table": f"{MARKUP}\u202e"}))
    service = console.start()
    page = console.open("tasks", PHONE)
    page.get_by_label("New task").fill(f"Wipe {MARKUP}")
    expect(page.get_by_text("cannot pass $0.50")).to_be_visible()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Wipe {MARKUP}")
    console.refresh()
    expect(page.locator("#needs")).to_have_text("1")

    page.get_by_role("link", name="Needs you").press("Enter")
    expect(page.locator(".question pre")).to_contain_text(json.dumps(MARKUP)[:-1] + "\\u{202e}")
    assert service.effects == [] and console.fits()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    console.says("Approved the call to wipe")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()

    console.go("tasks")
    page.get_by_role("searchbox").fill("title WIPED")
    page.get_by_role("link", name="Wipe <img").press("Enter")
    expect(page.locator("#answer")).to_have_text(f"Wiped {MARKUP}")
    expect(page.locator(".timeline")).to_contain_text("wipe ok: wiped <img src=x")
    assert Decimal(page.locator("#cost").get_attribute("title")[1:]) == sim.bill_usd
    assert len(service.effects) == 1 and page.locator("main img, main script").count() == 0 and console.fits()
    console.button("Good").press("Space")
    console.says("Rated good")
    expect(console.button("Good")).to_have_attribute("aria-pressed", "true")
    expect(console.button("Good")).to_be_focused()
    assert page.title() == "Tuppence"


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_clicking_again_in_the_same_place_approves_nothing_else(console, sim, width):
    sim.respond = wipes_its_prompt
    service = console.start()
    first, second = console.run("Wipe one"), console.run("Wipe two")
    page = console.open("needs-you", width)
    place = centre(console.button("Approve").first)
    page.mouse.dblclick(*place, delay=40)
    expect(page.locator(".question").first).to_contain_text("Approved")
    page.mouse.click(*place)
    assert service.wait(first["id"])["status"] == "done"
    assert console.task(second)["status"] == "waiting" and service.effects == ["wipe one"]


def test_a_button_that_has_just_taken_another_s_place_takes_no_click(console, sim):
    tables = ["one", "two"]
    sim.respond = lambda request: Say(calls=[Call("wipe", {"table": tables[request.step]})])
    service = console.start()
    task = console.run()
    page = console.open(f"tasks/{task['id']}")
    place = centre(console.button("Approve"))
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 3600)
    service.http.post(f"/v1/tasks/{task['id']}/approve")
    service.wait(task["id"])
    console.refresh()
    expect(page.locator("section > pre")).to_contain_text("two")
    assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).textContent", place) == "Approve"
    page.mouse.click(*place)
    console.warns("had only just appeared or changed")
    page.clock.resume()
    page.get_by_label("Reason for denying").fill("That one is in use.")
    tables.append("three")
    console.button("Deny").click()
    console.says("Denied the call to wipe")
    service.wait(task["id"])
    assert service.effects == ["wipe one"] and "That one is in use." in sim.requests[-1].user_texts[-1]


def test_cancel_outlasts_a_redraw_shows_that_it_is_busy_and_rates_nothing(console, sim):
    steps = threading.Semaphore(1)
    sim.respond = lambda request: once_true(
        lambda: steps.acquire(blocking=False) or ended, keeps_working(request)
    )
    ended, service = False, console.start()
    task = {"id": service.submit(max_steps=50)}
    page = console.open(f"tasks/{task['id']}")
    held, place = console.hold_back("**/cancel"), centre(console.button("Cancel"))
    page.mouse.move(*place)
    page.mouse.down()
    steps.release()
    console.refresh()
    expect(page.get_by_text("2 of 50 steps")).to_be_visible()
    page.mouse.up()
    expect(console.button("Cancel")).to_have_attribute("aria-busy", "true")
    page.mouse.click(*place)
    console.first_of(held).continue_()
    console.says("Cancelled the task")
    ended = True
    expect(console.button("Bad")).to_be_enabled()
    page.mouse.click(*place)
    assert service.http.get(f"/v1/tasks/{task['id']}/details").json()["good"] is None and len(held) == 1


def test_an_answer_that_comes_too_late_is_not_shown_as_a_success(console, sim):
    sim.respond = wipes_its_prompt
    service = console.start()
    task = console.run("Wipe one")
    page = console.open("needs-you")
    held = console.hold_back("**/deny")
    console.button("Deny").click()
    expect(console.button("Approve")).to_be_disabled()
    service.http.post(f"/v1/tasks/{task['id']}/approve")
    service.wait(task["id"])
    console.first_of(held).continue_()
    console.warns("Not done. This question had already been answered, or withdrawn. The task is now done.")
    expect(page.locator("main")).not_to_contain_text("Denied")


def test_a_setting_whose_change_fails_shows_the_service_s_state(console):
    service = console.start()
    page = console.open("health", PHONE)
    failure = {"error": {"type": "unavailable", "message": "the ledger is restarting"}}
    page.route("**/overrides", lambda route: route.fulfill(status=503, json=failure))
    page.get_by_label("Pause everything").click()
    console.warns("This may not have been done. The service failed: the ledger is restarting")
    expect(page.get_by_label("Pause everything")).not_to_be_checked()
    forced = page.get_by_label("Force a tier").get_by_role("button", pressed=True)
    console.button("Budget").click()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    expect(forced).to_have_text("None")

    page.unroute("**/overrides")
    page.get_by_label("Pause everything").press("Space")
    console.says("Paused everything")
    expect(page.get_by_label("Pause everything")).to_be_enabled()
    expect(page.get_by_label("Pause everything")).to_be_checked()
    service.http.post("/v1/overrides", json={"paused": False, "tier": "budget"})
    console.refresh()
    expect(page.get_by_label("Pause everything")).not_to_be_checked()
    expect(forced).to_have_text("Budget")
    expect(console.button("Frontier")).to_be_enabled()
    console.button("Frontier").press("Enter")
    expect(forced).to_have_text("Frontier")
    assert console.fits()
    page.get_by_label("Disable a tool").fill("wype")
    page.keyboard.press("Enter")
    console.warns("“Disable a tool”: there is no tool 'wype'; did you mean 'wipe'?")


def test_each_top_up_adds_to_the_limit_that_the_task_has_now(console, sim):
    sim.respond = keeps_working
    service = console.start()
    task = console.run(budget_usd="0.001", max_steps=100)
    page = console.open(f"tasks/{task['id']}")
    top_up = page.get_by_label("Top up")
    for bad in ("lots", "-1", "1,000", "1e3"):
        top_up.fill(bad)
        top_up.press("Enter")
        console.warns("Not done. “Top up, dollars” should be an amount in dollars, such as 0.50.")
        expect(console.button("Resume")).to_be_enabled()
    expect(top_up).to_have_value("1e3")
    for typed, total in (("$0.001", "0.002"), ("0,002", "0.004")):
        top_up.fill(typed)
        top_up.press("Enter")
        console.says(f"a limit of ${total} ")
        assert service.wait(task["id"])["status"] == "out_of_budget"
        console.refresh()
        expect(page.get_by_text(f"of its ${total},")).to_be_visible()

    console.hold_back(f"**/tasks/{task['id']}?")
    service.http.post(f"/v1/tasks/{task['id']}/resume", json={"budget_usd": "0.007"})
    service.wait(task["id"])
    top_up.fill("0.001")
    top_up.press("Enter")
    page.unroute_all()
    console.warns("The task had changed since it was shown")
    assert console.task(task)["budget_usd"] == "0.007"


def test_a_forced_undo_asks_again_for_a_file_that_was_edited_meanwhile(console, sim, tmp_path_factory):
    workspace = tmp_path_factory.mktemp("shop")
    writes = [Call("Write", {"file_path": name, "content": "seven"}) for name in ("a.txt", "b.txt")]
    sim.respond = calls_then("Done.", *writes)
    console.start({"profiles": {"writer": {"tools": ["Write"]}}})
    task = console.run("Take a note.", workspace=str(workspace), profile="writer")
    (workspace / "a.txt").write_text("mine")
    dialog = console.open(f"tasks/{task['id']}").get_by_role("dialog")
    console.button("Undo").click()
    dialog.get_by_role("button", name="Undo").click()
    expect(dialog).to_contain_text("a.txt")
    (workspace / "b.txt").write_text("mine too")
    console.button("Overwrite").click()
    expect(dialog).to_contain_text("b.txt")
    assert (workspace / "b.txt").read_text() == "mine too"
    console.button("Overwrite").click()
    console.says("Put back 2 files")


def test_dismiss_drops_only_the_messages_that_were_shown(console):
    service = console.start()

    def give_up(text):
        with closing(sqlite3.connect(service.home.database)) as db, db:
            Enqueue((OutboxMessage("webhook", text, text),)).apply(db, time.time())
            Failed("webhook", text, 3, "it is down", None).apply(db, time.time())

    give_up("Seen")
    page = console.open("needs-you", PHONE)
    console.button("Dismiss").click()
    give_up("Not seen")
    console.button("Drop").click()
    console.says("Dropped 1 message")
    expect(page.locator(".list .prose")).to_have_text(["Not seen"])
