// The keys of other people and programs, and what each has spent.

import { action, confirmed } from "./actions.js";
import { get, path, post } from "./api.js";
import { meter } from "./charts.js";
import { card, h, list, region } from "./dom.js";
import { dotted, tag, usd, when } from "./format.js";

export function keysPage() {
  const body = region(({ keys }) => card(null, list(keys, (key) => key.id, drawKey, "There are no keys.")));
  const making = card("Make a key",
    h("p.soft", "A key has caps of its own, under yours. Its secret is made on the service’s machine, so that a browser that is left signed in cannot make one."),
    h("pre", "tuppence keys create NAME --daily 0.50"));
  return { nodes: [h("h1", "Keys"), body, making], load: () => get("keys"), show: body.show };
}

function drawKey(key) {
  const revoke = async () => {
    if (!(await confirmed(`Revoke the key ${key.name}?`, "It is refused from now on, and its running tasks can spend no more.", "Revoke"))) return;
    await post(path`keys/${key.id}/revoke`);
    return `Revoked the key ${key.name}.`;
  };
  const only = (noun, patterns) => patterns && `${noun}: ${patterns.join(", ") || "none"}`;
  return h("div.item",
    h("div",
      h("h2", key.name),
      h("p", `${usd(key.spent_today_usd)} of ${usd(key.daily_usd)} today, and ${usd(key.spent_this_month_usd)} of ${usd(key.monthly_usd)} this month`),
      meter({ spent: key.spent_today_usd }, Number(key.daily_usd), "thin"),
      h("small", dotted(`Made ${when(key.created_at)}`, key.for_exec && "for tuppence exec", only("profiles", key.profiles), only("models", key.models), key.workspace))),
    key.revoked ? tag("Revoked") : action("Revoke", revoke));
}
