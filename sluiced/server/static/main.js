// Puts the page together, and draws it again whenever what is known changes.

import { token } from "./api.js";
import { bar, signInForm } from "./bar.js";
import { branchSection } from "./branch.js";
import { tick } from "./clocks.js";
import { update } from "./dom.js";
import { follow, known } from "./feed.js";
import { banner, empty } from "./parts.js";

const TICK_MS = 1000;

/** All that the panels of one branch need. */
function viewOf(repo, branch) {
  const mayOperate = known.role === "operator" || known.role === "owner";
  return {
    key: [repo.name, branch.name].map(encodeURIComponent).join("/"),
    repo,
    branch,
    stats: repo.stats.find((each) => each.name === branch.name),
    readAt: repo.readAt,
    caller: known.name ?? known.role,
    mayOperate,
    mayChange: (each) => mayOperate || (known.role === "submitter" && each.submitter === known.name),
    redraw,
  };
}

function redraw() {
  const views = known.repos.flatMap((repo) => (repo.branches ?? []).map((branch) => viewOf(repo, branch)));
  const chosen = views.find((view) => `#${view.key}` === location.hash);
  const shown = chosen ? [chosen] : views;
  update(document.getElementById("bar"), bar(known, views, chosen?.key, signOut));
  update(document.getElementById("board"), known.link === "locked" ? signInForm(signIn) : board(shown));
  const waiting = shown.reduce((sum, view) => sum + view.branch.waiting, 0);
  const held = shown.some((view) => view.branch.held);
  document.title = [held && "held", waiting && `${waiting} waiting`, "sluice"].filter(Boolean).join(" · ");
}

function board(views) {
  const troubled = known.repos.filter((repo) => repo.problem);
  const isRead = known.link === "live" && known.repos.every((repo) => repo.branches);
  return [
    known.link === "lost" && banner("bad", "Not live", `${known.error.message}; this is the queue as it was last seen`),
    troubled.map((repo) => banner("bad", `${repo.name} cannot be read`, repo.problem, repo.hint)),
    views.map(branchSection),
    !views.length && !troubled.length && empty(isRead ? "No branch has a queue yet." : "Reading the queue…"),
  ];
}

function signIn(value) {
  token.set(value);
  follow(redraw);
}

function signOut() {
  token.forget();
  location.reload();
}

addEventListener("hashchange", redraw);
document.addEventListener("visibilitychange", () => follow(redraw));
setInterval(() => known.link === "live" && tick(), TICK_MS);
redraw();
follow(redraw);
