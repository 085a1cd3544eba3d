"""In a browser: what each page shows, and what it does while the service is slow, failing or restarting."""

import hmac
import sqlite3
from contextlib import closing
from functools import partial

from playwright.sync_api import expect

from browser_rig import PHONE
from rig import calls_then, keeps_working
from tuppence.core.errors import Unavailable
from tuppence.ledger.transactions import Transactions
from tuppence.schedules.changes import update
from tuppence.schedules.firings import MAX_FAILURES
from tuppence.testing import Call, Say, Status, script

ANSWER = """# Stock

**Seven** are left, see [the list](https://shop.example/list) or [this](javascript:document.title='run').

![a photo](https://shop.example/track.png) <b onmouseover="document.title='run'">raw</b>

| SKU | A heading that is far too wide for any phone to show | Units |
|---|---|--:|
| TENT-2-WITH-A-LONG-NAME-THAT-CANNOT-BREAK | `x` | 7 |
"""


def test_today_says_when_work_has_stopped_and_alerts_end_with_their_causes(console, sim):
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "old"}))
    service = console.start({"budget": {"daily_usd": "0.10", "monthly_usd": 9}})
    task = console.run()
    page = console.open()
    expect(page.locator("section", has_text="Alerts")).to_contain_text(f"Waiting for you Task {task['id']}")
    service.http.post("/v1/overrides", json={"paused": True})
    service.http.post(f"/v1/tasks/{task['id']}/approve")
    service.wait(task["id"])
    console.refresh()
    expect(page.get_by_role("heading", name="Everything is paused")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text(task["id"])
    console.go(f"tasks/{task['id']}")
    expect(page.get_by_text("Goes on when the pause is lifted")).to_be_visible()
    console.go("")
    console.button("Lift the pause").press("Enter")
    expect(page.get_by_role("heading", name="Everything is paused")).to_be_hidden()

    sim.respond = partial(keeps_working, output_tokens=250)
    deferred = console.run(budget_usd=1, max_steps=100, wait_for_budget=True)
    console.refresh()
    expect(page.get_by_role("heading", name="Today’s budget is used up")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("On course")
    console.go("tasks")
    expect(page.locator(f"a[href$='{deferred['id']}']")).to_contain_text("Goes on at")
    page.get_by_label("New task").fill("Is TENT-2 available?")
    expect(page.locator("output")).to_contain_text("It could not start now")
    page.get_by_role("textbox", name="Budget").fill("a bit")
    expect(page.locator("output")).to_have_text("“Budget” should be an amount in dollars, such as 0.50.")
    page.get_by_role("textbox", name="Budget").fill("")
    page.get_by_text("More", exact=True).click()
    page.get_by_label("Thread").fill("long" * 60)
    expect(page.locator("output")).to_have_text("“Thread” should have at most 200 characters.")


def test_every_item_can_be_reached_and_back_keeps_the_filter_and_the_place(console, sim):
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "old"}))
    service = console.start({"budget": {"daily_usd": 100, "surge_calls": 1000}})
    for task_id in [service.submit(f"Wipe table {number} 清空") for number in range(52)]:
        service.wait(task_id)
    page = console.open("needs-you")
    expect(page.locator("#needs")).to_have_text("52")
    expect(page.locator(".question")).to_have_count(50)
    console.button("Next").click()
    expect(page.locator(".question h2")).to_have_text(["Wipe table 50 清空", "Wipe table 51 清空"])
    page.get_by_role("link", name="table 51").click()
    page.go_back()
    expect(page.locator(".question")).to_have_count(2)

    console.go("tasks")
    page.get_by_label("Status").select_option("waiting")
    page.get_by_role("searchbox").fill("空 table")
    page.wait_for_url("**search=*")
    console.button("Older").click()
    link = page.get_by_role("link", name="Wipe table 13 ")
    link.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    for come_back in (page.go_back, page.get_by_role("link", name="All tasks").click):
        link.click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("table 13")
        come_back()
        expect(link).to_be_focused()
        expect(page.get_by_role("searchbox")).to_have_value("空 table")
        expect(page.get_by_label("Status")).to_have_value("waiting")
        assert page.evaluate("scrollY") == scrolled > 0


