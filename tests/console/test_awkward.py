"""In a browser: hostile text, keys that are held down, and replies that are lost."""

from playwright.sync_api import expect

from browser_rig import PHONE
from rig import calls_then
from tuppence.testing import Call

HOSTILE = "<img src=x onerror=\"document.title='run'\"> fdp\u202e.exe\U000e0041 " + "W" * 45
SPELT = "fdp\\u{202e}.exe\\u{e0041}"


def test_a_model_s_text_stays_text_hides_nothing_and_fits_a_phone(console, sim, tmp_path_factory):
    console.start({"profiles": {"clerk": {"tools": ["Write", "Remember", "Ask"]}}})
    sim.respond = calls_then(
        HOSTILE,
        Call("Write", {"file_path": HOSTILE, "content": HOSTILE}),
        Call("Remember", {"fact": HOSTILE}),
        Call("Ask", {"question": HOSTILE, "options": [HOSTILE, "No"]}),
    )
    note, workspace = [{"name": "note.txt", "content": "From a stranger."}], tmp_path_factory.mktemp("shop")
    task = console.run(HOSTILE, profile="clerk", files=note, workspace=str(workspace))
    page = console.open("needs-you", PHONE)
    expect(page.locator(".question .prose")).to_contain_text([SPELT, "fdp.exe"])
    expect(page.locator(".question").first).to_contain_text(f"in {workspace}")
    assert console.fits()
    page.get_by_role("button", name=SPELT).click()
    console.says("Sent your answer")
    console.service.wait(task["id"])
    console.go(f"tasks/{task['id']}")
    page.get_by_text("Diff", exact=True).click()
    for place in (".item code", ".diff .added"):
        expect(page.locator(place)).to_contain_text(SPELT)
    assert console.fits() and page.locator("main img").count() == 0 and page.title() == "Tuppence"


def test_enter_held_down_in_a_form_acts_once(console):
    console.start()
    page = console.open("memories")
    page.get_by_label("A fact to remember").fill("We close on Sundays.")
    page.keyboard.down("Enter")
    console.says("Remembered")
    expect(console.button("Remember")).to_be_enabled()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    console.button("Delete").focus()
    for _ in range(2):
        page.keyboard.down("Enter")
        expect(page.get_by_role("dialog")).to_be_visible()
    expect(page.locator("[aria-invalid]")).to_have_count(0)


def test_a_new_page_takes_a_click_at_once_but_a_switch_that_has_just_turned_does_not(console):
    service = console.start()
    page = console.open()
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 3600)
    console.go("health")
    switch = page.get_by_label("Pause everything")
    expect(switch).to_be_enabled()
    service.http.post("/v1/overrides", json={"paused": True})
    console.refresh()
    expect(switch).to_be_checked()
    switch.click(force=True)
    console.warns("had only just appeared or changed")
    assert service.budget()["paused"]


def test_an_approval_whose_reply_is_lost_is_not_given_again(console, sim):
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "one"}), Call("wipe", {"table": "two"}))
    service = console.start()
    task = console.run()
    page = console.open(f"tasks/{task['id']}")
    page.route("**/approve", lambda route: (route.fetch(), route.abort()))
    console.button("Approve").click()
    console.warns("This may not have been done")
    expect(page.locator("section > pre")).to_contain_text("two")
    assert service.effects == ["wipe one"]
