// Controls that change something. Each is busy while it works, says how it went, and has the page refreshed.
// Its `work` returns the words for success, or nothing if the person thought better of it.

import { SignedOut, Unanswered } from "./api.js";
import { h } from "./dom.js";
import { fullStop, sentence } from "./format.js";
import { controlsIn, guarded, hold } from "./guard.js";
import { clearOutcome, sayDone, sayFailed } from "./messages.js";
import { refresh } from "./refresh.js";

export const action = (label, work, selector = "button", attributes = {}) =>
  h(selector, { key: label, type: "button", "data-acts": true, onclick: ({ currentTarget }) => perform(currentTarget, work), ...attributes }, label);

export const submit = (label, selector = "button.primary") => h(selector, { key: label, type: "submit", "data-acts": true }, label);

/** `work` gets the form's values. The form is emptied if it succeeds, and keeps what was typed if not. */
export function form(selector, { work, ...attributes }, ...children) {
  const onsubmit = (event) => {
    const node = event.currentTarget;
    event.preventDefault();
    perform(node.querySelector("[type=submit]"), async () => {
      const outcome = await work(Object.fromEntries(new FormData(node)));
      if (outcome) node.reset();
      return outcome;
    });
  };
  return h(selector, { novalidate: true, onsubmit, ...attributes }, children);
}

/** A checkbox that shows one of the service's settings, and goes back to it unless a change is taken. */
export function toggle(checked, work) {
  const onchange = async ({ currentTarget: box }) => {
    if (box.ariaBusy) return;
    await perform(box, () => work(box.checked));
    box.checked = box.defaultChecked;
  };
  const onclick = (event) => event.currentTarget.ariaBusy && event.preventDefault();
  return h("input", { type: "checkbox", role: "switch", checked, "data-acts": true, "data-setting": true, onchange, onclick });
}

/** Resolves to whether the person agreed to something that cannot be taken back. */
export function confirmed(question, consequence, verb) {
  const close = (value) => () => dialog.close(value);
  const dialog = h("dialog.card", { "aria-label": question }, h("h2", question), h("p", consequence),
    h("div.row", h("button.primary", { "data-acts": true, onclick: close("yes") }, verb), h("button", { autofocus: true, onclick: close("") }, "Leave it")));
  guarded(() => document.body.appendChild(dialog).showModal());
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}

async function perform(control, work) {
  const group = control.closest("form, .choices") ?? control;
  if (group.isBusy) return;
  const releases = controlsIn(group).map(hold);
  [group.isBusy, control.ariaBusy] = [true, "true"];
  for (const each of group.elements ?? []) each.ariaInvalid = null;
  clearOutcome();
  try {
    const outcome = await work();
    if (outcome) sayDone(outcome);
  } catch (error) {
    sayFailed(explain(error, group));
  }
  await refresh();
  [group.isBusy, control.ariaBusy] = [false, null];
  for (const release of releases) release();
}

function explain(error, group) {
  if (error instanceof SignedOut) return "Not done, since this browser’s session has ended.";
  if (error instanceof Unanswered) return `This may not have been done. ${error.message}`;
  const { control, text } = inPlainWords(error, group);
  if (control) Object.assign(control, { ariaInvalid: "true" }).focus();
  return `Not done. ${text}`;
}

/** An error that begins with a field's name, as the service's do, with that field's label in its place. */
export function inPlainWords({ message }, form) {
  const [, name, cause] = message.match(/^([a-z_]+)(?:\.\S+)?: (?:[A-Z][a-z]+ (?:input )?(?=should ))?(.*)$/s) ?? [];
  const control = name && form.elements?.namedItem(name);
  const label = control?.labels?.[0]?.firstChild.textContent;
  const text = label ? `“${label}”${/^(is|should|must|needs) /.test(cause) ? "" : ":"} ${cause}` : sentence(message);
  return { control: label && control, text: fullStop(text) };
}
