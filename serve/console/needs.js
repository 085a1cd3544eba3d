// The inbox: every question, and all else that waits for a person.

import { action, confirmed } from "./actions.js";
import { Refused, get, patch, path, post } from "./api.js";
import { card, empty, h, list, region } from "./dom.js";
import { count, dotted, originOf, plainly, sentence, tag, taskHref, when } from "./format.js";
import { proposal } from "./memories.js";
import { page, pager } from "./place.js";
import { cancellation, outcomes, stage, steering } from "./steering.js";

const LINGER_MS = 3000;
const KINDS = { approval: "Approval", unknown_outcome: "Doubt", ask: "Question" };

export function needsPage() {
  const body = region(draw);
  let cards = [], shownPage;
  return {
    nodes: [h("h1", "Needs you"), body],
    async load() {
      const { cursor, number } = page();
      return { number, ...(await get("attention", { cursor })) };
    },
    show(inbox) {
      const others = inbox.number > 1 ? [] : [...inbox.memories.map(memoryCard), ...inbox.lessons.map(lessonCard)];
      const before = shownPage === inbox.number ? cards.filter((each) => !isOnLaterPage(each.task, inbox)) : [];
      [cards, shownPage] = [keepingPlaces(before, [...inbox.tasks.map(taskCard), ...others], inbox.total && body.matches(":hover")), inbox.number];
      body.show({ ...inbox, cards });
    },
  };
}

/** A card that has been answered keeps its place while the pointer is near, and new ones go last, so that none moves under it. */
function keepingPlaces(before, open, isNear) {
  const now = Date.now(), fresh = new Map(open.map((each) => [each.key, each]));
  const kept = before.map((each) => fresh.get(each.key) ?? { closedAt: now, ...each });
  for (const each of before) fresh.delete(each.key);
  return [...kept.filter((each) => !each.closedAt || isNear || now - each.closedAt < LINGER_MS), ...fresh.values()];
}

const rank = (task) => `${Number(!task.question)} ${new Date(task.created_at).toISOString()}`;
const isOnLaterPage = (task, { tasks, next }) => task && next && rank(task) > rank(tasks.at(-1));

function draw({ cards, total, task_count, tasks, number, next, undelivered }) {
  return [
    cards.map(({ key, title, kind, content, closedAt }) =>
      h(`section.card.question.${closedAt ? "closed" : ""}`, { key },
        h("div.spread", h("h2", title()), closedAt ? tag(outcomes.get(key) ?? "No longer waiting") : tag(kind, "warn")),
        content())),
    !total && card(null, empty("Nothing needs you. Approvals, doubts, questions and proposals will show here.")),
    pager(number, next, ["Previous", "Next"]),
    task_count > tasks.length && h("small.centre", `${count(task_count, "task")} in all, with questions first.`),
    undelivered.length > 0 && number === 1 && drawUndelivered(undelivered),
  ];
}

const taskCard = (task) => ({
  key: stage(task),
  task,
  kind: KINDS[task.question?.type] ?? "Stuck",
  title: () => h("a", { href: taskHref(task.id) }, task.title),
  content: () => [
    h("small", dotted(`Started at ${when(task.created_at)}`, originOf(task), task.workspace && `in ${task.workspace}`)),
    task.question?.type !== "ask" && h("p.soft", sentence(task.reason ?? "it needs a person")),
    steering(task),
    !task.question && h("div.choices", cancellation(task, "Give it up")),
  ],
});

function memoryCard(memory) {
  const key = `memory ${memory.id} ${memory.fact}`;
  return { key, kind: "Memory", title: () => "A proposed change to memory", content: () => proposal(memory, (outcome) => outcomes.set(key, outcome)) };
}

function lessonCard(lesson) {
  const key = `lesson ${lesson.id} ${lesson.text}`;
  const decide = (status) => async () => {
    const { lessons } = await get("lessons", { status: "proposed" });
    if (!lessons.some(({ id, text }) => id === lesson.id && text === lesson.text)) throw new Refused("This had been settled or changed since it was shown.");
    await patch(path`lessons/${lesson.id}`, { status });
    outcomes.set(key, sentence(status));
    return `${sentence(status)} the lesson.`;
  };
  return {
    key,
    kind: "Lesson",
    title: () => `A proposed lesson about ${lesson.domain}`,
    content: () => [
      h("p.prose", plainly(lesson.text)),
      h("small", `Seen in ${count(lesson.count, "task")}. Its words come from a tool’s output, and agents will take them as advice.`),
      h("div.row.choices", action("Accept", decide("accepted"), "button.primary"), action("Reject", decide("rejected"))),
    ],
  };
}

function drawUndelivered(messages) {
  const state = (each) => dotted(when(each.at), each.channel, each.given_up ? "given up" : "still being tried", each.problem ?? "it waits its turn");
  const lost = messages.filter((each) => each.given_up);
  const retry = () => post("outbox/retry").then(() => "They will be tried again.");
  const dismiss = async () => {
    if (!(await confirmed(`Drop ${count(lost.length, "message")}?`, "What was given up will never be delivered.", "Drop"))) return;
    await post(`outbox/dismiss?${new URLSearchParams(lost.map((each) => ["number", each.number]))}`);
    return `Dropped ${count(lost.length, "message")}.`;
  };
  return card("Not delivered",
    list(messages, (each) => each.number, (each) => h("div", h("p.prose", plainly(each.text)), h("small", state(each)))),
    lost.length > 0 && h("div.row.choices", action("Try again", retry), action("Dismiss", dismiss)));
}
