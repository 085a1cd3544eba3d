// What starts tasks while nobody is there: schedules and hooks.

import { get } from "./api.js";
import { card, empty, h, list, region } from "./dom.js";
import { count, pill, taskHref, usd, when } from "./format.js";
import { address } from "./place.js";

export function schedulesPage() {
  const body = region(({ hooks }) => [
    h("h2", "Hooks"),
    hooks.length ? hooks.map(drawHook) : card(null, empty("There are no hooks. One in the config starts a task when another service posts to it.")),
  ]);
  return { nodes: [h("h1", "Schedules and hooks"), body], load: () => get("hooks"), show: body.show };
}

const figures = (...pairs) => h("dl.figures", pairs.map(([name, value]) => h("div", h("dt", name), h("dd", value))));

const history = (runs, origin) => runs.length > 0 && h("details", h("summary", "History"),
  list(runs, (run) => run.task_id, (run) => h("a.task", { href: taskHref(run.task_id) }, h("span.title", when(run.at)), pill(run), h("span.number", usd(run.cost_usd)))),
  h("a", { href: address("tasks", { origin }) }, "All its tasks"));

const drawHook = (hook) => h("section.card", { key: `hook ${hook.name}` },
  h("div.spread", h("h3", hook.name), h("code", `POST ${hook.path}`)),
  h("p.soft", hook.prompt),
  figures(
    ["Last delivery", hook.history.length ? when(hook.history[0].at) : "None yet"], ["Deliveries", hook.deliveries.toLocaleString()],
    ["Today", `${usd(hook.spent_today_usd)} of ${usd(hook.daily_usd)}`], ["This month", usd(hook.spent_this_month_usd)]),
  hook.deferred > 0 && h("p.notice", h("a", { href: address("tasks", { origin: `hook:${hook.name}`, status: "deferred" }) }, count(hook.deferred, "task")), " will go on later."),
  hook.last_refusal && h("p.notice", `A delivery was refused at ${when(hook.last_refusal.at)}: ${hook.last_refusal.reason}`),
  history(hook.history, `hook:${hook.name}`));
