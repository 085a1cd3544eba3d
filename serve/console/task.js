// One task: its answer, and a timeline of all that it did and why.

import { get, postToTask } from "./api.js";
import { acting, card, h, keyed, list, problemLine, region } from "./dom.js";
import { clock, count, pill, sentence, taskHref, taskRow, usd, when } from "./format.js";
import { canSteer, steering, steeringKey } from "./steering.js";

const CANCELLABLE = ["queued", "running", "deferred", "waiting", "needs_human"];
const MAJOR = ["submitted", "reply", "tool_result", "delegated", "evaluated", "answered", "ended"];

export function taskPage(encodedId) {
  const [problem, entries] = [problemLine(), h("ol.timeline")];
  const [head, body] = [region((task) => drawHead(task, problem)), region(drawBody)];
  const next = keyed((task) => card(null, steering(task)), steeringKey);
  const timeline = card("Timeline", entries);
  timeline.hidden = true;
  let after = 0;
  return {
    nodes: [head, problem, next, body, timeline],
    async refresh() {
      const task = await get(`tasks/${encodedId}`);
      head.show(task);
      next.show(canSteer(task) && !task.parent_id ? [task] : []);
      body.show(task);
      for (let more = true; more; ) {
        const part = await get(`tasks/${encodedId}/timeline`, { after });
        entries.append(...part.entries.map(drawEntry));
        [after, more, timeline.hidden] = [part.last_seq, part.more, false];
      }
    },
  };
}

function drawHead(task, problem) {
  const button = (label, action, body) =>
    h("button", { "data-place": label, onclick: acting(problem, () => postToTask(task, action, body)) }, label);
  const presumed = task.calls.filter((call) => call.presumed).reduce((sum, call) => sum + Number(call.cost_usd), 0);
  const facts = [`${task.steps} of ${count(task.max_steps, "step")}`, task.model, task.profile ?? task.kind, when(task.created_at), task.id];
  const isOurs = task.kind !== "proxy" && !task.parent_id;
  return [
    h("a", { href: task.parent_id ? taskHref(task.parent_id) : "#/tasks" }, task.parent_id ? "← Its parent" : "← All tasks"),
    h("h1", task.title),
    h("div.row", pill(task), task.status === "done" && !task.verified && h("span.pill", "Unverified"),
      h("span", h("b.number", { id: "cost", title: `$${task.cost_usd}` }, usd(task.cost_usd)), ` of ${usd(task.budget_usd)}`, presumed > 0 && ` (${usd(presumed)} presumed)`),
      h("span.soft", facts.filter(Boolean).join(" · ")), h("span.grow"),
      isOurs && (CANCELLABLE.includes(task.status)
        ? button("Cancel", "cancel")
        : [button("Good", "feedback", { good: true }), button("Bad", "feedback", { good: false })])),
    task.reason && h("p.notice", sentence(task.reason)),
  ];
}

const drawBody = (task) => [
  (task.answer || task.notices.length > 0) && card(task.status === "done" ? "Answer" : "So far",
    h("p.prose", { id: "answer" }, task.answer), task.notices.map((notice) => h("p.notice.soft", notice))),
  task.checked.length > 0 && card("Checked", list(task.checked.map((each) =>
    h("div", h("span.title", each.what), h("small", [{ true: "Passed", false: "Failed", null: "Not checked" }[each.passed],
      each.by !== "nothing" && `by ${each.by}`, each.evidence ? "evidence" : "no evidence", each.note].filter(Boolean).join(" · ")))))),
  task.subagents.length > 0 && card("Subagents", list(task.subagents.map((each) => taskRow(each, each.loop)))),
];

function drawEntry(entry) {
  const line = entry.task_id ? h("a", { href: taskHref(entry.task_id) }, entry.line) : entry.line;
  return h(`li.${MAJOR.includes(entry.type) ? "major" : ""}`,
    h("time", clock(entry.at, { second: "2-digit" })),
    entry.detail ? h("details", h("summary", line), h("pre", entry.detail)) : h("span", line),
    entry.cost_usd > 0 && h("span.number", usd(entry.cost_usd)));
}
