// One task: what it waits for, its answer, what was checked, and its thread.

import { action } from "./actions.js";
import { get, path, post } from "./api.js";
import { composer } from "./composer.js";
import { card, h, list, region } from "./dom.js";
import { files } from "./files.js";
import { UNFINISHED, count, dotted, fullStop, goesOn, originOf, pill, rungName, sentence, tag, taskHref, taskRow, usd, when } from "./format.js";
import { lastAddress } from "./place.js";
import { RESUMABLE, cancellation, requireAsShown, stage, steering } from "./steering.js";
import { timeline } from "./timeline.js";

const OUTCOMES = { running: ["Running", "busy"], passed: ["Passed", "good"], failed: ["Failed", "bad"], unfinished: ["Unfinished", "warn"] };
const CHECKERS = { form: "a rule of form", check: "one of your checks", tool: "a tool’s result", verify: "the verify command", judge: "a model, as judge" };

export function taskPage(encodedId) {
  const route = `tasks/${encodedId}`;
  const [top, answer, facts] = [region(drawTop), region(drawAnswer), region(drawFacts)];
  const [changed, journal] = [files(route), timeline(route)];
  let known;
  const reply = composer({
    label: "Go on with this thread", placeholder: "What next?", verb: "Send",
    complete: async (request, isQuote) => ({ ...request, thread: isQuote ? known.task.thread : (await post(`${route}/thread`)).thread }),
  });
  reply.hidden = true;
  return {
    nodes: [top, answer, changed.node, facts, reply, journal.node],
    async load() {
      const [task, entries] = await Promise.all([get(route), journal.load()]);
      // A thread's other turns change while this one does not.
      const isSame = task.updated_at === known?.task.updated_at && !task.thread;
      const [details, changes] = await Promise.all([isSame ? known.details : get(`${route}/details`), changed.load(task)]);
      return { task, entries, details, changes };
    },
    show(data) {
      if (data.details !== known?.details) answer.show(data);
      known = data;
      top.show(data);
      changed.show(data.changes);
      facts.show(data);
      reply.hidden = !data.details.may_follow;
      journal.show(data.entries);
    },
  };
}

const isOurs = (task) => task.kind !== "proxy" && !task.parent_id;

function drawTop({ task, details }) {
  const presumed = task.calls.filter((call) => call.presumed).reduce((sum, call) => sum + Number(call.cost_usd), 0);
  const canSteer = isOurs(task) && (task.question || (RESUMABLE.includes(task.status) && details.may_resume));
  return [
    h("div.spread.toolbar",
      h("a", { href: task.parent_id ? taskHref(task.parent_id) : lastAddress("tasks") }, task.parent_id ? "← Its parent" : "← All tasks"),
      isOurs(task) && [...UNFINISHED, "needs_human"].includes(task.status) && cancellation(task, "Cancel")),
    h("h1", task.title),
    h("div.row", pill(task), task.status === "done" && !task.verified && tag("Unverified"),
      h("span", h("b.number", { id: "cost", title: `$${task.cost_usd}` }, usd(task.cost_usd)), ` of ${usd(task.budget_usd)}`, presumed > 0 && ` (${usd(presumed)} presumed)`),
      h("span.soft", dotted(`${task.steps} of ${count(task.max_steps, "step")}`, task.model, task.profile ?? task.kind, originOf(task), when(task.created_at), task.deadline_at && `due by ${when(task.deadline_at)}`, task.id))),
    task.reason && task.question?.type !== "ask" && h("p.notice", fullStop(sentence(task.reason)), task.goes_on && h("b.line", `${goesOn(task)}.`)),
    canSteer && h("section.card", { key: stage(task) }, steering(task)),
    (details.prompt !== task.title || details.attachments.length > 0) &&
      h("details.card", h("summary", dotted("What was asked", details.attachments.join(", "))), h("p.prose", details.prompt)),
  ];
}

const build = (node) => (typeof node === "string" ? node : h(node.tag, { ...node.attributes }, node.children.map(build)));

function drawAnswer({ task, details }) {
  const rate = (label, good) => action(label, async () => {
    await requireAsShown(task);
    await post(path`tasks/${task.id}/feedback`, { good });
    return `Rated ${label.toLowerCase()}.`;
  }, "button", { "aria-pressed": String(details.good === good) });
  const mayRate = isOurs(task) && !UNFINISHED.includes(task.status) && Boolean(task.answer);
  return (task.answer || task.notices.length > 0) && card(task.status === "done" ? "Answer" : "So far",
    h("div.markdown", { id: "answer" }, details.answer.map(build)),
    task.notices.map((notice) => h("p.notice.soft", notice)),
    mayRate && h("div.row.choices", h("small", "Was this done well?"), rate("Good", true), rate("Bad", false)));
}

const drawFacts = ({ task, details }) => [
  h("div.columns", task.checked.length > 0 && drawChecked(task.checked), task.rungs.length > 0 && drawLadder(task.rungs), task.estimated_saving && drawSaving(task)),
  details.turns.length > 1 && card("Thread", list(details.turns, (turn) => turn.id, (turn) =>
    h("div.spread", turn.id === task.id ? h("b.title", turn.title) : h("a.title", { href: taskHref(turn.id) }, turn.title), pill(turn)))),
  task.subagents.length > 0 && card("Subagents", list(task.subagents, (each) => each.id, (each) => taskRow(each, each.loop))),
];

const drawChecked = (checked) => card("Checked", list(checked, (each) => each.what, (each) =>
  h("div",
    h("div.spread", each.what, tag(...{ true: ["Passed", "good"], false: ["Failed", "bad"], null: ["Not checked", "warn"] }[each.passed])),
    h("small", dotted(CHECKERS[each.by] && `By ${CHECKERS[each.by]}`, each.evidence ? "counts as evidence" : "not evidence", each.note)))));

const drawLadder = (rungs) => card("Ladder", list([...rungs.entries()], ([place]) => place, ([place, rung]) =>
  h("div",
    h("div.spread", `${place + 1}. ${rungName(rung)}`, tag(...OUTCOMES[rung.outcome])),
    h("small.clamp", dotted(usd(rung.cost_usd), rung.undone && "its changes were undone", rung.reason)))));

function drawSaving({ estimated_saving: { strong_model, strong_usd, saved_usd } }) {
  return Number(saved_usd) !== 0 && card(saved_usd > 0 ? "Saved (an estimate)" : "Cost more (an estimate)",
    h("span.figure", usd(Math.abs(saved_usd))),
    h("small", `The same tokens would have cost about ${usd(strong_usd)} on ${strong_model}, at its ordinary price.`));
}
