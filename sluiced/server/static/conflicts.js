// The paths that conflict most, and what would end that.

import { h } from "./dom.js";
import { panel } from "./parts.js";

export function conflictsPanel({ stats }) {
  const row = ({ path, count, hint }) =>
    h("li", { "data-key": path }, h("span.place", count), h("div.what", h("code", h("bdi", path)), hint ? h("bdi.why", hint) : null));
  return stats?.conflicts.length > 0 && panel("conflicts", "Paths that conflict", null, h("ol.rows", stats.conflicts.map(row)));
}
