// The output of runs. It is fetched when asked for; if its host no longer keeps it, the records' tail is shown.

import * as api from "./api.js";
import { closer, show } from "./dialogs.js";
import { h } from "./dom.js";
import { plain } from "./words.js";

const MAX_LOG_CHARS = 500_000;
const LOOK_MS = 1500;
const ASK_AGAIN_MS = 20_000;

/** Each failure has `check`, `host`, `run` and perhaps `log_tail`. */
export function showLogs(repo, title, failures, reproduce, tests = []) {
  const hint = reproduce ? h("span.dim", "To reproduce it: ", h("code", reproduce)) : null;
  const test = ({ name, message }) => h("li", h("code", name), " ", h("bdi.dim", message));
  show("logs", title, tests.length > 0 && h("ul.tests", tests.map(test)), failures.map((failure) => log(repo, failure)), h("footer", hint, closer("Close")));
}

function log(repo, { check, host, run, url, log_tail: tail = "" }) {
  const note = h("span.dim", "fetching the whole log…");
  const output = h("pre", { tabindex: 0, role: "region", "aria-label": `Output of ${check}` }, plain(tail));
  api.log(repo.name, host, run).then(
    (text) => {
      note.textContent = text.length > MAX_LOG_CHARS ? "only its end; sluicectl logs has all that is kept" : "";
      output.textContent = plain(text.slice(-MAX_LOG_CHARS)) || "(no output)";
      output.scrollTop = output.scrollHeight;
    },
    (error) => {
      note.textContent = tail ? `only its last lines: ${error.message}` : error.message;
    },
  );
  const place = /^https?:\/\//.test(url) ? h("a", { href: url, rel: "noreferrer" }, "the CI") : h("bdi", host);
  return h("section", h("p", h("strong", check), " failed on ", place, " ", note), output);
}

/** One run of a submission. While it is going, and the dialog is open, its host is asked to publish the log. */
export async function showRun(repo, { id, branch }, { check, host, run, verdict }) {
  const note = h("span.dim", "waiting for its output…");
  const output = h("pre", { tabindex: 0, role: "region", "aria-label": `Output of ${check}` });
  const dialog = show("logs", `${check} on ${host}`, h("section", h("p", note), output), h("footer", closer("Close")));
  let isGoing = verdict === "running";
  let askedAt = -Infinity;
  do {
    try {
      if (isGoing) isGoing = (await api.ask(repo.name, "submission", undefined, { id })).runs.some((each) => each.id === run);
      if (isGoing && !document.hidden && performance.now() - askedAt > ASK_AGAIN_MS) {
        askedAt = performance.now();
        await api.command(repo.name, branch, { type: "watch", runs: [run] });
      }
      const text = await api.log(repo.name, host, run);
      const isAtEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 4;
      output.textContent = plain(text);
      if (isAtEnd) output.scrollTop = output.scrollHeight;
      note.textContent = isGoing ? "running" : "it has ended";
    } catch (error) {
      if (!isGoing || error.code !== "unknown_log") note.textContent = error.message;
    }
    if (isGoing) await new Promise((resolve) => setTimeout(resolve, LOOK_MS));
  } while (isGoing && dialog.open);
}
