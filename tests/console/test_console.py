"""The console in a real browser, on the real service."""

import json
import shutil
from decimal import Decimal

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import eventually
from rig import calls_then, keeps_working
from served_rig import ServedRig
from tuppence.testing import Call, Say, SimulatedProvider

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with SimulatedProvider() as sim, ServedRig(folder, sim.config() | {"search": {"model": None}}) as service:
        yield sim, service.up()


@pytest.fixture
def page(world):
    service, faults = world[1], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(service.status["url"]) or faults.append(sent.url))
        page.link = service.cli_json("console")["url"]
        page.goto(page.link)
        expect(page.get_by_role("heading", name="Pace to midnight")).to_be_visible()
        yield page
        assert faults == [] and page.title() == "Tuppence"
        browser.close()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_submit_watch_approve_and_find_the_cost_with_markup_shown_as_text(world, page):
    sim, service = world
    sim.respond = calls_then(f"Wiped {MARKUP}", Call("wipe", {"table": f"{MARKUP}\u202e"}))
    expect(page.get_by_text("No call has been made")).to_be_visible()
    go(page, "Tasks")
    page.get_by_label("New task").fill(f"Wipe {MARKUP}")
    expect(page.get_by_text("cannot pass $0.50")).to_be_visible()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Wipe {MARKUP}")
    expect(page.locator("#needs")).to_have_text("1")

    go(page, "Needs you")
    expect(page.locator("pre")).to_contain_text(json.dumps(MARKUP)[:-1] + "\\u{202e}")
    assert service.effects == [] and fits(page)
    page.get_by_role("button", name="Approve").press("Enter")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()

    go(page, "Tasks")
    page.get_by_role("searchbox").fill("no such words")
    expect(page.get_by_text("No task matches")).to_be_visible()
    page.get_by_role("searchbox").fill("WIPE <img")
    page.get_by_role("link", name="Wipe <img").click()
    expect(page.locator("#answer")).to_have_text(f"Wiped {MARKUP}")
    expect(page.locator(".timeline")).to_contain_text("wipe ok: wiped <img src=x")
    expect(page.locator(".timeline")).to_contain_text("routed to small")
    assert Decimal(page.locator("#cost").get_attribute("title")[1:]) == sim.bill_usd
    assert len(service.effects) == 1 and page.locator("main img, main script").count() == 0 and fits(page)
    page.get_by_role("button", name="Good").click()
    expect(page.locator(".timeline")).to_contain_text("rated good")

    go(page, "Today")
    expect(page.locator("section", has_text="By model")).to_contain_text("small 2 calls")
    assert fits(page)


def test_a_top_up_resumes_a_task_and_the_switches_work(world, page):
    sim, service = world
    sim.respond = keeps_working
    task = service.wait(service.submit(budget_usd="0.02", max_steps=100))
    assert task["status"] == "out_of_budget"
    go(page, "Health")
    expect(page.get_by_role("link", name="dashboard")).to_have_attribute(
        "href", service.status["dashboard_url"]
    )
    page.get_by_label("Pause everything").check()
    eventually(lambda: service.http.get("/v1/overrides").json()["overrides"]["paused"])

    sim.respond = Say("Seven.")
    page.goto(f"{service.status['url']}/console/#/tasks/{task['id']}")
    page.get_by_label("Top up").fill("0.1")
    page.get_by_role("button", name="Resume").click()
    go(page, "Health")
    expect(page.locator("section", has_text="Deferred tasks")).to_contain_text("TENT-2")
    page.get_by_label("Pause everything").uncheck()
    eventually(lambda: service.wait(task["id"])["status"] == "done")
    assert service.wait(task["id"])["budget_usd"] == "0.12" and fits(page)


def test_it_says_when_the_service_is_unreachable_and_a_link_works_once(page):
    page.route("**/v1/**", lambda route: route.abort())
    expect(page.get_by_text("The service is not answering")).to_be_visible()
    page.unroute("**/v1/**")
    expect(page.get_by_text("The service is not answering")).to_be_hidden()
    page.get_by_role("button", name="Sign out").click()
    page.goto(page.link)
    expect(page.get_by_text("this link has been used")).to_be_visible()
