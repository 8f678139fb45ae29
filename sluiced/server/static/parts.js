// The small pieces that every panel is made of.

import { h } from "./dom.js";
import { repairedBy } from "./words.js";

const TONES = {
  testing: "busy", landing: "good", landed: "good", running: "good",
  failed: "bad", refused: "bad", conflict: "warn", silent: "warn", undone: "warn",
  passed: "good", flaked: "warn", held: "bad", paused: "warn", direct_push: "warn", host_silent: "warn",
};

export const tone = (state) => TONES[state];

export const badge = (state, words = state) => h("span.badge", { class: TONES[state] }, words);

export const empty = (...words) => h("p.empty", words);

/** `about` tells apart, for a screen reader, the buttons that share a label. */
export function button(label, onclick, about) {
  return h("button", { type: "button", "data-key": label, "aria-label": about && `${label} ${about}`, onclick }, label);
}

export function panel(name, title, aside, ...body) {
  const head = h("header", h("h3", title), h("div.aside", aside));
  return h("section.panel", { class: name, "data-key": name }, head, body);
}

export function banner(tone, title, reason, wayOut, ...more) {
  return h(
    "div.banner",
    { class: tone, "data-key": title, role: "status" },
    h("p", h("strong", title), " ", h("bdi", reason)),
    more,
    wayOut ? h("p.way-out", "Way out: ", h("code", wayOut)) : null,
  );
}

export const subject = (each) => h("bdi.subject", { title: each.subject }, each.subject || "(no subject)");

/** Whoever can write the records chooses the address, so only one of the web becomes a link. */
function pullRequest({ number, url }) {
  return /^https?:\/\//.test(url) ? h("a.pull", { href: url, rel: "noreferrer" }, `#${number}`) : h("span.pull", `#${number}`);
}

export function repaired(each) {
  const title = each.repairs.map(({ name, on, paths }) => `${name}, on ${on}: ${paths.join(", ")}`).join("\n");
  return each.repairs.length > 0 && h("bdi.why", { title }, repairedBy(each));
}

export const byline = (each) =>
  h(
    "span.byline",
    each.pull_request && pullRequest(each.pull_request),
    h("code", each.id),
    each.source_branch ? h("code", h("bdi", each.source_branch)) : null,
    h("bdi", each.submitter),
  );
