// The daemon's routes. Addresses are relative, so the page works under a proxy's prefix.
//
// The token is kept for this tab alone and sent as a header. There is no cookie for another site to borrow.

const TOKEN = "sluice-token";
const PATIENCE_MS = 60_000;

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/** `status` is 0 if no answer came. */
export class ApiError extends Error {
  constructor(status, { code, message, hint }) {
    super(message);
    Object.assign(this, { status, code, hint });
  }
}

export const repos = (signal) => json("api/repos", { signal });

export const ask = (repo, about, signal, details) => json(at(repo, "ask"), { body: { about, ...details }, signal });

export async function changes(repo, edition, timeoutS, signal) {
  return (await json(`${at(repo, "changes")}?edition=${edition}&timeout=${timeoutS}`, { signal })).edition;
}

export const command = (repo, branch, sent) => json(at(repo, "commands"), { body: { branch, command: sent } });

export const retry = (repo, id) => json(at(repo, "retry"), { body: { id } });

export const log = async (repo, host, run) => (await call(at(repo, "logs", host, run))).text();

const at = (...parts) => `api/repos/${parts.map(encodeURIComponent).join("/")}`;

const json = async (path, options) => (await call(path, options)).json();

async function call(path, { body, signal } = {}) {
  const headers = {};
  if (body) headers["Content-Type"] = "application/json";
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]),
  }).catch(() => {
    throw new ApiError(0, { message: "the daemon does not answer", hint: "check that sluiced is running" });
  });
  if (response.ok) return response;
  const sent = await response.json().catch(() => null);
  throw new ApiError(response.status, sent?.error ?? { message: `the server answered ${response.status}` });
}
