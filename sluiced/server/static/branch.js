// One branch: its figures, whatever needs attention, and its panels.

import { pause, resume } from "./actions.js";
import { chartPanel } from "./chart.js";
import { clock } from "./clocks.js";
import { conflictsPanel } from "./conflicts.js";
import { h } from "./dom.js";
import { showHistory } from "./history.js";
import { hostsPanel } from "./hosts.js";
import { outcomesPanel } from "./outcomes.js";
import { banner, button } from "./parts.js";
import { queuePanel } from "./queue.js";
import { repairsPanel } from "./repairs.js";
import { trialsPanel } from "./trials.js";
import { count, duration, moment, percent, plain, short } from "./words.js";

const LOG_LINES = 8;

export function branchSection(view) {
  return h(
    "section.branch",
    { "data-key": view.key, "aria-label": `${view.repo.name} ${view.branch.name}` },
    h("header", title(view), figures(view), h("div.do", historyButton(view), view.mayOperate && pauseButton(view))),
    attention(view.branch),
    trialsPanel(view),
    h("div.columns", h("div.stack", queuePanel(view), repairsPanel(view), conflictsPanel(view)), h("div.stack", chartPanel(view), outcomesPanel(view), hostsPanel(view))),
  );
}

function title({ repo, branch }) {
  const tip = branch.tip ? ["at ", h("code", short(branch.tip))] : "no such branch";
  return h("div.title", h("h2", h("bdi.dim", repo.name), h("span.dim", " / "), h("bdi", branch.name)), h("p.dim", tip));
}

function figures({ branch, stats, readAt }) {
  const figure = (name, value) => h("div", h("dt", name), h("dd", value));
  return h(
    "dl.figures",
    figure("waiting", branch.waiting),
    figure("oldest", branch.waiting ? clock(branch.oldest_wait_s, readAt) : "–"),
    figure("slots in use", `${branch.runs.filter((run) => !run.ci_branch).length} / ${branch.slots}`),
    figure("landed", branch.landed.toLocaleString("en")),
    figure("median to land", duration(stats?.time_to_land.median_s ?? null)),
    figure("failure rate", percent(stats?.failure_rate ?? null)),
  );
}

const historyButton = (view) => button("History", () => showHistory(view), `of ${view.branch.name}`);

/** One element for both, so that it keeps the focus when it changes. */
function pauseButton(view) {
  const [label, act] = view.branch.held?.kind === "paused" ? ["Resume", resume] : ["Pause", pause];
  return h("button", { type: "button", "aria-label": `${label} ${view.branch.name}`, onclick: () => act(view) }, label);
}

function attention({ problem, forge_problem: forgeProblem, held, peers, landing }) {
  const heldTitle = held?.kind === "paused" ? "Paused" : `Held (${held?.kind.replace("_", " ")})`;
  return [
    problem && banner("bad", "Its records cannot be read", problem),
    held && banner(held.kind === "paused" ? "warn" : "bad", heldTitle, held.reason === held.kind ? "" : held.reason, held.hint, causes(held)),
    !peers && !problem && banner("warn", "No peer is known", "so nothing is tested", "sluiced --repo URL"),
    forgeProblem && banner("bad", "The forge cannot be asked", forgeProblem, "sluicectl doctor"),
    landing && held && banner("good", "Landing", `${count(landing.submissions.length, "submission")} as ${short(landing.commit)}`),
  ];
}

function causes({ by, until, allow = [], log_tail: tail, commits = [], culprit }) {
  const allowed = allow.length > 0 && `allowing ${allow.join(" ")}`;
  const terms = [by && `by ${by}`, until && `until ${moment(until)}`, allowed].filter(Boolean).join(", ");
  const how = (each) => (each.id ? "Landed with no plain run: " : "Pushed past the queue: ");
  const commit = (each) =>
    h("p", each.commit === culprit ? "Broke it: " : how(each), h("code", short(each.commit)), " ", h("bdi", each.subject), " ", h("bdi.dim", each.by));
  const lines = tail && plain(tail).split("\n").slice(-LOG_LINES).join("\n");
  return [terms ? h("bdi.dim", terms) : null, commits.map(commit), lines ? h("pre", lines) : null];
}
