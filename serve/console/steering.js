// The ways to take a task on: answering its question, resuming it, or ending it. Each acts on the task as it was shown.

import { action, form, submit } from "./actions.js";
import { Refused, get, path, post } from "./api.js";
import { field, h } from "./dom.js";
import { STATUSES, count, exactly, plainly, usd, when } from "./format.js";
import { dollars, wholeNumber, words } from "./values.js";

export const RESUMABLE = ["needs_human", "out_of_budget", "stopped", "failed", "cancelled", "deferred"];
const QUESTIONS = { approval, unknown_outcome: doubt, ask };

/** What this browser did with each stage, for its card to say once it has passed. */
export const outcomes = new Map();

/** Differs whenever a task needs another answer, or the same answer would do something else. */
export const stage = (task) => [task.id, task.status, task.question?.id ?? [task.steps, task.budget_usd, task.max_steps]].join(" ");
export const steering = (task) => (task.question ? QUESTIONS[task.question.type](task, task.question) : resumption(task));

const statusOf = (task) => STATUSES[task.status][0].toLowerCase();

async function send(task, route, body, outcome) {
  const after = await post(`${path`tasks/${task.id}`}/${route}`, body).catch(async (error) => {
    if (error instanceof Refused) await requireAsShown(task);
    throw error;
  });
  outcomes.set(stage(task), outcome);
  return after;
}

export async function requireAsShown(task) {
  const now = await get(path`tasks/${task.id}`);
  if (stage(now) === stage(task)) return;
  const cause = task.question ? "This question had already been answered, or withdrawn" : "The task had changed since it was shown";
  throw new Refused(`${cause}. The task is now ${statusOf(now)}${now.question ? ", with another question" : ""}.`);
}

function approval(task, { id, tool, arguments: given }) {
  const answer = async (route, outcome, message) => {
    await send(task, route, { approval_id: id, message }, outcome);
    return `${outcome} the call to ${tool}.`;
  };
  return [
    h("p", "Allow this call to ", h("code", tool), "?"),
    h("pre", exactly(given)),
    form("form.fields.choices", { work: ({ message }) => answer("deny", "Denied", message.trim()) },
      action("Approve", () => answer("approve", "Approved"), "button.primary"),
      submit("Deny", "button"),
      h("input.grow", { name: "message", "aria-label": "Reason for denying", placeholder: "Reason for denying, for the agent", autocomplete: "off" })),
    task.wakes_at && h("small", `It is denied at ${when(task.wakes_at)} if nobody answers.`),
  ];
}

function doubt(task, { id, tool, arguments: given }) {
  const answer = (label, happened, outcome) => action(label, async () => {
    await send(task, "resume", { happened, question_id: id }, "Answered");
    return outcome;
  });
  return [
    h("p", "Nobody knows how this call to ", h("code", tool), " ended. Did it take effect?"),
    h("pre", exactly(given)),
    h("div.row.choices", answer("It happened", true, `The task goes on without calling ${tool} again.`), answer("It did not: run it", false, `The task goes on, and calls ${tool} again.`)),
  ];
}

function ask(task, { id, text, options }) {
  const answer = async (words) => {
    await send(task, "answer", { text: words, question_id: id }, "Answered");
    return "Sent your answer.";
  };
  return [
    h("p.prose", plainly(text)),
    form("form.fields.choices", { work: (values) => answer(words(values, "text")) },
      options.length > 0 && h("div.row.whole", options.map((option) => action(plainly(option), () => answer(option), "button.option"))),
      field("Your answer", h("input", { name: "text", autocomplete: "off" }), "label.grow"),
      submit("Answer")),
  ];
}

function resumption(task) {
  const work = async (values) => {
    const [topUp, steps] = [Number(dollars(values, "budget_usd")), wholeNumber(values, "max_steps")];
    await requireAsShown(task);
    // The service takes new totals, so that a request that is sent twice adds nothing twice.
    const budget_usd = topUp ? (Number(task.budget_usd) + topUp).toFixed(9) : null;
    const after = await send(task, "resume", { budget_usd, max_steps: steps ? task.max_steps + steps : null, message: values.message.trim() }, "Resumed");
    return `Resumed, with a limit of $${after.budget_usd} and ${count(after.max_steps, "step")}.`;
  };
  const amount = (name, inputmode, value) => h("input", { name, inputmode, value, placeholder: "0", autocomplete: "off" });
  return [
    form("form.fields.choices", { work },
      field("Tell the agent", h("input", { name: "message", placeholder: "Optional", autocomplete: "off" }), "label.grow"),
      field("Top up, dollars", amount("budget_usd", "decimal")),
      field("More steps", amount("max_steps", "numeric", task.steps >= task.max_steps && task.max_steps)),
      submit("Resume")),
    h("small", `It has used ${usd(task.cost_usd)} of its $${task.budget_usd}, and ${task.steps} of its ${count(task.max_steps, "step")}.`),
  ];
}

/** A task that is under way is cancelled wherever it has got to. One that rests must still be as it was shown. */
export const cancellation = (task, label) => action(label, async () => {
  if (["waiting", "needs_human"].includes(task.status)) await requireAsShown(task);
  const after = await send(task, "cancel", {}, "Cancelled");
  if (after.status === "running") return "It will stop once the call that it has begun ends.";
  if (after.status !== "cancelled") throw new Refused(`The task had already ended, and is ${statusOf(after)}.`);
  return "Cancelled the task.";
});
