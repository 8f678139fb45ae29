// What happened on a branch. It is asked for when it is opened, since it reads the archive.

import * as api from "./api.js";
import { closer, explain, show } from "./dialogs.js";
import { h } from "./dom.js";
import { badge, empty } from "./parts.js";
import { showTimeline } from "./timeline.js";
import { moment, repairedBy, short } from "./words.js";

const MOST_SHOWN = 500;
const HOURS = { "12 hours": 12, "24 hours": 24, "7 days": 168, "all that is kept": 0 };
const STATES = ["landed", "failed", "conflict", "refused", "withdrawn", "undone", "held", "paused", "direct_push"];

export function showHistory(view) {
  const since = h("select", Object.entries(HOURS).map(([words, hours]) => h("option", { value: hours }, words)));
  const state = h("select", h("option", { value: "" }, "any"), STATES.map((each) => h("option", { value: each }, spelt(each))));
  const name = h("input", { autocomplete: "off", placeholder: "anybody" });
  const wanted = h("input", { autocomplete: "off", placeholder: "id, commit or branch" });
  const list = h("div.scroll", { tabindex: 0, role: "region", "aria-label": "Events" });
  let asked = 0;

  async function load() {
    const mine = ++asked;
    const question = {
      branch: view.branch.name,
      since: Number(since.value) ? Date.now() / 1000 - since.value * 3600 : null,
      state: state.value,
      name: name.value.trim(),
      last: MOST_SHOWN,
    };
    const shown = await api.ask(view.repo.name, "history", undefined, question).then((found) => events(view, found), explain);
    if (mine === asked) list.replaceChildren(...shown);
  }

  for (const field of [since, state, name]) field.addEventListener("change", load);
  wanted.addEventListener("keydown", (event) => event.key === "Enter" && wanted.value && showTimeline(view, wanted.value));
  const fields = [h("label", "Last", since), h("label", "Event", state), h("label", "By", name), h("label", "Find", wanted)];
  show("wide", `History of ${view.branch.name}`, h("div.filters", fields), list, h("footer", closer("Close")));
  load();
}

function events(view, { events: found, more }) {
  if (!found.length) return [empty("Nothing of that kind is on record.")];
  const rows = h("ol.rows", found.toReversed().map((event) => row(view, event)));
  return more ? [rows, h("p.more", "There are earlier events: sluicectl history lists them.")] : [rows];
}

function row(view, event) {
  const what = event.subject ?? event.host ?? event.kind ?? view.branch.name;
  const title = event.id
    ? h("button.subject", { type: "button", title: what, onclick: () => showTimeline(view, event.id) }, h("bdi", what || "(no subject)"))
    : h("bdi.subject", { title: what }, what);
  const names = [event.id ?? (event.commit && short(event.commit)), event.source_branch].filter(Boolean);
  const why = event.event === "landed" && event.commit ? `as ${short(event.commit)}` : event.reason;
  const words = [why, event.event === "landed" && repairedBy(event), event.drops_tests && `drops tests: ${event.drops_tests}`, event.until && `until ${moment(event.until)}`].filter(Boolean).join(", ");
  return h(
    "li",
    h("span.at", moment(event.at, { withSeconds: true })),
    badge(event.event, spelt(event.event)),
    h(
      "div.what",
      h("div.line", title, h("span.byline", names.map((each) => h("code", h("bdi", each))), h("bdi", event.by ?? event.submitter))),
      words ? h("bdi.why", words) : null,
    ),
  );
}

const spelt = (name) => name.replace("_", " ");
