// A click acts only on what the person saw. A control that has just appeared or moved takes none for a moment.

import { sayFailed } from "./messages.js";

const SETTLE_MS = 600;
/** A click that is refused this soon after another is that one's echo, and needs no word. */
const ECHO_MS = 1500;
const STILL_PX = 8;
const CONTROL = "[data-acts]";

const holds = new WeakMap();
let pressedEarly = null, clickedAt = -Infinity;

export const controlsIn = (node) => (node.matches(CONTROL) ? [node] : [...node.querySelectorAll(CONTROL)]);

/** Marks a control as not ready, until the function that is returned is called. Unlike `disabled`, this keeps its focus. */
export function hold(control) {
  const count = (change) => {
    holds.set(control, (holds.get(control) ?? 0) + change);
    control.ariaDisabled = holds.get(control) ? "true" : null;
  };
  count(1);
  return () => count(-1);
}

/** Makes a change to the page, and holds each control that it put in a new place. */
export function guarded(change) {
  const before = new Map(controlsIn(document.body).map((control) => [control, control.getBoundingClientRect()]));
  change();
  const moved = controlsIn(document.body).filter((control) => {
    const [was, is] = [before.get(control), control.getBoundingClientRect()];
    return !was || Math.abs(was.x - is.x) > STILL_PX || Math.abs(was.y - is.y) > STILL_PX;
  });
  for (const control of moved) setTimeout(hold(control), SETTLE_MS);
}

const controlOf = ({ target }) => target.closest(CONTROL) ?? target.closest("label")?.querySelector(CONTROL);

addEventListener("pointerdown", (event) => (pressedEarly = holds.get(controlOf(event)) ? controlOf(event) : null), true);

// `detail` counts the clicks in one place, and is 0 for a key, whose focus stays with the control that it was on.
addEventListener("click", (event) => {
  const control = controlOf(event), isEcho = event.timeStamp - clickedAt < ECHO_MS;
  if (!control) return;
  clickedAt = event.timeStamp;
  if (event.detail === 0 || (event.detail === 1 && control !== pressedEarly)) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.detail === 1 && !isEcho && !document.querySelector("[data-acts][aria-busy]")) {
    sayFailed("Not done, since that had only just appeared or moved. Look, and press it again.");
  }
}, true);

addEventListener("keydown", (event) => event.repeat && ["Enter", " "].includes(event.key) && controlOf(event) && event.preventDefault(), true);
