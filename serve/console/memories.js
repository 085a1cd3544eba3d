// What agents are told about you: the facts, where each came from, and those that are only proposed.

import { action, confirmed, form, submit } from "./actions.js";
import { Refused, get, patch, post, remove } from "./api.js";
import { card, field, h, list, region } from "./dom.js";
import { dotted, plainly, taskHref, when } from "./format.js";
import { guarded } from "./guard.js";
import { words } from "./values.js";

const SHOWN = 200;

export function memoriesPage() {
  let known, editing = null;
  const redraw = () => known && guarded(() => body.show(known));
  const search = h("input", { type: "search", placeholder: "Find a fact", "aria-label": "Find a fact", oninput: redraw });
  const adding = form("form.card", { work: (values) => post("memories", { fact: words(values, "fact") }).then(() => "Remembered.") },
    h("div.fields", field("A fact to remember", h("input", { name: "fact", placeholder: "Our paper comes from Hadley’s", autocomplete: "off" }), "label.grow"), submit("Remember")));

  function edit(memory) {
    editing = memory;
    redraw();
    body.querySelector("textarea")?.focus();
  }

  const editor = (memory) => form("form.stack", { work: (values) => save(memory, words(values, "fact")).then((outcome) => (edit(null), outcome)) },
    field("The fact", h("textarea", { name: "fact", rows: 2 }, memory.fact)),
    h("div.row", submit("Save"), h("button", { type: "button", onclick: () => edit(null) }, "Leave it")));

  const row = (memory) => h("div.item.roomy",
    h("div", h("p.prose", plainly(memory.fact)), source(memory)),
    h("div.row.choices", h("button", { onclick: () => edit(memory) }, "Edit"), action("Delete", () => forget(memory))));

  const body = region(({ memories, pinned }) => {
    const sought = search.value.toLowerCase().split(/\s+/);
    const facts = memories.filter((each) => each.status === "accepted" && sought.every((word) => each.fact.toLowerCase().includes(word))).reverse();
    const proposed = memories.filter((each) => each.status === "proposed");
    return [
      card(null,
        list(facts.slice(0, SHOWN), (each) => each.id, (each) => (each.id === editing?.id ? editor(editing) : row(each)), search.value ? "No fact matches." : "Nothing is remembered yet."),
        facts.length > SHOWN && h("small", `The newest ${SHOWN} of ${facts.length.toLocaleString()}. Find the others by their words.`)),
      proposed.length > 0 && card("Proposed", list(proposed, (each) => `${each.id} ${each.fact}`, (each) => h("div.stack", proposal(each)))),
      pinned.length > 0 && card("From MEMORY.md", h("p.prose", pinned.join("\n")), h("small", "Change these in that file.")),
    ];
  });
  return { nodes: [h("h1", "Memories"), adding, search, body], load: () => get("memories"), show: (data) => body.show((known = data)) };
}

const source = ({ task_id, key, updated_at }) =>
  h("small", task_id ? h("a", { href: taskHref(task_id) }, "Written by a task") : "Written by a person", " · ", dotted(when(updated_at), key && `for the key ${key}`));

async function requireAsShown(memory) {
  const now = (await get("memories")).memories.find((each) => each.id === memory.id);
  if (now?.fact !== memory.fact || now.status !== memory.status) throw new Refused(`This had been ${now ? "changed" : "removed"} since it was shown.`);
}

async function save(memory, fact) {
  await requireAsShown(memory);
  await patch(`memories/${memory.id}`, { fact });
  return "Saved the fact.";
}

async function forget(memory) {
  if (!(await confirmed("Delete this fact?", plainly(memory.fact), "Delete"))) return;
  await requireAsShown(memory);
  await remove(`memories/${memory.id}`);
  return "Deleted the fact.";
}

/** `decided` is told the outcome, in a word. */
export function proposal(memory, decided = () => {}) {
  const decide = (outcome, send) => async () => {
    await requireAsShown(memory);
    await send();
    decided(outcome);
    return `${outcome} the proposal.`;
  };
  return [
    h("p.prose", h("span.soft", memory.forgets ? "To forget: " : "To remember: "), plainly(memory.fact)),
    h("div", memory.reason && h("small.line", `It is only proposed, because ${memory.reason}.`), source(memory)),
    h("div.row.choices",
      action("Accept", decide("Accepted", () => post(`memories/${memory.id}/accept`)), "button.primary"),
      action("Reject", decide("Rejected", () => remove(`memories/${memory.id}`)))),
  ];
}
