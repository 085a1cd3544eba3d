// Which page is shown, and keeping it fresh. A page is its nodes and a function that refreshes them.

import { SignedOut, endSession, get, isSignedIn, signIn, signOut } from "./api.js";
import { card, h } from "./dom.js";
import { healthPage } from "./health.js";
import { needsPage } from "./needs.js";
import { taskPage } from "./task.js";
import { tasksPage } from "./tasks.js";
import { todayPage } from "./today.js";

const REFRESH_MS = 1500;
const PAGES = { today: todayPage, tasks: tasksPage, "needs-you": needsPage, health: healthPage };
const [main, trouble, needs, leave] = ["main", "#trouble", "#needs", "#sign-out"].map((each) => document.querySelector(each));

let page, timer, running = Promise.resolve();

async function navigate(event) {
  if (location.hash.startsWith("#ticket=")) {
    const ticket = location.hash.slice("#ticket=".length);
    history.replaceState(null, "", "#/");
    const refusal = await signIn(ticket).catch((error) => error);
    if (refusal && !isSignedIn()) return showSignedOut(refusal.message);
  }
  if (!isSignedIn()) return showSignedOut();
  const [asked, id] = location.hash.slice(2).split("/");
  const name = Object.hasOwn(PAGES, asked) ? asked : "today";
  page = name === "tasks" && id ? taskPage(id) : PAGES[name]();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.page === name ? "page" : null;
  leave.hidden = false;
  main.replaceChildren(...page.nodes);
  if (event) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  refresh();
}

/** One at a time, so that an old reply never overwrites a new one. */
function refresh() {
  running = running.then(async () => {
    clearTimeout(timer);
    if (!page || document.hidden) return;
    try {
      const attention = await get("attention");
      needs.textContent = attention.tasks.length + attention.lessons.length + Math.sign(attention.undelivered.length);
      needs.hidden = needs.textContent === "0";
      await page?.refresh(attention);
      trouble.hidden = true;
    } catch (error) {
      if (error instanceof SignedOut) return showSignedOut("This browser’s session has ended.");
      if (trouble.textContent !== error.message) trouble.textContent = error.message;
      trouble.hidden = false;
    }
    timer = setTimeout(refresh, REFRESH_MS);
  });
}

function showSignedOut(reason) {
  signOut();
  page = null;
  leave.hidden = needs.hidden = trouble.hidden = true;
  main.replaceChildren(
    card(null, h("h1", "Sign in"), reason && h("p.problem", reason),
      h("p", "Run this on the service’s machine, and open the link that it prints."), h("pre", "tuppence console")));
}

leave.addEventListener("click", async () => {
  try {
    await endSession();
  } catch (error) {
    // The session would still work, so it is kept until the service has been told.
    if (!(error instanceof SignedOut)) return void Object.assign(trouble, { textContent: error.message, hidden: false });
  }
  showSignedOut();
});
addEventListener("hashchange", navigate);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", refresh);
navigate();