def test_an_answer_s_markdown_is_laid_out_and_its_thread_goes_on(console, sim):
    sim.respond = script(ANSWER, "Three.")
    console.start()
    task = console.run("How many tents?", checks=["max_words=200"])
    page = console.open(f"tasks/{task['id']}", PHONE)
    answer = page.locator("#answer")
    expect(answer.get_by_role("heading")).to_have_text("Stock")
    expect(answer.locator("strong")).to_have_text("Seven")
    expect(answer.get_by_role("cell").last).to_have_text("7")
    expect(answer.get_by_role("link")).to_have_text(["the list", "[image: a photo]"])
    expect(answer).to_contain_text("<b onmouseover=")
    expect(page.locator("section", has_text="Checked")).to_contain_text("By a rule of form · not evidence")
    assert console.fits()

    page.get_by_label("Go on with this thread").fill("And kayaks?")
    page.keyboard.press("Control+Enter")
    expect(answer).to_have_text("Three.")
    expect(page.get_by_role("link", name="How many tents?")).to_be_visible()
    assert sim.requests[-1].user_texts[0].startswith("How many tents?")


def test_a_task_s_files_are_downloaded_compared_and_undone(console, sim, tmp_path_factory):
    workspace = tmp_path_factory.mktemp("shop")
    sim.respond = calls_then("Done.", Call("Write", {"file_path": "my notes#1.txt", "content": "seven\n"}))
    console.start({"profiles": {"writer": {"tools": ["Write"]}}})
    task = console.run("Take a note.", workspace=str(workspace), profile="writer")
    page = console.open(f"tasks/{task['id']}", PHONE)
    with page.expect_download() as download:
        console.button("Download my notes#1.txt").press("Enter")
    assert download.value.path().read_text() == "seven\n"
    page.get_by_text("Diff").click()
    expect(page.locator(".diff .added")).to_have_text("+seven")

    (note := workspace / "my notes#1.txt").write_text("eight\n")
    for last_word, remains in (("Leave it", True), ("Overwrite", False)):
        expect(console.button("Undo")).to_be_enabled()
        console.button("Undo").press("Enter")
        page.get_by_role("dialog").get_by_role("button", name="Undo").press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("Nothing was undone")
        console.button(last_word).press("Enter")
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert note.exists() == remains
    console.says("Put back 1 file")
    expect(page.get_by_text("Undone", exact=True)).to_be_visible()


def test_hooks_and_keys_are_shown_and_a_key_is_revoked(console):
    hook = {"secret_env": "HOOK_SECRET", "prompt": "Look at this order.", "profile": "shop"}
    config = {"hooks": {"orders": hook}, "profiles": {"shop": {"tools": ["stock"]}}}
    service = console.start(config, {"HOOK_SECRET": "a-secret-of-the-shop"})
    signature = "sha256=" + hmac.digest(b"a-secret-of-the-shop", b"{}", "sha256").hex()
    delivered = service.http.post(
        "/v1/hooks/orders", content="{}", headers={"X-Hub-Signature-256": signature}
    )
    service.wait(delivered.json()["id"])
    console.run("From a person")
    service.http.post("/v1/keys", json={"name": "ann", "daily_usd": "0.50"})
    page = console.open("schedules", PHONE)
    page.get_by_text("History").click()
    assert console.fits()
    page.get_by_role("link", name="All its tasks").click()
    expect(page.locator("a.task .title")).to_have_text(["Look at this order."])

    page.get_by_role("link", name="Keys").click()
    expect(page.get_by_text("$0.00 of $0.50 today")).to_be_visible()
    console.button("Revoke").dblclick()
    assert not service.http.get("/v1/keys").json()["keys"][0]["revoked"]
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    console.says("Revoked the key ann")
    assert service.http.get("/v1/keys").json()["keys"][0]["revoked"]


