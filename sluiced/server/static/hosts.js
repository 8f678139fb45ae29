// The hosts that serve a repository, and how full each is.

import { h } from "./dom.js";
import { badge, empty, panel } from "./parts.js";

const MAX_SLOTS_DRAWN = 16;

export function hostsPanel({ repo: { hosts } }) {
  const running = hosts.filter((host) => host.state === "running");
  const rows = h("ul.rows", [...running, ...hosts.filter((host) => host.state !== "running")].map(row));
  return panel("hosts", "Hosts", `${running.length} running`, hosts.length ? rows : empty("No host is known."));
}

function row(host) {
  const watchesCi = host.forge && !host.forge_problem && "checks on the CI";
  const abilities = [host.containers && "containers", host.host_checks && "host checks", watchesCi, ...host.labels];
  const busy = host.runs.filter((run) => !run.ci_branch).length;
  const slots = Array.from({ length: Math.min(host.slots, MAX_SLOTS_DRAWN) }, (_, at) =>
    h("i", { class: at < busy && "taken" }),
  );
  return h(
    "li",
    { "data-key": host.name },
    h(
      "div.what",
      h("div.line", h("bdi.subject", host.name), h("bdi.byline", abilities.filter(Boolean).join(", "))),
      host.trouble && h("bdi.trouble", host.trouble),
      host.forge_problem && h("bdi.trouble", `cannot ask the forge: ${host.forge_problem}`),
    ),
    host.state === "running"
      ? [h("span.slots", { "aria-hidden": "true" }, slots), h("span.dim", `${busy} of ${host.slots} busy`)]
      : badge(host.state),
  );
}
