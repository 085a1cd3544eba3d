// What starts tasks while nobody is there: schedules and hooks.

import { action, confirmed } from "./actions.js";
import { get, path, post, remove } from "./api.js";
import { card, empty, h, list, region } from "./dom.js";
import { count, dotted, pill, plainly, sentence, tag, taskHref, usd, when } from "./format.js";
import { address } from "./place.js";
import { refresh } from "./refresh.js";
import { scheduleForm } from "./schedule-form.js";

const SHOWN_RUNS = 10;
const STATES = { active: ["Active", "good"], held: ["Overdue", "warn"], paused: ["Paused", "warn"], finished: ["Finished"] };
const SOURCES = { config: "from the config", person: "made by a person" };

export function schedulesPage() {
  /** The ids of the schedules whose history is open. */
  const opened = new Set();
  const ontoggle = (id) => ({ target }) => {
    opened[target.open ? "add" : "delete"](id);
    refresh();
  };
  const body = region(({ schedules, hooks }) => [
    schedules.length ? schedules.map((each) => drawSchedule(each, ontoggle(each.id))) : card(null, empty("There are no schedules.")),
    h("h2", "Hooks"),
    hooks.length ? hooks.map(drawHook) : card(null, empty("There are no hooks. One in the config starts a task when another service posts to it.")),
  ]);
  const withRuns = async (schedule) => ({ ...schedule, ...(opened.has(schedule.id) && (await get(path`schedules/${schedule.id}/runs`, { limit: SHOWN_RUNS }))) });
  return {
    nodes: [h("h1", "Schedules and hooks"), scheduleForm(), body],
    async load() {
      const [{ schedules }, { hooks }] = await Promise.all([get("schedules"), get("hooks")]);
      return { schedules: await Promise.all(schedules.map(withRuns)), hooks };
    },
    show: body.show,
  };
}

const figures = (...pairs) => h("dl.figures", pairs.map(([name, value, note]) => h("div", h("dt", name), h("dd", value, note && h("small.line", note)))));

const drawRun = ({ task_id, at, reason, cost_usd, ...run }) =>
  h(task_id ? "a.task" : "div.task", { href: task_id && taskHref(task_id) }, h("span", h("span.title", when(at)), h("small", reason)), pill(run), h("span.number", usd(cost_usd)));

const history = (runs, origin, ontoggle) =>
  h("details", { ontoggle }, h("summary", "History"), list(runs, (run) => run.at, drawRun), h("a", { href: address("tasks", { origin }) }, "All its tasks"));

function drawSchedule(schedule, ontoggle) {
  const { id, name, status, last_run: last, watch } = schedule, route = path`schedules/${id}`;
  const change = (label, verb, outcome) => action(label, () => post(`${route}/${verb}`).then(() => outcome));
  const drop = async () =>
    (await confirmed(`Delete the schedule ${name}?`, "It starts nothing more. A run that has begun goes on.", "Delete")) && remove(route).then(() => `Deleted ${name}.`);
  return h("section.card", { key: id },
    h("div.spread", h("h3", name), tag(...STATES[status])),
    h("div",
      h("p.clamp", plainly(schedule.message ?? schedule.task.prompt)),
      h("small", dotted(sentence(schedule.when), watch && `when ${watch.tool} changes`, schedule.kind === "reminder" && "a reminder", schedule.key && `for the key ${schedule.key}`),
        " · ", SOURCES[schedule.source] ?? h("a", { href: taskHref(schedule.made_by) }, "made by an agent"))),
    figures(
      [watch ? "Next check" : "Next run", schedule.next_run_at ? when(schedule.next_run_at) : "None", watch && `${count(schedule.checks, "check")} so far`],
      ["Last run", last ? when(last.at) : "None yet", last && pill(last)],
      [schedule.at ? "Cost" : "Cost a month", `${schedule.cost_is_estimate ? "About " : ""}${usd(schedule.monthly_cost_usd)}`],
      ["This month", `${usd(schedule.spent_this_month_usd)} of ${usd(schedule.monthly_usd)}`, `today ${usd(schedule.spent_today_usd)} of ${usd(schedule.daily_usd)}`]),
    h("small", schedule.cost_note),
    h("div.row.choices",
      status !== "finished" && [
        change("Run now", "run", `Started ${name}.`),
        status === "paused" ? change("Resume", "resume", `Resumed ${name}.`) : change("Pause", "pause", `Paused ${name}.`)],
      schedule.source !== "config" && action("Delete", drop)),
    schedule.reason && h("p.notice", sentence(schedule.reason)),
    last && history(schedule.runs ?? [last], `schedule:${name}`, ontoggle));
}

const drawHook = (hook) => h("section.card", { key: `hook ${hook.name}` },
  h("div.spread", h("h3", hook.name), h("code", `POST ${hook.path}`)),
  h("div", h("p.clamp", hook.prompt), h("small", dotted(`Profile ${hook.profile}`, `${hook.signature} signatures`))),
  figures(
    ["Last delivery", hook.history.length ? when(hook.history[0].at) : "None yet"], ["Deliveries", hook.deliveries.toLocaleString()],
    ["Today", `${usd(hook.spent_today_usd)} of ${usd(hook.daily_usd)}`], ["Cost this month", usd(hook.spent_this_month_usd)]),
  hook.deferred > 0 && h("p.notice", h("a", { href: address("tasks", { origin: `hook:${hook.name}`, status: "deferred" }) }, count(hook.deferred, "task")), " will go on later."),
  hook.last_refusal && h("p.notice", `A delivery was refused at ${when(hook.last_refusal.at)}: ${hook.last_refusal.reason}`),
  hook.history.length > 0 && history(hook.history, `hook:${hook.name}`));
