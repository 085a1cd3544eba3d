// The ways to take a task on: answering its question, or resuming it.

import { postToTask } from "./api.js";
import { acting, field, h, problemLine } from "./dom.js";
import { exactly, when } from "./format.js";

const RESUMABLE = ["needs_human", "out_of_budget", "stopped", "failed", "cancelled", "deferred"];

export const canSteer = (task) => Boolean(task.question) || (RESUMABLE.includes(task.status) && task.kind !== "proxy");
export const steeringKey = (task) => `${task.id} ${task.status} ${task.question?.id ?? task.steps}`;
export const steering = (task) => (task.question ? question(task) : resumption(task));

function question(task) {
  const { id, type, tool, arguments: given } = task.question, problem = problemLine();
  const choice = (selector, label, action, body) => h(selector, { onclick: acting(problem, () => postToTask(task, action, body)) }, label);
  const choices = type === "approval"
    ? [choice("button.primary", "Approve", "approve", { approval_id: id }), choice("button", "Deny", "deny", { approval_id: id })]
    : [choice("button", "It happened", "resume", { happened: true, question_id: id }), choice("button", "It did not: run it", "resume", { happened: false, question_id: id })];
  return [
    h("p", type === "approval" ? "Allow this call to " : "Did this call take effect? Nobody knows how it ended: ", h("code", tool)),
    h("pre", exactly(given)),
    h("div.row", choices, task.wakes_at && h("small", `Denied at ${when(task.wakes_at)} if nobody answers.`)),
    problem,
  ];
}

function resumption(task) {
  const problem = problemLine();
  const onsubmit = acting(problem, ({ target }) => {
    const { topUp, steps, message } = Object.fromEntries(new FormData(target));
    return postToTask(task, "resume", {
      budget_usd: Number(topUp) ? (Number(task.budget_usd) + Number(topUp)).toFixed(9) : null,
      max_steps: Number(steps) ? task.max_steps + Number(steps) : null,
      message: message.trim(),
    });
  });
  const amount = (name, step, value) => h("input", { name, type: "number", inputmode: "decimal", min: 0, step, value, placeholder: "0" });
  return [
    h("form.fields", { onsubmit },
      h("label.grow", { style: { minWidth: "12rem" } }, "Tell the agent", h("input", { name: "message", placeholder: "Optional" })),
      field("Top up, dollars", amount("topUp", "any")),
      field("More steps", amount("steps", 1, task.steps >= task.max_steps && task.max_steps)),
      h("button.primary", "Resume")),
    problem,
  ];
}
