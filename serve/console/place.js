// Where the person is. A page's filters are in its address, and its scroll and focus are kept for coming back.

import { given } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./refresh.js";

const left = new Map(), lastOf = new Map();
const pathOf = (hash) => hash.slice(2).split("?")[0];

history.scrollRestoration = "manual";

export const pathParts = () => pathOf(location.hash).split("/");
export const filters = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));
export const address = (path, query) => `#/${path}?${new URLSearchParams(given(query))}`.replace(/\?$/, "");
/** A page with the filters that it last had. */
export const lastAddress = (path) => lastOf.get(path) ?? `#/${path}`;

export function filter(changes) {
  history.replaceState(null, "", address(pathOf(location.hash), { ...filters(), ...changes }));
  return refresh();
}

export function leave(hash) {
  left.set(hash, { y: scrollY, href: document.activeElement.closest("main a")?.getAttribute("href") });
  lastOf.set(pathOf(hash), hash);
}

export const forget = (hash) => left.delete(hash);

export function comeBack() {
  const { y, href } = left.get(location.hash) ?? {};
  if (y) scrollTo(0, y);
  [...document.querySelectorAll("main a")].find((link) => link.getAttribute("href") === href)?.focus({ preventScroll: true });
}

// The address holds the cursors of the pages so far, so that both buttons work after Back or a reload.
const cursors = () => filters().pages?.split(",") ?? [];
export const page = () => ({ cursor: cursors().at(-1), number: cursors().length + 1 });

export function pager(number, next, [back, onward]) {
  const button = (label, pages) => h("button", { key: label, disabled: !pages, onclick: (event) => turn(pages, event.target.closest(".card, main")) }, label);
  const before = cursors().slice(0, number - 1);
  return (next || number > 1) && h("div.spread.pager", button(back, number > 1 && before.slice(0, -1)), h("small", `Page ${number}`), button(onward, next && [...before, next]));
}

async function turn(pages, top) {
  await filter({ pages: pages.join(",") });
  if (top.getBoundingClientRect().top < 0) top.scrollIntoView();
}
