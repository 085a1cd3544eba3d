// What is steering tasks from their usual course, and the switches.

import { action, form, submit, toggle } from "./actions.js";
import { get, post } from "./api.js";
import { card, field, h, list, region } from "./dom.js";
import { TIERS, dotted, goesOn, sentence, tag, taskRow, when } from "./format.js";
import { address } from "./place.js";
import { words } from "./values.js";

export function healthPage() {
  const body = region((health) => [h("div.columns", drawSwitches(health.conditions.overrides), drawService(health)), drawRest(health)]);
  return { nodes: [h("h1", "Health"), body], load: () => get("health"), show: body.show };
}

const override = (fields, outcome) => post("overrides", fields).then(() => outcome);
export const pause = (paused) => override({ paused }, paused ? "Paused everything." : "Lifted the pause.");

function drawSwitches(overrides) {
  const row = (label, note, control) => h("label.switch", { key: label }, control, h("span", label, h("small", note)));
  const askFirst = (on) => override({ retries_to_human: on }, on ? "A failed call now goes to a person." : "A failed call is now tried again.");
  const force = (tier) => override({ tier }, tier === "auto" ? "Each task is now routed." : `Forced the ${tier} tier.`);
  const disable = (tool) => override({ disable_tools: [tool] }, `Disabled ${tool}.`);
  return card("Overrides",
    row("Pause everything", "Running tasks rest after their current step.", toggle(overrides.paused, pause)),
    row("Ask before any retry", "A failed call goes to a person.", toggle(overrides.retries_to_human, askFirst)),
    // Buttons, since an arrow key in a menu would force each tier that it passed.
    h("div", { role: "group", "aria-label": "Force a tier" }, h("small.line", "Force a tier"),
      h("div.row.choices", [["auto", "None"], ...TIERS].map(([tier, label]) =>
        action(label, () => force(tier), "button", { "aria-pressed": String(tier === (overrides.tier ?? "auto")) })))),
    form("form.fields", { work: (values) => disable(words(values, "disable_tools").trim()) },
      field("Disable a tool", h("input", { name: "disable_tools", placeholder: "Its name", maxlength: 200, autocomplete: "off" }), "label.grow"),
      submit("Disable", "button")),
    list(overrides.disabled_tools, (tool) => tool, (tool) =>
      h("div.spread", h("span", h("code", tool), " is disabled"), action("Enable", () => override({ enable_tools: [tool] }, `Enabled ${tool}.`)))),
    overrides.surge && h("p.notice", "Paid calls are coming at an unusual rate, so the budget tier is forced."));
}

function drawService({ activity, tiers, dashboard_url, config_problem }) {
  const line = (name, value) => h("div.spread", h("span.soft.fixed", name), h("span.right", value));
  return card("Service",
    config_problem && h("p.problem", `The old config stays: ${config_problem}`),
    line("Tasks", `${activity.running} running, ${activity.queued} queued, ${activity.waiting} waiting`),
    Object.entries(tiers).map(([tier, names]) => line(`${sentence(tier)} tier`, names.join(", ") || "none")),
    dashboard_url && line("Actors and logs", h("a", { href: dashboard_url, target: "_blank", rel: "noreferrer" }, "Ray’s dashboard")));
}

function drawRest({ conditions: { breakers, degraded, overrides }, deferred, replicas }) {
  const item = (name, state, tone, note) => h("div", h("div.spread", name, tag(state, tone)), h("small", note));
  const isAmiss = breakers.length > 0 || degraded.length > 0 || overrides.surge;
  return [
    h("div.columns", { key: "conditions" },
      card("Breakers", list(breakers, (each) => each.target, (each) => item(each.target, "Open", "bad", `${each.cause}; tried again at ${when(each.probe_at)}`), "All are closed.")),
      card("Degradation", list(degraded, (each) => each.profile, (each) => item(each.profile, sentence(each.level), "warn", `${each.reason}; recovers at ${when(each.recovers_at)}`), "Every profile is at full strength.")),
      card("Local replicas", list(replicas, (each) => each.name, (each) => item(each.name, sentence(each.status), each.status === "healthy" ? "good" : "warn", `${each.running} running. ${each.message}`), "No local model is deployed."))),
    isAmiss && h("div.row", action("Close breakers, and end degradation and a surge", () => override({ reset: true }, "Closed the breakers, and ended any degradation or surge."))),
    card("Deferred tasks",
      list(deferred, (task) => task.id, (task) => taskRow(task, dotted(goesOn(task), task.reason)), "None is waiting to go on."),
      deferred.length > 0 && h("a", { href: address("tasks", { status: "deferred" }) }, "All deferred tasks")),
  ];
}
