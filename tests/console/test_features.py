"""In a browser: the inbox's other questions, memories, attachments, the ladder and schedules."""

from playwright.sync_api import expect

from browser_rig import PHONE
from rig import calls_then
from routing_world import CHECKED, CHECKS, three_tiers
from tuppence.testing import Call, Say

SLOW_REFUND = """
import time

from tuppence import tool


@tool(timeout_s=0.5)
def refund(order: str) -> str:
    '''Refund an order.'''
    time.sleep(30)
    return "refunded"
"""
NOTE = [{"name": "note.txt", "content": "From a stranger."}]


def test_one_inbox_has_questions_doubts_and_proposed_memories(console, sim):
    service = console.start(tools=SLOW_REFUND)
    tasks = []
    for call, fields in (
        (Call("Ask", {"question": "Which tent?", "options": ["The red one", "The blue one"]}), {}),
        (Call("Ask", {"question": "How many?"}), {}),
        (Call("refund", {"order": "7"}), {}),
        (Call("Remember", {"fact": "Paper comes from Hadley's.\U000e0148"}), {"files": NOTE}),
    ):
        sim.respond = calls_then("That is all.", call)
        tasks.append(console.run(**fields))
    assert "memory" in [alert["kind"] for alert in service.budget()["alerts"]]
    page = console.open("needs-you", PHONE)
    expect(page.locator(".question .pill")).to_have_text(["Question", "Question", "Doubt", "Memory"])
    expect(page.locator(".question").last).to_contain_text("Hadley's.\\u{e0148}")
    assert console.fits()
    page.get_by_label("Your answer").last.fill("A dozen")
    console.button("The blue one").press("Enter")
    expect(page.locator("#needs")).to_have_text("3")
    service.wait(tasks[0]["id"])
    assert "The blue one" in sim.requests[-1].tool_results[-1]
    page.get_by_label("Your answer").last.press("Enter")
    expect(page.locator("#needs")).to_have_text("2")
    service.wait(tasks[1]["id"])
    assert "A dozen" in sim.requests[-1].tool_results[-1]
    console.button("It happened").press("Enter")
    console.button("Accept").press("Enter")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert service.wait(tasks[2]["id"])["status"] == "done" and service.budget()["alerts"] == []

    page.get_by_role("link", name="Memories").click()
    expect(page.get_by_role("link", name="Written by a task")).to_have_attribute(
        "href", f"#/tasks/{tasks[3]['id']}"
    )
    console.button("Edit").click()
    page.get_by_label("The fact").fill("Paper comes from Ridgeline.")
    console.button("Save").press("Enter")
    console.says("Saved the fact")
    page.get_by_label("A fact to remember").fill("We close on Sundays.")
    page.keyboard.press("Enter")
    expect(page.locator(".item .prose")).to_have_text(["We close on Sundays.", "Paper comes from Ridgeline."])
    console.button("Delete").first.press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Delete").press("Enter")
    expect(page.locator(".item .prose")).to_have_text(["Paper comes from Ridgeline."])


def test_a_task_is_started_with_attachments_and_shows_its_ladder_and_saving(console, sim, tmp_path):
    (tmp_path / "checks.py").write_text(CHECKS)
    console.start(three_tiers(sim, {"refine": {"python": ["checks.py"]}}))
    sim.respond = Say("Seven.")
    page = console.open("tasks")
    files = {"stock.csv": "sku,note\r\nTENT-2,café\r\n".encode("utf-16"), "wrong.txt": b"Not this one"}
    page.get_by_label("Files to attach").set_input_files(
        [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
    )
    console.button("Remove wrong.txt").click()
    page.get_by_label("New task").fill("Summarise this")
    console.button("Run").click()
    expect(page.locator("summary").first).to_have_text("What was asked · stock.csv")
    expect(page.locator("section", has_text="Saved (an estimate)")).to_contain_text("on mid")
    assert (
        "TENT-2,café" in sim.requests[-1].user_texts[0] and "Not this" not in sim.requests[-1].user_texts[0]
    )

    sim.respond = lambda request: Say("RIGHT" if request.model == "mid" else "No.")
    console.go(f"tasks/{console.run(kind='hard', **CHECKED)['id']}")
    rungs = page.locator("section", has=page.get_by_role("heading", name="Ladder")).locator(".spread")
    expect(rungs).to_have_text(["1. cheapFailed", "2. midPassed"])
    expect(page.get_by_text("By one of your checks · counts as evidence")).to_be_visible()


def test_a_schedule_is_made_run_paused_and_deleted(console, sim):
    sim.respond = Say("Nothing came in.")
    service = console.start()
    page = console.open("schedules", PHONE, timezone_id="Asia/Tokyo")
    page.get_by_text("New schedule").click()
    page.get_by_label("What to do").fill("What came in overnight?")
    page.get_by_label("Name").fill("digest")
    page.get_by_label("When").select_option("cron")
    page.get_by_label("Five fields").fill("every morning")
    page.keyboard.press("Enter")
    console.warns("Not done. “Five fields”")
    page.get_by_label("When").select_option("weekdays")
    console.button("Schedule").click()
    console.says("a month")
    [made] = service.http.get("/v1/schedules").json()["schedules"]
    assert (made["cron"], made["timezone"]) == ("0 7 * * 1-5", "Asia/Tokyo") and console.fits()
    expect(page.locator(".figures div", has_text="Next run")).to_contain_text("07:00")
    expect(page.locator("output")).to_contain_text("a reboot stops it")

    console.button("Run now").press("Enter")
    page.get_by_text("History").click()
    expect(page.locator("a.task")).to_contain_text("Done")
    console.button("Pause").click()
    expect(page.locator(".figures div", has_text="Next run")).to_contain_text("None")
    console.button("Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").press("Enter")
    expect(page.get_by_text("There are no schedules")).to_be_visible()


def test_an_approval_names_the_key_that_asks_for_it(console, sim):
    service = console.start()
    secret = service.http.post("/v1/keys", json={"name": "ann", "daily_usd": 1}).json()["secret"]
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "old"}))
    hers = service.http.post(
        "/v1/tasks", json={"prompt": "Wipe it"}, headers={"Authorization": f"Bearer {secret}"}
    )
    service.wait(hers.json()["id"])
    console.run()
    page = console.open("needs-you")
    expect(page.locator(".question")).to_have_count(2)
    expect(page.locator(".question", has_text="under the key ann").locator("h2")).to_have_text(["Wipe it"])
    page.get_by_role("link", name="Today").click()
    expect(page.locator("a.plain .pill")).to_have_text(["Waiting for you"] * 2)
