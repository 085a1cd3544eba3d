// Starting a task, or the next turn of a thread, with a quote as it is typed.

import { form, inPlainWords, submit } from "./actions.js";
import { get, post } from "./api.js";
import { attachments } from "./attachments.js";
import { field, h, region } from "./dom.js";
import { percent, rungName, taskHref, usd } from "./format.js";
import { guarded } from "./guard.js";
import { dollars, words } from "./values.js";

const TYPING_MS = 300;
/** Larger attachments would be sent and read again at each pause in typing, so a quote leaves them out. */
const QUOTED_BYTES = 300_000;

/** `complete(request, isQuote)` may add to the request. `fields` go before the budget, and `more` below it. */
export function composer({ label, placeholder, verb, fields = [], more, complete = (request) => request }) {
  // It changes with the request, so that pressing again after a lost reply makes no second task.
  let key;
  const quoted = h("output"), attached = attachments(oninput);
  const isQuoted = () => attached.size() <= QUOTED_BYTES;

  async function request(values, isQuote) {
    const typed = { ...values, prompt: words(values, "prompt"), budget_usd: dollars(values, "budget_usd") };
    return complete({ ...typed, files: isQuote && !isQuoted() ? [] : await attached.read() }, isQuote);
  }

  const quote = afterTyping(async () => {
    const [asOf, values] = [key, Object.fromEntries(new FormData(node))];
    const ask = async () => describe(await post("quotes", await request(values, true)), isQuoted());
    const lines = values.prompt.trim() ? await ask().catch((error) => [h("span.problem", inPlainWords(error, node).text)]) : [];
    if (asOf === key) guarded(() => quoted.replaceChildren(...lines));
  });

  function oninput() {
    key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    quote();
  }

  async function work(values) {
    const [headers, from] = [{ "Idempotency-Key": key }, location.hash];
    const task = await post("tasks", await request(values, false), { headers });
    if (location.hash === from) location.hash = taskHref(task.id);
    return "Sent the task.";
  }

  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && node.requestSubmit();
  const ondragover = (event) => event.dataTransfer.types.includes("Files") && event.preventDefault();
  const ondrop = (event) => event.dataTransfer.files.length && (event.preventDefault(), attached.add([...event.dataTransfer.files]));
  const onreset = () => (quoted.replaceChildren(), attached.clear());
  const node = form("form.card", { work, oninput, onkeydown, ondragover, ondrop, onreset },
    field(label, h("textarea", { name: "prompt", rows: 2, placeholder })),
    h("div.fields", fields,
      field("Budget", h("input", { name: "budget_usd", inputmode: "decimal", placeholder: "By its kind", autocomplete: "off" })),
      attached.button, h("span.grow"), submit(verb)),
    attached.chips, more, quoted);
  return Object.assign(node, { quote });
}

function describe(quote, isWhole) {
  if (quote.obstacle) return [h("span.problem", quote.obstacle)];
  const rungs = quote.ladder.map((rung) => `${rungName(rung)} (about ${usd(rung.expected_usd)}, with a ${percent(rung.chance)} chance)`);
  return [
    `${isWhole ? "About" : "Without its attachments, about"} ${usd(quote.expected_usd)} on ${quote.model}; nine in ten cost under ${usd(quote.high_usd)}, and it cannot pass ${usd(quote.max_usd)}.`,
    rungs.length > 1 && `It would try ${rungs.join(", then ")}.`,
    quote.suggested_verify && `This command could verify it: ${quote.suggested_verify}`,
    quote.note,
  ].filter(Boolean).map((line) => h("span.line", line));
}

/** No page waits for the profiles. If they did not come, they are asked for again when the menu is used. */
export function profileField() {
  const menu = region((names) => [h("option", { value: "" }, "None"), names.map((name) => h("option", { key: name, value: name }, name))], "select");
  const load = () => get("health").then(({ profiles }) => guarded(() => menu.show(profiles)), () => {});
  menu.name = "profile";
  menu.show([]);
  menu.addEventListener("focus", () => menu.length === 1 && load());
  load();
  return field("Profile", menu);
}

export function afterTyping(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, TYPING_MS);
  };
}
