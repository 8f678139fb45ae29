// Numbers and other people's text, as they are shown.

export const short = (oid) => oid.slice(0, 7);

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const repairedBy = ({ repairs = [] }) => (repairs.length ? `repaired by ${[...new Set(repairs.map((each) => each.name))].join(", ")}` : null);

export const percent = (share) => (share === null ? "–" : `${Math.round(share * 100)}%`);

export function duration(seconds) {
  if (seconds === null) return "–";
  const s = Math.max(0, Math.floor(seconds));
  const two = (n) => String(n).padStart(2, "0");
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${two(s % 60)}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${two(Math.floor(s / 60) % 60)}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`;
}

/** A time of day if it is today's, and otherwise with its date. */
export function moment(unixSeconds, { withSeconds = false } = {}) {
  const date = new Date(unixSeconds * 1000);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  const second = withSeconds ? "2-digit" : undefined;
  return date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second, hourCycle: "h23" });
}

const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** A check's output without its colours, and without the characters that would reorder what is shown. */
export const plain = (log) => log.replace(TERMINAL_CODES, "").replace(/\r\n?/g, "\n").replace(UNPRINTABLE, "");
