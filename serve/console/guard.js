// A click acts only on what the person saw. A control that has just appeared or moved takes none for a moment.

import { sayFailed } from "./messages.js";

const SETTLE_MS = 600;
/** A click that is refused this soon after another is that one's echo, and needs no word. */
const ECHO_MS = 1500;
const STILL_PX = 8;
const CONTROL = "[data-acts]";

const holds = new WeakMap();
let pressedEarly = null, pressedAt = [-1, -1], clickedAt = -Infinity;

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

const controlAt = (node) => node?.closest(CONTROL) ?? node?.closest("label")?.querySelector(CONTROL);
const controlOf = ({ target }) => controlAt(target);

function look(control) {
  const { x, y } = control.getBoundingClientRect();
  return { x, y, checked: control.checked };
}

/**
 * Makes a change to the page, and holds each control that it put in a new place, or switched.
 * On a page that `wasBlank` there was nothing else to aim at, so only one under the last click is held.
 */
export function guarded(change, { wasBlank = false } = {}) {
  const before = new Map(controlsIn(document.body).map((control) => [control, look(control)]));
  change();
  const atRisk = wasBlank ? [controlAt(document.elementFromPoint(...pressedAt))].filter(Boolean) : controlsIn(document.body);
  const changed = atRisk.filter((control) => {
    const [was, is] = [before.get(control), look(control)];
    return !was || was.checked !== is.checked || Math.abs(was.x - is.x) > STILL_PX || Math.abs(was.y - is.y) > STILL_PX;
  });
  for (const control of changed) setTimeout(hold(control), SETTLE_MS);
}

addEventListener("pointerdown", (event) => {
  pressedAt = [event.clientX, event.clientY];
  pressedEarly = holds.get(controlOf(event)) ? controlOf(event) : null;
}, true);

// `detail` counts the clicks in one place, and is 0 for a key, whose focus stays with the control that it was on.
addEventListener("click", (event) => {
  const control = controlOf(event), isEcho = event.timeStamp - clickedAt < ECHO_MS;
  if (!control) return;
  clickedAt = event.timeStamp;
  if (event.detail === 0 || (event.detail === 1 && control !== pressedEarly)) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.detail === 1 && !isEcho && !document.querySelector("[data-acts][aria-busy]")) {
    sayFailed("Not done, since that had only just appeared or changed. Look, and press it again.");
  }
}, true);

// A key that is held down acts once. It only goes on typing.
addEventListener("keydown", (event) => {
  const isNewLine = event.target.matches("textarea") && !event.ctrlKey && !event.metaKey;
  if (!event.repeat || !(event.key === "Enter" ? !isNewLine : event.key === " " && controlOf(event))) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
