// Starting a task, or the next turn of a thread, with a quote as it is typed.

import { form, inPlainWords, submit } from "./actions.js";
import { post } from "./api.js";
import { field, h } from "./dom.js";
import { taskHref, usd } from "./format.js";
import { guarded } from "./guard.js";
import { dollars, words } from "./values.js";

const TYPING_MS = 300;

/** `complete(request, isQuote)` may add to the request. `fields` go before the budget. */
export function composer({ label, placeholder, verb, fields = [], complete = (request) => request }) {
  const quoted = h("output");
  const request = (values) => ({ ...values, prompt: words(values, "prompt"), budget_usd: dollars(values, "budget_usd") });
  // It changes with the request, so that pressing again after a lost reply makes no second task.
  let key;
  const quote = afterTyping(async () => {
    const [asOf, values] = [key, Object.fromEntries(new FormData(node))];
    const ask = async () => describe(await post("quotes", await complete(request(values), true)));
    const lines = values.prompt.trim() ? await ask().catch((error) => [h("span.problem", inPlainWords(error, node).text)]) : [];
    if (asOf === key) guarded(() => quoted.replaceChildren(...lines));
  });
  const oninput = () => {
    key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    quote();
  };
  const work = async (values) => {
    const [headers, from] = [{ "Idempotency-Key": key }, location.hash];
    const task = await post("tasks", await complete(request(values), false), { headers });
    if (location.hash === from) location.hash = taskHref(task.id);
    return "Sent the task.";
  };
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && node.requestSubmit();
  const onreset = () => {
    quoted.replaceChildren();
    oninput();
  };
  const node = form("form.card", { work, oninput, onkeydown, onreset },
    field(label, h("textarea", { name: "prompt", rows: 2, placeholder })),
    h("div.fields", fields,
      field("Budget", h("input", { name: "budget_usd", inputmode: "decimal", placeholder: "By its kind", autocomplete: "off" })),
      h("span.grow"), submit(verb)),
    quoted);
  return node;
}

function describe(quote) {
  if (quote.obstacle) return [h("span.problem", quote.obstacle)];
  return [`About ${usd(quote.expected_usd)} on ${quote.model}; nine in ten cost under ${usd(quote.high_usd)}, and it cannot pass ${usd(quote.max_usd)}. ${quote.note ?? ""}`];
}

export function afterTyping(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, TYPING_MS);
  };
}
