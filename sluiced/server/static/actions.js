// What an operator can do. The daemon decides who may; the page only leaves out buttons that would be refused.

import * as api from "./api.js";
import { closer, confirm, explain, notify, show } from "./dialogs.js";
import { h } from "./dom.js";
import { byline, subject } from "./parts.js";

export function pause({ repo, branch }) {
  confirm({
    title: `Pause ${branch.name}?`,
    body: [
      h("p", "Nothing lands until it is resumed. Submissions keep their places."),
      reasonField(),
      h("label", "Until", h("input", { name: "until", type: "datetime-local" })),
    ],
    verb: "Pause",
    async act(form) {
      const until = form.get("until") ? new Date(form.get("until")) / 1000 : 0;
      await api.command(repo.name, branch.name, { type: "pause", reason: form.get("reason"), until });
      notify(`Paused ${branch.name}`);
    },
  });
}

export function resume({ repo, branch }) {
  return atOnce(async () => {
    await api.command(repo.name, branch.name, { type: "resume" });
    notify(`Resumed ${branch.name}`);
  });
}

export function withdraw({ repo, branch }, each) {
  confirm({
    title: "Withdraw this submission?",
    body: [quoted(each), h("p", "It leaves the queue, and so does anything that must land after it.")],
    verb: "Withdraw",
    async act() {
      await api.command(repo.name, branch.name, { type: "withdraw", id: each.id, only_if_waiting: true });
      notify(`Asked to withdraw ${each.id}`);
    },
  });
}

export function retry({ repo }, each) {
  return atOnce(async () => {
    const again = await api.retry(repo.name, each.id);
    notify(`${each.id} is ${again.already_waiting ? "already" : "now"} waiting as ${again.id}`);
  });
}

export function undo({ repo, branch, caller }, each) {
  const id = newId(); // Made once, so that trying again after a lost answer undoes nothing twice.
  const box = h("input", { type: "checkbox" });
  const choice = h("label.choice", { hidden: true }, box, "Also take back what landed on top of it");
  confirm({
    title: "Undo this submission?",
    body: [quoted(each), h("p", `Its reverse is tested, and lands on ${branch.name} if it passes.`), reasonField(), choice],
    verb: "Undo",
    async act(form) {
      const [cascade, reason] = [box.checked, form.get("reason")];
      try {
        await api.command(repo.name, branch.name, { type: "undo", id, submitter: caller, ids: [each.id], cascade, reason });
      } catch (error) {
        // The choice appears only with the refusal that names them, so nobody takes back work unseen.
        if (error.code === "has_dependents" && error.hint?.includes("--cascade")) {
          error.hint = null;
          choice.hidden = false;
          box.focus();
        }
        throw error;
      }
      notify(`Queued the undoing of ${each.id}${cascade ? ", and of what landed on top of it" : ""}`);
    },
  });
}

const newId = () => Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => (byte % 32).toString(32)).join("");

const reasonField = () => h("label", "Reason", h("input", { name: "reason", autocomplete: "off", placeholder: "optional" }));

const quoted = (each) => h("blockquote", subject(each), byline(each));

async function atOnce(act) {
  try {
    await act();
  } catch (error) {
    show("question", "That did not work", h("div.refusal", explain(error)), h("footer", closer("Close")));
  }
}
