// All that a task did, and why. Entries are only ever added.

import { get } from "./api.js";
import { card, h } from "./dom.js";
import { clock, taskHref, usd } from "./format.js";

const MAJOR = ["submitted", "reply", "tool_result", "delegated", "evaluated", "answered", "ended"];

export function timeline(route) {
  const entries = h("ol.timeline"), node = card("Timeline", entries);
  node.hidden = true;
  let shown = 0;
  return {
    node,
    async load() {
      const parts = [];
      do parts.push(await get(`${route}/timeline`, { after: parts.at(-1)?.last_seq ?? shown }));
      while (parts.at(-1).more);
      return parts;
    },
    show(parts) {
      for (const part of parts) entries.append(...part.entries.map(drawEntry));
      [shown, node.hidden] = [parts.at(-1).last_seq, false];
    },
  };
}

function drawEntry(entry) {
  const line = entry.task_id ? h("a", { href: taskHref(entry.task_id) }, entry.line) : entry.line;
  return h(`li.${MAJOR.includes(entry.type) ? "major" : ""}`,
    h("time", clock(entry.at, { second: "2-digit" })),
    entry.detail ? h("details", h("summary", line), h("pre", entry.detail)) : h("span", line),
    entry.cost_usd > 0 && h("span.number", usd(entry.cost_usd)));
}
