// Keeping what the page knows up to date.
//
// A browser allows six connections to a host, across all its tabs. So a tab follows repositories on two at most:
// a long poll each if that covers them, and otherwise by asking each in turn. A hidden tab uses none.

import * as api from "./api.js";

const CONNECTIONS = 2;
const LONG_POLL_S = 25;
const BREATH_MS = 300;
const SWEEP_MS = 1000;
const RETRY_MS = 2000;
const RELIST_MS = 30_000;

/** `link` is "connecting", "live", "lost" or "locked". A repository's `branches` is null until it has been read. */
export const known = { link: "connecting", error: null, role: null, name: null, repos: [] };

let following = new AbortController();

/** Start afresh, ending whatever was followed before. */
export async function follow(changed) {
  following.abort();
  const { signal } = (following = new AbortController());
  while (!signal.aborted && !document.hidden) {
    const spell = new AbortController();
    try {
      await followAWhile(AbortSignal.any([signal, spell.signal]), changed);
    } catch (error) {
      spell.abort();
      if (signal.aborted) return;
      Object.assign(known, { error }, error.status === 401 ? { link: "locked", repos: [] } : { link: "lost" });
      changed();
      if (known.link === "locked") return;
      await sleep(RETRY_MS);
    }
  }
}

/** It returns now and then, since the daemon's repositories and the token's role can change. */
async function followAWhile(signal, changed) {
  const { repos, role, name } = await api.repos(signal);
  const before = new Map(known.repos.map((repo) => [repo.name, repo]));
  const listed = repos.map((repo) => ({ branches: null, hosts: [], stats: [], ...before.get(repo.name), ...repo, edition: 0 }));
  Object.assign(known, { link: "live", error: null, role, name, repos: listed });
  changed();
  const until = performance.now() + RELIST_MS;
  const shares = Array.from({ length: CONNECTIONS }, (_, n) => listed.filter((_, at) => at % CONNECTIONS === n));
  await Promise.all(shares.map((share) => followShare(share, until, signal, changed)));
}

async function followShare(share, until, signal, changed) {
  const waits = share.length === 1;
  while (performance.now() < until) {
    for (const repo of share) {
      const leftS = Math.max(0, Math.ceil((until - performance.now()) / 1000));
      if (await refresh(repo, waits ? Math.min(leftS, LONG_POLL_S) : 0, signal)) changed();
    }
    await sleep(waits && !share[0].problem ? BREATH_MS : SWEEP_MS);
    signal.throwIfAborted();
  }
}

/** The edition is taken before the answers, so a change between them is seen next time. */
async function refresh(repo, timeoutS, signal) {
  try {
    const edition = await api.changes(repo.name, repo.edition, timeoutS, signal);
    if (edition === repo.edition) return false;
    const { branches } = await api.ask(repo.name, "status", signal);
    const readAt = performance.now();
    const { branches: stats } = await api.ask(repo.name, "stats", signal);
    const { hosts } = await api.ask(repo.name, "hosts", signal);
    Object.assign(repo, { edition, branches, stats, hosts, readAt, problem: null, hint: null });
  } catch (error) {
    // One with no code is not the daemon's: nothing answered, or only a proxy did.
    if (!error.code || error.status === 401 || error.status === 503) throw error;
    Object.assign(repo, { edition: 0, problem: error.message, hint: error.hint });
  }
  return true;
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
