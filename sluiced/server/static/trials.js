// The picture of trials: waiting submissions across, in the queue's order, and trials down.
//
// A failure's trials stand together, largest first, so that the eye follows it being narrowed.

import { clock, progress } from "./clocks.js";
import { h } from "./dom.js";
import { showLogs } from "./logs.js";
import { button, empty, panel } from "./parts.js";
import { count, short } from "./words.js";

const MAX_COLUMNS = 48;
const ROOMY_COLUMNS = 14;
const STATES = { open: "running", green: "passed", red: "failed", stuck: "no result" };

export function trialsPanel(view) {
  const { branch } = view;
  const inTrials = new Set(branch.trials.flatMap((trial) => trial.runs.map((run) => run.id)));
  const others = branch.runs.filter((run) => !inTrials.has(run.id));
  if (!branch.trials.length && !others.length) {
    return panel("trials", "Trials", null, empty(branch.waiting ? "Nothing is being tested yet." : "Nothing to test."));
  }
  const columns = chooseColumns(branch);
  const suspects = new Set(branch.trials.flatMap((trial) => trial.suspects));
  const picture = { ...view, columns, suspects };
  const hidden = branch.waiting - columns.length;
  return panel(
    "trials",
    "Trials",
    legend(),
    h(
      "div.picture",
      { class: columns.length > ROOMY_COLUMNS && "dense" },
      columns.length ? heading(picture) : null,
      groups(branch, others).map((each) => group(picture, each)),
    ),
    hidden ? h("p.more", `${count(hidden, "more submission")} not drawn`) : null,
  );
}

/** Where not all fit, those under test come before those that only wait. */
function chooseColumns({ submissions, trials }) {
  const tested = new Set(trials.flatMap((trial) => trial.members));
  const byNeed = submissions.toSorted((a, b) => tested.has(b.id) - tested.has(a.id));
  return byNeed.slice(0, MAX_COLUMNS).sort((a, b) => a.position - b.position);
}

function groups(branch, otherRuns) {
  const cases = branch.trials.filter((trial) => trial.case === trial.id).map((red) => {
    const rest = branch.trials.filter((trial) => trial.case === red.id && trial !== red);
    rest.sort((a, b) => b.members.length - a.members.length);
    return { key: red.id, tone: "case", ...caseWords(branch, red), trials: [red, ...rest] };
  });
  const clear = branch.trials.filter((trial) => !trial.case);
  const screens = clear.filter((trial) => trial.purpose === "screen" || trial.state !== "open");
  const front = clear.filter((trial) => !screens.includes(trial));
  front.sort((a, b) => a.members.length - b.members.length);
  const decided = screens.filter((trial) => trial.state !== "open");
  return [
    { key: "front", title: `Heading for ${branch.name}`, trials: front },
    ...cases,
    { key: "screens", title: "Screening the backlog", trials: screens.filter((trial) => trial.state === "open") },
    { key: "decided", title: "Known so far", trials: decided },
    { key: "other", title: "Other runs", trials: otherRuns.map(asTrial) },
  ].filter((each) => each.trials.length);
}

function caseWords(branch, red) {
  const checks = red.checks.filter((check) => check.state === red.state).map((check) => check.name).join(", ");
  const what = `${checks} ${red.state === "stuck" ? "gave no result" : "failed"}`;
  if (branch.held?.kind === "red") return { title: "On a failing tip", note: `${what}, and the tip fails by itself too` };
  if (red.suspects.length > 1) {
    return { title: "Narrowing a failure", note: `${what} with ${red.members.length} together; ${red.suspects.length} still suspected` };
  }
  const suspect = branch.submissions.find((each) => each.id === red.suspects[0]);
  return { title: "Confirming a failure", note: [`${what}; the one suspect is `, h("bdi", suspect?.subject)] };
}

/** A run of the tip, or of a check that is not required, belongs to no trial. */
function asTrial(run) {
  return { id: run.id, base: run.base, live: true, state: "open", members: run.submissions, checks: [], runs: [run] };
}

