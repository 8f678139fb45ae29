// The bar: a link to each branch, whether what is shown is live, and the token.

import { token } from "./api.js";
import { h } from "./dom.js";
import { button } from "./parts.js";

const LINKS = { connecting: ["", "connecting"], live: ["good", "live"], lost: ["bad", "reconnecting"], locked: ["", "locked"] };

export function bar(known, views, chosen, signOut) {
  const [tone, words] = LINKS[known.link];
  return [
    h("h1", h("img", { src: "static/icon.svg", alt: "" }), "sluice"),
    views.length > 1 && h("nav", { "aria-label": "Branches" }, link("", !chosen, "All"), views.map((view) => branchLink(view, chosen))),
    h("span.link", { class: tone, role: "status" }, words),
    token.get() && known.link !== "locked" && [h("bdi.dim", known.name ?? known.role), button("Sign out", signOut)],
  ];
}

function branchLink({ key, repo, branch }, chosen) {
  const tone = branch.held?.kind === "paused" ? "warn" : "bad";
  return link(
    key,
    key === chosen,
    h("bdi", `${repo.name} / ${branch.name}`),
    branch.waiting > 0 && h("span.badge.busy", { title: "waiting" }, branch.waiting),
    branch.held && h("span.badge", { class: tone }, tone === "warn" ? "paused" : "held"),
  );
}

const link = (key, isCurrent, ...words) => h("a", { href: `#${key}`, "data-key": key, "aria-current": isCurrent && "page" }, words);

export function signInForm(signIn) {
  const submit = (event) => {
    event.preventDefault();
    const { form } = event.target;
    if (form.reportValidity()) signIn(form.elements.token.value.trim());
  };
  const field = { name: "token", type: "password", required: "", autofocus: "", pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" };
  return h(
    "form.sign-in.panel",
    h("h2", "This queue needs a token"),
    h("p.dim", "Any token from the daemon's config will do to look. It is kept until this tab is closed."),
    h("label", "Token", h("input", field)),
    token.get() && h("p.refusal", { role: "alert" }, "The daemon does not know that token."),
    h("button.primary", { onclick: submit }, "Sign in"),
  );
}
