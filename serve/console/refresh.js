// Keeping the page as the service has it. A page is its `nodes`, `load()` to fetch its data, and `show(data)`.

import { SignedOut, Silent, Unanswered, get } from "./api.js";
import { clock, fullStop, sentence } from "./format.js";
import { guarded } from "./guard.js";
import { sayTrouble } from "./messages.js";

const REFRESH_MS = 1500;
const SLOW_MS = 4000;
const [main, needs] = ["main", "#needs"].map((each) => document.querySelector(each));

let page, onShown, shownAt, timer, latest, checking, ailment;

/** Follows another page, or with null none. `then` is called once it has been shown. */
export function follow(next, then) {
  [page, onShown, shownAt] = [next, then, null];
  main.ariaBusy = page && "true";
  if (!page) sayTrouble();
  refresh();
}

/** Resolves once the page shows what the service held at this call or later, or says why it cannot. */
export function refresh() {
  clearTimeout(timer);
  if (!page || document.hidden) return (latest = Promise.resolve());
  const mine = load(() => latest === mine);
  return (latest = mine);
}

/** Pages are read from the database, which goes on working when tasks cannot. No page waits for this. */
function checkHealth() {
  checking ??= get("../healthz").catch((error) => error).then((outcome) => {
    ailment = outcome instanceof Unanswered && !(outcome instanceof Silent) ? `${outcome.message} Tasks cannot go on.` : "";
    checking = null;
  });
}

async function load(isLatest) {
  checkHealth();
  const sayStale = (text) => sayTrouble(shownAt ? `${text} This page is from ${clock(shownAt, { second: "2-digit" })}.` : text);
  const slow = setTimeout(() => isLatest() && sayStale("The service is slow to answer."), SLOW_MS);
  const [loaded] = await Promise.allSettled([Promise.all([page.load(), get("attention", { limit: 0 })])]);
  clearTimeout(slow);
  // A later refresh has begun, whose reply this one must not overwrite.
  if (!isLatest()) return latest;
  timer = setTimeout(refresh, REFRESH_MS);
  if (loaded.reason instanceof SignedOut) return void dispatchEvent(new Event("signedout"));
  main.ariaBusy = null;
  if (loaded.reason instanceof Silent) return sayStale(`${loaded.reason.message} If it has stopped, run “tuppence up”.`);
  if (loaded.reason) return sayStale(fullStop(sentence(loaded.reason.message)));
  const [data, { total }] = loaded.value;
  guarded(() => {
    Object.assign(needs, { textContent: total.toLocaleString(), hidden: !total });
    page.show(data);
    if (!shownAt) onShown?.();
  }, { wasBlank: !shownAt });
  shownAt = Date.now();
  sayTrouble(ailment);
}

document.addEventListener("visibilitychange", refresh);