function heading({ columns, suspects }) {
  const labels = columns.map((each) =>
    h(
      "span.cell",
      { "data-key": each.id, class: suspects.has(each.id) && "suspected", title: describe(each) },
      h("bdi.label", each.subject),
      h("span.place", each.position),
    ),
  );
  return h("div.heading", { "aria-hidden": "true" }, h("div.track", labels));
}

function group(picture, { key, tone, title, note, trials }) {
  return h(
    "div.group",
    { "data-key": key, class: tone },
    h("h4", title, note ? h("span.note", note) : null),
    h("ul", trials.map((trial) => row(picture, trial))),
  );
}

function row(picture, trial) {
  const state = trial.state === "open" && !trial.runs.length ? "waiting" : STATES[trial.state];
  const base = `on ${short(trial.base)}${trial.live ? "" : ", an earlier tip"}`;
  return h(
    "li.trial",
    { "data-key": trial.id, class: [trial.state, state === "waiting" && "idle"] },
    h("div.kind", { title: base }, h("strong", state), h("span.dim", size(picture, trial))),
    track(picture, trial),
    h(
      "div.work",
      results(picture, trial),
      trial.runs.map((run) => running(picture, run)),
      state === "waiting" && h("span.dim", "needs a slot"),
    ),
  );
}

/** Members that have finished have no column, so the words account for them. */
function size({ branch }, { members, purpose }) {
  const { length } = members;
  const left = branch.submissions.filter((each) => members.includes(each.id)).length;
  if (!length) return "the tip";
  if (left < length) return left ? `${left} left of ${length}` : `${length} landed`;
  if (purpose === "probe") return `probe of ${length}`;
  return length === 1 ? "1 alone" : `${length} together`;
}

function track({ columns, suspects }, trial) {
  const members = new Set(trial.members);
  const held = columns.map((each) => members.has(each.id));
  const [first, last] = [held.indexOf(true), held.lastIndexOf(true)];
  const cells = columns.map((each, at) => {
    const suspected = Boolean(trial.case) && suspects.has(each.id);
    const line = [at > first && at <= last && "from", at >= first && at < last && "to"];
    const classes = [held[at] && "member", suspected && "suspected", ...line];
    return h("span.cell", { class: classes, title: held[at] && describe(each) });
  });
  const names = columns.filter((_, at) => held[at]).map((each) => each.subject + (suspects.has(each.id) ? " (suspect)" : ""));
  return h("div.track", { role: "img", "aria-label": names.join(", ") || "no waiting submission" }, cells);
}

function running({ stats, readAt }, run) {
  const typical = stats?.checks.find((check) => check.name === run.check)?.typical_s;
  return h(
    "div.run",
    { "data-key": run.id },
    where(run.check, run.host),
    typical ? progress(run.elapsed_s, readAt, typical) : null,
    clock(run.elapsed_s, readAt),
  );
}

function results({ repo }, trial) {
  if (trial.state === "green") {
    const [only, ...more] = trial.checks;
    return h("div.run.dim", only && !more.length ? where(only.name, only.host) : count(trial.checks.length, "check"));
  }
  return trial.checks.filter((check) => check.state === "red").map(({ name, host, run }) => {
    const open = () => showLogs(repo, `A trial of ${count(trial.members.length, "submission")}`, [{ check: name, host, run }]);
    return h("div.run", { "data-key": run }, where(name, host), button("Log", open, `of ${name} on ${host}`));
  });
}

const where = (check, host) => h("span.where", { title: `${check} on ${host}` }, h("bdi", check), h("span.dim", " on "), h("bdi", host));

const describe = (each) => `${each.position}. ${each.subject} (${each.id}, ${each.submitter})`;

function legend() {
  const keys = { open: "running", green: "passed", red: "failed", suspect: "suspect" };
  return h("span.legend", { "aria-hidden": "true" }, Object.entries(keys).map(([key, word]) => h("span", { class: key }, word)));
}
