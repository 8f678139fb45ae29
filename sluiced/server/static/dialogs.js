// Modal dialogs. They stand outside what is redrawn, so an update never closes or changes one.

import { h } from "./dom.js";

const NOTICE_MS = 6000;
let noticeTimer;

export function show(kind, title, ...body) {
  const dialog = h("dialog", { class: kind, "aria-label": title }, h("h2", h("bdi", title)), body);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closer(label) {
  return h("button", { type: "button", onclick: (event) => event.target.closest("dialog").close() }, label);
}

/** Ask, then run `act`. If that is refused, the dialog stays open and says why. */
export function confirm({ title, body, verb, act }) {
  const refusal = h("div.refusal", { role: "alert" });
  const form = h("form", body, refusal, h("footer", closer("Cancel"), h("button.primary", verb)));
  const dialog = show("question", title, form);
  let busy = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    form.setAttribute("aria-busy", "true");
    try {
      await act(new FormData(form));
      dialog.close();
    } catch (error) {
      refusal.replaceChildren(...explain(error));
    } finally {
      busy = false;
      form.removeAttribute("aria-busy");
    }
  });
}

export function explain(error) {
  return [h("p", error.message), ...(error.hint ? [h("p.dim", error.hint)] : [])];
}

export function notify(words) {
  const notice = document.getElementById("notice");
  notice.textContent = words;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
}
