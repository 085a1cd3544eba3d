// Word of how an action went, and of trouble with the service. It lies over the page, so that nothing moves.

import { h } from "./dom.js";

const DONE_MS = 5000;
const MS_A_CHARACTER = 60;
const [done, failed, trouble] = ["done", "failed", "trouble"].map((id) => document.getElementById(id));

let timer;

export function clearOutcome() {
  clearTimeout(timer);
  done.replaceChildren();
  failed.replaceChildren();
}

export function sayDone(text) {
  clearOutcome();
  done.append(h("p", text));
  timer = setTimeout(() => done.replaceChildren(), DONE_MS + MS_A_CHARACTER * text.length);
}

/** It stays until it is closed, or something else is done. */
export function sayFailed(text) {
  clearOutcome();
  failed.append(h("p", text), h("button.quiet", { onclick: clearOutcome }, "Close"));
}

/** With no text, the trouble is over. */
export function sayTrouble(text = "") {
  if (trouble.textContent !== text) trouble.replaceChildren(...(text ? [h("p", text)] : []));
  document.body.classList.toggle("stale", Boolean(text));
}
