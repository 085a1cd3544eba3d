// The list of tasks, under the form for a new one.

import { get } from "./api.js";
import { afterTyping, composer, profileField } from "./composer.js";
import { card, field, h, list, region, select } from "./dom.js";
import { STATUSES, TIERS, count, dotted, goesOn, taskRow, when } from "./format.js";
import { filter, filters, page, pager } from "./place.js";

const PAGE_SIZE = 20;

/** There is one for the whole visit, so that a draft outlasts a look at another page. */
let newTask;

function newTaskForm() {
  const text = (label, name, placeholder) => field(label, h("input", { name, placeholder, autocomplete: "off", autocapitalize: "off" }), "label.grow");
  return composer({
    label: "New task", placeholder: "What should be done?", verb: "Run",
    fields: [profileField(), field("Tier", select({ name: "tier" }, [["", "Automatic"], ...TIERS]))],
    more: h("details", h("summary.soft", "More"), h("div.fields",
      text("Workspace", "workspace", "A folder on the service’s machine"), text("Verify with", "verify", "A command that must succeed"), text("Thread", "thread", "A name"))),
  });
}

export function tasksPage() {
  const asked = filters();
  const refilter = () => search.isConnected && filter({ search: search.value.trim(), status: status.value, origin: origin.value, pages: null });
  const search = h("input.grow", { type: "search", value: asked.search, placeholder: "Search prompts and answers", "aria-label": "Search", maxlength: 200, oninput: afterTyping(refilter) });
  const statuses = [["", "Any status"], ...Object.entries(STATUSES).map(([name, [label]]) => [name, label])];
  const status = select({ "aria-label": "Status", onchange: refilter }, statuses, asked.status);
  const origins = [["", "Any origin"], ["person", "From people"], ["schedule", "From schedules"], ["hook", "From hooks"]];
  if (asked.origin?.includes(":")) origins.push([asked.origin, `From ${asked.origin.replace(":", " ")}`]);
  const origin = select({ "aria-label": "Origin", onchange: refilter }, origins, asked.origin);
  const found = region(draw);
  newTask ??= newTaskForm();
  newTask.quote();
  return {
    nodes: [h("h1", "Tasks"), newTask, card(null, h("div.row", search, status, origin), found)],
    async load() {
      const { search, status, origin } = filters(), { cursor, number } = page();
      return { number, isFiltered: Boolean(search || status || origin), ...(await get("tasks", { limit: PAGE_SIZE, cursor, search, status, origin })) };
    },
    show: found.show,
  };
}

const note = (task) =>
  dotted(goesOn(task), when(task.created_at), task.origin.name && `${task.origin.type} ${task.origin.name}`, task.profile ?? task.kind, task.model, count(task.steps, "step"));

const draw = ({ tasks, next, number, isFiltered }) => [
  list(tasks, (task) => task.id, (task) => taskRow(task, note(task)), isFiltered ? "No task matches." : "No tasks yet. Start one above."),
  pager(number, next, ["Newer", "Older"]),
];
