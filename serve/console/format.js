// Money, times and statuses, for people.

import { h } from "./dom.js";

export function usd(amount) {
  const size = Math.abs(amount);
  const digits = size >= 0.1 || !size ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { minimumSignificantDigits: 2, maximumSignificantDigits: 2 };
  return `${amount < 0 ? "−" : ""}$${size.toLocaleString("en-US", digits)}`;
}

export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const bytes = (size) => (size < 1000 ? count(size, "byte") : size < 1e6 ? `${Math.round(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`);
export const clock = (at, options) => new Date(at).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...options });
export const day = (date) => new Date(`${date}T12:00`).toLocaleDateString([], { day: "numeric", month: "short" });
/** With a capital, unless it begins with a name such as `model:small`. */
export const sentence = (text) => (/^\S*[:_]\S/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
export const fullStop = (text) => (/[.?!]$/.test(text) ? text : `${text}.`);
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
export const originOf = ({ origin, key }) => dotted(origin.name && `from the ${origin.type} ${origin.name}`, key && `under the key ${plainly(key)}`);
export const rungName = ({ model, effort }) => (effort ? `${model} at ${effort} effort` : model);
export const TIERS = ["local", "budget", "standard", "frontier"].map((tier) => [tier, sentence(tier)]);

export function when(at) {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? clock(at) : `${date.toLocaleDateString([], { day: "numeric", month: "short" })}, ${clock(at)}`;
}

/** When a deferred task goes on. */
export function goesOn({ goes_on, wakes_at }) {
  if (goes_on === "at_wakes_at") return `Goes on at ${when(wakes_at)}`;
  if (goes_on === "after_slow_call") return "Goes on when its provider has answered, or as its deadline nears";
  return { when_unpaused: "Goes on when the pause is lifted", after_earlier_turn: "Goes on when the turn before it has ended" }[goes_on];
}

const spelt = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
/** For text that a person vouches for: what would hide in it, or reorder it, is spelt out. Joiners are part of ordinary writing. */
export const plainly = (text) => text.replace(/(?![\t\n\r\u200c\u200d\ufe0f])[\p{Cc}\p{DI}]/gu, spelt);
/** As JSON, with whatever would not show spelt out, even an unusual space. */
export const exactly = (value) => JSON.stringify(value, null, 2).replace(/(?![\n ])[\p{C}\p{Z}\p{DI}]/gu, spelt);

export const UNFINISHED = ["queued", "running", "deferred", "waiting"];
export const STATUSES = {
  queued: ["Queued", "busy"], running: ["Running", "busy"], deferred: ["Deferred", "warn"], waiting: ["Waiting for you", "warn"],
  needs_human: ["Needs you", "warn"], done: ["Done", ""], out_of_budget: ["Out of budget", "bad"], stopped: ["Stopped", "bad"],
  failed: ["Failed", "bad"], cancelled: ["Cancelled", ""],
};

export const pill = (task) => tag(...(task.verified ? ["Verified", "good"] : STATUSES[task.status]));
export const tag = (label, tone = "") => h(`span.pill.${tone}`, label);
export const taskHref = (id) => `#/tasks/${encodeURIComponent(id)}`;

export const taskRow = (task, note) =>
  h("a.task", { href: taskHref(task.id) },
    h("span", h("span.title", task.title), h("small", note)), pill(task), h("span.number", usd(task.cost_usd)));
