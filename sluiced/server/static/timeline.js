// Where one submission's time went: each wait with its cause, and each run, to scale.

import * as api from "./api.js";
import { closer, explain, show } from "./dialogs.js";
import { h, svg } from "./dom.js";
import { showRun } from "./logs.js";
import { badge, button, byline, subject, tone } from "./parts.js";
import { count, duration, moment, short } from "./words.js";

export async function showTimeline(view, id) {
  const body = h("div.scroll", { tabindex: 0, role: "region", "aria-label": "Waits and runs" });
  show("wide", "Timeline", body, h("footer", closer("Close")));
  const asked = api.ask(view.repo.name, "submission", undefined, { id, timeline: true });
  body.replaceChildren(...(await asked.then((each) => timeline(view, each), explain)));
}

function timeline(view, each) {
  const start = each.submitted_at;
  const total = Math.max(each.waited_s, 0.001);
  const share = (seconds) => Math.min(Math.max((100 * seconds) / total, 0), 100);
  const row = (entry) => {
    const verdict = entry.flaky ? "flaked" : entry.verdict === "running" ? "testing" : (entry.verdict ?? "wait");
    const bar = svg("rect", { x: share(entry.at - start), width: Math.max(share(entry.duration_s), 0.4), height: 1 });
    const hasLog = entry.kind === "run" && entry.verdict !== "cancelled";
    return h(
      "li",
      h("span.at", moment(entry.at, { withSeconds: true })),
      badge(verdict),
      h("div.what", h("bdi", entry.cause ?? words(entry))),
      svg("svg.span", { class: tone(verdict), viewBox: "0 0 100 1", preserveAspectRatio: "none", "aria-hidden": "true" }, bar),
      h("span.took", entry.duration_s < 10 ? `${entry.duration_s.toFixed(1)}s` : duration(entry.duration_s)),
      h("div.do", hasLog && button("Log", () => showRun(view.repo, each, entry), `of ${entry.check}`)),
    );
  };
  const about = h("div.about", h("div.line", badge(each.state), subject(each), byline(each)), h("bdi.dim", each.reason));
  return [about, h("ol.rows.timeline", each.timeline.map(row))];
}

function words({ check, host, files, members, own_base }) {
  const parts = [`${check} on ${host}`, files && count(files, "file"), members > 1 && `with ${count(members - 1, "other")}`];
  if (own_base) parts.push(`on its own base, ${short(own_base)}`);
  return parts.filter(Boolean).join(", ");
}
