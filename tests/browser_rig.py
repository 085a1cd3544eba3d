"""The console in a real browser, on the real HTTP app."""

import re
import shutil
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect, sync_playwright

from harness import eventually
from rig import SHOP_TOOLS
from served_rig import ServedRig
from tuppence.config.loader import merge

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
DESKTOP, PHONE = 1200, 360
expect.set_options(timeout=60_000)
KEEP_SAID = """new MutationObserver(() => {
  const said = document.getElementById("done")?.textContent;
  if (said) document.documentElement.dataset.said = said;
}).observe(document, { childList: true, subtree: true })"""
"""Word of a success fades, perhaps before a slow machine has looked."""


@contextmanager
def launched():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser
        browser.close()


class Console:
    """Fails at its end if a script failed, the page's policy refused something, or a request went elsewhere."""

    def __init__(self, browser, folder, sim):
        self._browser, self._folder, self._stack, self._faults = browser, folder, ExitStack(), []
        self.sim = sim

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()
        assert self._faults == []

    def start(self, config=None, env=None, tools=SHOP_TOOLS):
        base = self.sim.config() | {"search": {"model": None}, "retries": {"base_s": 0.01, "max_s": 0.02}}
        self.service = ServedRig(self._folder, merge(base, config or {}), tools)
        self.service.env |= env or {}
        self._stack.enter_context(self.service)
        self.url = f"{self.service.status['url']}/console/"
        return self.service

    def open(self, path="", width=DESKTOP, **options):
        page = self.page = self._browser.new_page(viewport={"width": width, "height": 800}, **options)
        self._stack.callback(page.close)
        page.set_default_timeout(60_000)
        page.add_init_script(KEEP_SAID)
        page.on("pageerror", self._faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and self._faults.append(said.text))
        own = (self.service.status["url"], "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or self._faults.append(sent.url))
        self.link = f"{self.url}#ticket={self.service.http.post('/v1/console/tickets').json()['secret']}"
        page.goto(self.link)
        expect(page.get_by_role("navigation")).to_be_visible()
        self.go(path)
        return page

    def go(self, path):
        self.page.goto(f"{self.url}#/{path}")

    def refresh(self):
        """Without waiting for its timer."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def hold_back(self, pattern):
        """Requests that match wait in the list that is returned, until the test lets them go on."""
        held = []
        self.page.route(pattern, lambda route: held.append(route))
        return held

    def first_of(self, held):
        """Playwright hands a request over only while it is being called."""
        eventually(lambda: self.page.title() and held)
        return held[0]

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def says(self, text):
        expect(self.page.locator("html")).to_have_attribute("data-said", re.compile(re.escape(text)))

    def warns(self, text):
        expect(self.page.locator("#failed")).to_contain_text(text)
        expect(self.page.locator("#done")).to_be_empty()

    def fits(self):
        return self.page.evaluate(
            "document.documentElement.scrollWidth <= document.documentElement.clientWidth"
        )

    def run(self, *prompt, **fields):
        return self.service.wait(self.service.submit(*prompt, **fields))

    def task(self, task):
        return self.service.http.get(f"/v1/tasks/{task['id']}").json()
