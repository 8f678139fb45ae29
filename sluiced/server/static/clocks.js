// Times that go on counting between updates. They count from the daemon's figure, so the browser's clock may be wrong.

import { h } from "./dom.js";
import { duration } from "./words.js";

/** `readAt` is the `performance.now()` at which `seconds` was true. */
export function clock(seconds, readAt) {
  const since = readAt - seconds * 1000;
  return h("span.clock", { "data-since": since }, duration(elapsed(since)));
}

/** How far a run is through the usual time of its check. */
export function progress(seconds, readAt, typical) {
  const since = readAt - seconds * 1000;
  const title = `usually takes ${duration(typical)}`;
  return h("progress", { "data-since": since, max: typical, value: elapsed(since), title });
}

export function tick() {
  for (const each of document.querySelectorAll("[data-since]")) {
    const seconds = elapsed(Number(each.dataset.since));
    if (each instanceof HTMLProgressElement) each.value = seconds;
    else each.firstChild.data = duration(seconds);
  }
}

const elapsed = (since) => (performance.now() - since) / 1000;
