// Where the money went.

import { action } from "./actions.js";
import { get } from "./api.js";
import { daysChart, meter, paceChart, shares } from "./charts.js";
import { card, empty, h, list, region, select } from "./dom.js";
import { STATUSES, clock, count, percent, sentence, tag, taskHref, usd, when } from "./format.js";
import { pause } from "./health.js";
import { filter, filters } from "./place.js";

const SHOWN_ALERTS = 4;
const ALERT_PAGES = {
  memory: "#/needs-you", undelivered: "#/needs-you", schedule: "#/schedules", schedule_paused: "#/schedules",
  breaker: "#/health", degradation: "#/health", surge: "#/health",
};
const USED_UP = { day: "Today’s budget is used up", month: "The month’s budget is used up", calls: "Today’s paid calls are used up" };

export function todayPage() {
  const periods = [["1", "Today"], ["7", "Last 7 days"], ["30", "Last 30 days"]];
  const period = select({ "aria-label": "Period", onchange: () => filter({ days: period.value }) }, periods, filters().days);
  const [standing, breakdown] = [region((view) => [drawStandstill(view), drawStanding(view), drawAlerts(view.budget)]), region(drawBreakdown)];
  return {
    nodes: [h("h1", "Today"), standing, h("div.spread", h("h2", "Where it went"), period), breakdown],
    load: () => get("overview", { days: period.value }),
    show(view) {
      standing.show(view);
      breakdown.show(view);
    },
  };
}

function drawStandstill({ budget: { paused, used_up, cap_usd, resets_at, month }, failed_schedules: failed }) {
  const banner = (title, text, control) => h("section.card.banner", { key: title }, h("div", h("h2", title), h("p", text)), control);
  return [
    paused && banner("Everything is paused", "No task goes on, and none starts, until the pause is lifted.", action("Lift the pause", () => pause(false))),
    used_up && (cap_usd > 0 && month.cap_usd > 0
      ? banner(USED_UP[used_up], `Paid work stops until ${when(used_up === "month" ? month.resets_at : resets_at)}, or until you raise the limit in the config.`)
      : banner("The cap is $0", "Only free models are used, until you raise it in the config.")),
    failed.length > 0 && banner(`${count(failed.length, "schedule")} stopped after failing`, failed.join(", "), h("a", { href: "#/schedules" }, "See why")),
  ];
}

/** With a task's status as the other pages show it, and commands set apart. */
function worded(message) {
  const [, task, status, reason] = message.match(/^(task \S+) is (\w+): (.*)/s) ?? [];
  const words = sentence(status ? `${task}: ${reason}` : message).split(/`(tuppence [^`]*)`/).map((part, place) => (place % 2 ? h("code", part) : part));
  return status ? [tag(...STATUSES[status]), " ", words] : words;
}

function drawAlerts(budget) {
  const alerts = budget.alerts.toSorted((a, b) => Boolean(a.task_id) - Boolean(b.task_id));
  const rows = (some) => list(some, (alert) => alert.message, ({ kind, message, task_id, at }) => {
    const href = task_id ? taskHref(task_id) : ALERT_PAGES[kind];
    return h("div.spread", h(href ? "a.plain" : "span", { href }, worded(message)), h("time.soft", when(at)));
  });
  const rest = alerts.slice(SHOWN_ALERTS);
  return alerts.length > 0 && card("Alerts", rows(alerts.slice(0, SHOWN_ALERTS)), rest.length > 0 && h("details", h("summary", `${rest.length} more`), rows(rest)));
}

function outlook(budget, pace) {
  if (budget.used_up) return tag("Used up", "bad");
  if (budget.paused) return tag("Paused", "warn");
  if (pace.runs_out_at) return tag(`Runs out at about ${clock(pace.runs_out_at, { timeZone: budget.timezone })}`, "warn");
  return budget.spent_usd > 0 ? tag(`On course for ${usd(pace.projected_usd)}`, "good") : tag("Nothing spent yet");
}

function drawStanding({ budget, pace }) {
  const { cap_usd: cap, spent_usd: spent, presumed_usd: presumed, held_usd: held, month, timezone } = budget;
  const parts = { spent: spent - presumed, presumed: Number(presumed), held: Number(held) };
  const labels = { spent: "Settled", presumed: "Presumed", held: "Held", left: "Left" };
  const amounts = Object.entries({ ...parts, left: Math.max(0, cap - spent - held) });
  return h("div.columns",
    card("Spent",
      h("p", h("span.huge", usd(spent)), h("span.soft", ` of ${usd(cap)}`)),
      meter(parts, Number(cap)),
      h("div.legend", amounts.map(([name, amount]) => h("div", h("small", h(`span.key.${name}`), labels[name]), h("b.number", usd(amount))))),
      h("small", `${usd(month.spent_usd)} of ${usd(month.cap_usd)} this month. The day ends at midnight, ${timezone}.`,
        presumed > 0 && " Calls with no known outcome are presumed to have cost their worst case.")),
    card(null, h("div.spread", h("h2", "Pace to midnight"), outlook(budget, pace)), paceChart(pace, budget)));
}

function drawBreakdown(view) {
  const { total } = view.reports.model;
  const tile = (name, figure, note) => card(null, h("small", name), h("span.figure", figure), h("small", note));
  const savings = view.savings.map((saving) =>
    h("div", h("div.spread", saving.name, h("b.number", usd(saving.usd))), h("small", `against ${saving.baseline}`)));
  return [
    total.calls
      ? h("div.tiles",
        tile("Cost per verified task", view.usd_per_verified == null ? "–" : usd(view.usd_per_verified), "all spending, over verified tasks"),
        tile("Tasks done", view.done.toLocaleString(), `${view.verified.toLocaleString()} verified`),
        tile("Cache hit rate", percent(total.cache_hit_rate), total.cache_hit_rate == null ? "no provider reported it" : "of prompt tokens"),
        tile("Local share", percent(view.local_share), `of ${count(total.calls, "call")}`))
      : card(null, h("p.empty", "No call has been made in this period. ", h("a", { href: "#/tasks" }, "Start a task"))),
    h("div.columns",
      card("Last 30 days", daysChart(view.days, Number(view.budget.cap_usd))),
      card("Saved", savings.length ? savings : empty("An estimate of what cheaper models and caching saved will show here."))),
    total.calls > 0 && h("div.columns", Object.entries(view.reports).map(([by, report]) => card(`By ${by}`, shares(report)))),
  ];
}
