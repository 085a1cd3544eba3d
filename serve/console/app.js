// Signing in and out, and which page is shown.

import { action } from "./actions.js";
import { SignedOut, isSignedIn, remove, signIn, signOut } from "./api.js";
import { card, h } from "./dom.js";
import { sentence } from "./format.js";
import { guarded } from "./guard.js";
import { healthPage } from "./health.js";
import { keysPage } from "./keys.js";
import { memoriesPage } from "./memories.js";
import { needsPage } from "./needs.js";
import { comeBack, forget, leave, pathParts } from "./place.js";
import { follow } from "./refresh.js";
import { schedulesPage } from "./schedules.js";
import { taskPage } from "./task.js";
import { tasksPage } from "./tasks.js";
import { todayPage } from "./today.js";

const PAGES = { today: todayPage, tasks: tasksPage, "needs-you": needsPage, health: healthPage, schedules: schedulesPage, memories: memoriesPage, keys: keysPage };
const [main, nav] = ["main", "nav"].map((each) => document.querySelector(each));

async function navigate(event) {
  if (location.hash.startsWith("#ticket=")) {
    const ticket = location.hash.slice("#ticket=".length);
    history.replaceState(null, "", "#/");
    const refusal = await signIn(ticket).catch((error) => error);
    if (refusal && !isSignedIn()) return showSignedOut(refusal.message);
  }
  if (!isSignedIn()) return showSignedOut();
  if (event) leave(new URL(event.oldURL).hash);
  const [asked, id] = pathParts();
  const name = Object.hasOwn(PAGES, asked) ? asked : "today";
  const page = name === "tasks" && id ? taskPage(id) : PAGES[name]();
  for (const link of nav.querySelectorAll("a")) link.ariaCurrent = link.dataset.page === name ? "page" : null;
  nav.hidden = false;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  guarded(() => main.replaceChildren(...page.nodes));
  if (event) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  follow(page, comeBack);
}

function showSignedOut(reason) {
  signOut();
  follow(null);
  nav.hidden = true;
  main.replaceChildren(
    card(null, h("h1", "Sign in"), reason && h("p.problem", sentence(reason)),
      h("p", "Run this on the service’s machine, and open the link that it prints."), h("pre", "tuppence console")));
}

nav.append(action("Sign out", async () => {
  // After any other failure the session would still work, so it is kept until the service has been told.
  await remove("console/sessions").catch((error) => error instanceof SignedOut || Promise.reject(error));
  showSignedOut();
}, "button.quiet"));
nav.addEventListener("click", ({ target }) => forget(target.closest("a")?.hash));
addEventListener("hashchange", navigate);
addEventListener("signedout", () => showSignedOut("This browser’s session has ended."));
navigate();
