// The latest outcomes, with their logs and what can be done about each.

import { retry, undo } from "./actions.js";
import { h } from "./dom.js";
import { showLogs } from "./logs.js";
import { badge, button, byline, empty, panel, repaired, subject } from "./parts.js";
import { showTimeline } from "./timeline.js";
import { duration, moment, short } from "./words.js";

const LOST_NAMED = 3;
const RETRIABLE = new Set(["failed", "conflict", "refused", "withdrawn"]);

export function outcomesPanel(view) {
  const { recent } = view.branch;
  const rows = h("ul.rows", recent.map((each) => row(view, each)));
  return panel("outcomes", "Recent outcomes", null, recent.length ? rows : empty("Nothing has finished yet."));
}

function lost({ lost_tests: tests, lost_test_count: all, renamed_test_count: renamed, drops_tests: reason }) {
  const loses = all > renamed;
  const count = loses ? all - renamed : all;
  const names = tests.slice(0, Math.min(count, LOST_NAMED)).map((test) => (loses ? `${test.name} (${test.how})` : test.name));
  const more = count > names.length ? ` and ${count - names.length} more` : "";
  const what = `${loses ? "loses" : "moved or renamed"} ${count} test${count === 1 ? "" : "s"}`;
  return `${what}: ${names.join(", ")}${more}${reason ? `; its reason: ${reason}` : ""}`;
}

function row(view, each) {
  const landed = each.state === "landed";
  const why = landed && each.commit ? `as ${short(each.commit)}, after ${duration(each.waited_s)}` : each.reason;
  const logs = () => showLogs(view.repo, each.subject, each.failures, each.rerun ?? each.reproduce, each.failed_tests);
  return h(
    "li",
    { "data-key": each.id },
    badge(each.state),
    h(
      "div.what",
      h("div.line", subject(each), byline(each)),
      h("span.why", { title: why }, each.finished_at ? `${moment(each.finished_at)} · ` : null, h("bdi", why)),
      repaired(each),
      each.lost_test_count > 0 && h("bdi.why.lost", { title: lost(each) }, lost(each)),
    ),
    h(
      "div.do",
      button("Timeline", () => showTimeline(view, each.id), `of ${each.id}`),
      each.failures.length > 0 && button("Log", logs, `of ${each.id}`),
      RETRIABLE.has(each.state) && view.mayChange(each) && button("Retry", () => retry(view, each), each.id),
      landed && view.mayChange(each) && button("Undo", () => undo(view, each), each.id),
    ),
  );
}
