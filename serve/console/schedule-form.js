// Making a schedule. Its times are in this browser's zone.

import { form, submit } from "./actions.js";
import { post } from "./api.js";
import { profileField } from "./composer.js";
import { field, h, region, select } from "./dom.js";
import { usd, when } from "./format.js";
import { required, wholeNumber, words } from "./values.js";

const cronAt = (weekdays) => (values) => ({ cron: `${required(values, "cron", "a time").split(":").map(Number).reverse().join(" ")} * * ${weekdays}` });

/** Each has its name, its field's label and attributes, and what it adds to the request. */
const TIMINGS = {
  daily: ["Every day", "At", { name: "cron", type: "time", value: "07:00" }, cronAt("*")],
  weekdays: ["On weekdays", "At", { name: "cron", type: "time", value: "07:00" }, cronAt("1-5")],
  interval: ["At an interval", "Minutes", { name: "every_s", inputmode: "numeric", value: 60 }, (values) => ({ every_s: 60 * wholeNumber(values, "every_s", 1) })],
  once: ["Once", "At", { name: "at", type: "datetime-local" }, (values) => ({ at: required(values, "at", "a date and time") })],
  cron: ["By cron", "Five fields", { name: "cron", placeholder: "0 7 * * 1-5" }, (values) => ({ cron: words(values, "cron") })],
};

export function scheduleForm() {
  const time = region((kind) => field(TIMINGS[kind][1], h("input", { key: kind, ...TIMINGS[kind][2] })), "div");
  const timings = Object.entries(TIMINGS).map(([kind, [label]]) => [kind, label]);
  const notice = h("output");
  const work = async (values) => {
    const [name, prompt] = [words(values, "name").trim(), words(values, "message")];
    const what = values.kind === "task" ? { task: { prompt, profile: values.profile || null } } : { message: prompt };
    const made = await post("schedules", { name, ...what, ...TIMINGS[values.timing][3](values), timezone: Intl.DateTimeFormat().resolvedOptions().timeZone });
    notice.textContent = made.notice;
    return `Made ${name}. ${made.next_run_at ? `It first runs at ${when(made.next_run_at)}, and` : "It"} costs about ${usd(made.monthly_cost_usd)}${made.at ? "" : " a month"}.`;
  };
  time.show("daily");
  return h("details.card", h("summary", "New schedule"),
    form("form.stack", { work, onreset: () => time.show("daily") },
      field("What to do, or to say", h("textarea", { name: "message", rows: 2, placeholder: "What came in overnight?" })),
      h("div.fields",
        field("Name", h("input", { name: "name", size: 12, autocomplete: "off" })),
        field("As", select({ name: "kind" }, [["task", "A task"], ["reminder", "A reminder"]])),
        profileField(),
        field("When", select({ name: "timing", onchange: ({ target }) => time.show(target.value) }, timings)),
        time, h("span.grow"), submit("Schedule")),
      notice));
}