def test_in_an_outage_every_page_fits_a_phone_and_recovers_with_the_service(console, sim):
    sim.respond = Status(503)
    service = console.start()
    task = console.run(f"Look up https://shop.example/{'long' * 30}")
    assert task["status"] == "deferred" and service.http.get("/v1/overrides").json()["breakers"]
    page = console.open(width=320)
    for path in ("", "tasks", "needs-you", "schedules", "memories", "keys", "health", f"tasks/{task['id']}"):
        console.go(path)
        expect(page.locator(f"[aria-current][href='#/{path.partition('/')[0]}']")).to_be_visible()
        expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")
        assert console.fits(), path

    page.get_by_label("Tell the agent").fill("Half a thou")
    with service.stopped():
        console.refresh()
        expect(page.locator("#trouble")).to_contain_text("The service is not answering")
        console.button("Cancel").press("Enter")
        console.warns("This may not have been done")
        assert console.fits()
    console.refresh()
    expect(page.locator("#trouble")).to_be_empty()
    expect(page.get_by_label("Tell the agent")).to_have_value("Half a thou")


def test_a_slow_service_is_named_and_a_lost_reply_makes_no_second_task(console, sim):
    sim.respond = Say("Seven.")
    service = console.start()
    page = console.open("tasks")
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    page.clock.install()
    console.hold_back("**/v1/tasks?*")
    console.refresh()
    page.clock.fast_forward(5000)
    expect(page.locator("#trouble")).to_contain_text("The service is slow to answer")
    page.unroute_all(behavior="ignoreErrors")

    page.route("**/v1/tasks", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("New task").fill("How many tents?")
    page.keyboard.press("Control+Enter")
    console.warns("This may not have been done")
    console.button("Run").click()
    expect(page.locator("#answer")).to_have_text("Seven.")
    assert len(service.http.get("/v1/tasks").json()["tasks"]) == 1


def test_the_command_s_link_works_once_and_signing_out_ends_the_session(console):
    service = console.start()
    page = console.open()
    console.button("Sign out").press("Enter")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(console.link)
    expect(page.get_by_text("This link has been used")).to_be_visible()
    page.goto(service.cli_json("console")["url"])
    expect(page.get_by_role("heading", name="Pace to midnight")).to_be_visible()


def test_today_says_so_when_the_ledger_cannot_write(console, monkeypatch):
    def is_full(_):
        raise Unavailable("the disk is full")

    console.start()
    page = console.open()
    with monkeypatch.context() as patched:
        patched.setattr(Transactions, "check_writable", is_full)
        expect(page.locator("#trouble")).to_contain_text("the disk is full. Tasks cannot go on.")
    expect(page.locator("#trouble")).to_be_empty()


def test_today_names_a_schedule_that_has_stopped_itself_until_it_is_resumed(console):
    service = console.start()
    daily = {"name": "digest", "cron": "0 7 * * *", "task": {"prompt": "What came in?"}}
    made = service.http.post("/v1/schedules", json=daily).json()["id"]
    route = f"/v1/schedules/{made}"
    with closing(sqlite3.connect(service.home.database)) as db, db:
        update(db, made, paused="its runs failed", failed_runs=MAX_FAILURES)
    page = console.open()
    expect(page.locator(".banner")).to_contain_text("1 schedule stopped after failingdigest")
    service.http.post(f"{route}/resume").raise_for_status()
    service.http.post(f"{route}/pause").raise_for_status()
    expect(page.locator(".banner")).to_have_count(0)


def test_a_draft_is_quoted_again_on_coming_back_to_it(console):
    console.start()
    page = console.open("tasks")
    page.get_by_label("New task").fill("Is TENT-2 available?")
    expect(page.locator("output")).to_contain_text("About")
    console.go("health")
    page.get_by_label("Pause everything").click()
    console.says("Paused everything")
    console.go("tasks")
    expect(page.locator("output")).to_contain_text("paused")
