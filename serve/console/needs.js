// What waits for a person.

import { post, postToTask } from "./api.js";
import { acting, card, empty, h, keyed, list, problemLine, region } from "./dom.js";
import { count, pill, sentence, taskHref, when } from "./format.js";
import { steering, steeringKey } from "./steering.js";

export function needsPage() {
  const [tasks, lessons] = [keyed(drawTask, steeringKey), keyed(drawLesson, (lesson) => lesson.id)];
  const undelivered = region(drawUndelivered);
  const nothing = region((isEmpty) => isEmpty && card(null, empty("Nothing needs you. Approvals, unknown outcomes and proposed lessons will show here.")));
  return {
    nodes: [h("h1", "Needs you"), nothing, tasks, lessons, undelivered],
    refresh(attention) {
      nothing.show(!attention.total);
      tasks.show(attention.tasks);
      lessons.show(attention.lessons);
      undelivered.show(attention.undelivered);
    },
  };
}

function drawTask(task) {
  const problem = problemLine();
  return card(null,
    h("div.spread", h("h2", h("a", { href: taskHref(task.id) }, task.title)), pill(task)),
    h("p.soft", sentence(task.reason ?? "it needs a person")),
    steering(task),
    !task.question && h("div", h("button", { onclick: acting(problem, () => postToTask(task, "cancel")) }, "Give it up")),
    problem);
}

function drawLesson(lesson) {
  const problem = problemLine();
  const decide = (status) => acting(problem, () => post(`lessons/${lesson.id}`, { status }, { method: "PATCH" }));
  return card(null,
    h("div.spread", h("h2", "A proposed lesson"), h("span.pill", lesson.domain)),
    h("p.prose", lesson.text),
    h("small", `Seen in ${count(lesson.count, "task")}. Its words come from a tool’s output, and agents will take them as advice.`),
    h("div.row", h("button.primary", { onclick: decide("accepted") }, "Accept"), h("button", { onclick: decide("rejected") }, "Reject")),
    problem);
}

function drawUndelivered(messages) {
  const problem = problemLine();
  const state = (each) => `${when(each.at)} · ${each.channel} · ${each.given_up ? "given up" : "still being tried"} · ${each.problem ?? "it waits its turn"}`;
  const button = (label, action) => h("button", { onclick: acting(problem, () => post(`outbox/${action}`)) }, label);
  return messages.length > 0 && card("Not delivered",
    list(messages.map((each) => h("div", h("span.title", each.text), h("small", state(each))))),
    messages.some((each) => each.given_up) && h("div.row", button("Try again", "retry"), button("Dismiss", "dismiss")),
    problem);
}
