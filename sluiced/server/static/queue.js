// What waits, in order, and why.

import { withdraw } from "./actions.js";
import { clock } from "./clocks.js";
import { h } from "./dom.js";
import { badge, button, byline, empty, panel, repaired, subject } from "./parts.js";
import { showTimeline } from "./timeline.js";
import { duration } from "./words.js";

const ROWS_AT_FIRST = 15;
const unfolded = new Set();

export function queuePanel(view) {
  const { branch, key, redraw } = view;
  if (!branch.waiting) {
    return panel("queue", "Queue", null, empty("Nothing is waiting. Add a change with ", h("code", "sluicectl submit"), "."));
  }
  const shown = unfolded.has(key) ? branch.submissions : branch.submissions.slice(0, ROWS_AT_FIRST);
  const suspects = new Set(branch.trials.flatMap((trial) => trial.suspects));
  const fold = () => {
    if (!unfolded.delete(key)) unfolded.add(key);
    redraw();
  };
  const label = unfolded.has(key) ? "Show fewer" : `Show all ${branch.waiting}`;
  return panel(
    "queue",
    "Queue",
    `${branch.waiting} waiting`,
    h("ol.rows", shown.map((each) => row(view, each, suspects.has(each.id)))),
    branch.waiting > ROWS_AT_FIRST && h("p.more", h("button", { type: "button", onclick: fold }, label)),
  );
}

function row(view, each, suspected) {
  return h(
    "li",
    { "data-key": each.id },
    h("span.place", { class: suspected && "suspected" }, each.position),
    h(
      "div.what",
      h("div.line", subject(each), each.priority ? h("span.badge", `priority ${each.priority}`) : null, byline(each)),
      h("bdi.why", { title: each.reason }, each.reason),
      repaired(each),
    ),
    badge(each.state),
    h("div.when", clock(each.waited_s, view.readAt), estimate(each)),
    h(
      "div.do",
      button("Timeline", () => showTimeline(view, each.id), `of ${each.id}`),
      view.mayChange(each) && button("Withdraw", () => withdraw(view, each), each.id),
    ),
  );
}

function estimate({ overdue, estimate_s: seconds }) {
  return overdue || seconds ? h("span.dim", overdue ? "overdue" : `~${duration(seconds)} left`) : null;
}
