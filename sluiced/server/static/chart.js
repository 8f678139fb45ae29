// Time to land: a bar for each of the latest landed submissions, oldest first, and a line at the median.
//
// It is laid out in percentages, so it fits any width and its text keeps its size.

import { h, svg } from "./dom.js";
import { empty, panel } from "./parts.js";
import { count, duration, moment } from "./words.js";

const SCALES_S = [2, 4, 10, 20, 30, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 14400, 28800, 43200];
const TWO_DAYS_S = 172800;
const MIN_BARS = 24;

export function chartPanel({ stats }) {
  if (!stats?.landings.length) return panel("chart", "Time to land", null, empty("Nothing has landed yet."));
  const { landings, time_to_land: { median_s: median, p90_s: p90 } } = stats;
  const longest = Math.max(median, ...landings.map((each) => each.waited_s));
  const top = SCALES_S.find((scale) => scale >= longest) ?? Math.ceil(longest / TWO_DAYS_S) * TWO_DAYS_S;
  const y = (seconds) => `${100 - (100 * seconds) / top}%`;
  const level = (kind, seconds) => svg("line", { class: kind, x1: 0, x2: "100%", y1: y(seconds), y2: y(seconds) });
  const step = 100 / Math.max(landings.length, MIN_BARS);
  const bars = landings.map((each, at) =>
    svg(
      "rect",
      { x: `${(at + 0.14) * step}%`, width: `${0.72 * step}%`, y: y(each.waited_s), height: `${(100 * each.waited_s) / top}%`, rx: 1.5 },
      svg("title", `${each.id} landed at ${moment(each.finished_at)}, after ${duration(each.waited_s)}`),
    ),
  );
  const summary = `median ${duration(median)} · 90% within ${duration(p90)}`;
  const levels = [0, top / 2, top];
  return panel(
    "chart",
    "Time to land",
    summary,
    h(
      "figure",
      svg(
        "svg",
        { role: "img", "aria-label": `Time to land: ${summary}` },
        levels.map((seconds) => level("grid", seconds)),
        levels.map((seconds) => svg("text", { x: -8, y: y(seconds), dy: 4 }, duration(seconds).replace(/ 0+\w$/, ""))),
        bars,
        level("median", median),
      ),
      h("figcaption", `${count(landings.length, "submission")} since ${moment(landings[0].finished_at)}, oldest first`),
    ),
  );
}
