// What each repair has mended, and what that has cost.

import { h } from "./dom.js";
import { panel } from "./parts.js";
import { count, duration } from "./words.js";

export function repairsPanel({ stats }) {
  const row = ({ name, mended, failed, runs, total_s: seconds }) =>
    h(
      "li",
      { "data-key": name },
      h("span.place", mended),
      h("div.what", h("code", h("bdi", name)), h("span.why", `${count(runs, "run")}, ${duration(seconds)} in all, ${failed} in vain`)),
    );
  return stats?.repairs.length > 0 && panel("repairs", "Repairs", `${stats.mended} mended`, h("ol.rows", stats.repairs.map(row)));
}
