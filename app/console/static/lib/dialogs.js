// Forms and dialogs. They stand outside what is redrawn, and a refusal leaves what was typed in place.

import { h, patch } from "./dom.js";
import { button, notice, toast, whileBusy } from "./widgets.js";

/** `submit` gets the values by name. What it throws is shown above the buttons. */
export function form(body, buttons, submit) {
  const refusal = h("div.refusal");
  function onsubmit(event) {
    event.preventDefault();
    patch(refusal);
    // A browser takes spaces alone for an answer, and the server does not.
    for (const each of element.querySelectorAll(":is(input, textarea):required"))
      if (!each.value.trim()) each.value = "";
    if (!element.reportValidity()) return;
    const values = Object.fromEntries(new FormData(element));
    whileBusy(
      element,
      () => submit(values),
      (error) => {
        patch(refusal, notice("bad", error.message));
        refusal.scrollIntoView({ block: "center" });
      },
    );
  }
  const element = h("form.stack", { onsubmit }, body, refusal, h("div.buttons", buttons));
  element.addEventListener("input", () => element.classList.add("typed"));
  return element;
}

/** A form beside the grid. Enter sends it if `sendsOn(event)`. After any typing, Escape keeps it open. */
export function panelForm({ body, hint, action, submit, close, sendsOn }) {
  const content = form(body, [h("small", hint), button("Discard", close), submitButton(action)], submit);
  content.onkeydown = (event) => {
    const isEnter = event.key === "Enter" && !event.isComposing && !event.target.matches("button");
    if (event.key === "Escape" && content.matches(".typed"))
      toast("Your change is still here. Choose Discard to drop it.");
    else if (event.key === "Escape") close();
    else if (isEnter && sendsOn(event)) content.requestSubmit();
    else return;
    event.preventDefault();
  };
  return content;
}

/** In a dialog or a correction, which another address would close. */
export const hasUnsavedTyping = () => Boolean(document.querySelector(":is(dialog[open], .editing) form.typed"));

/** The second half of a double click is ignored: by then the button may stand for the next stage. */
export function submitButton(label, kind = "primary") {
  const onclick = (event) => void (event.detail > 1 && event.preventDefault());
  return h("button.button", { "data-kind": kind, onclick }, label);
}

export function openDialog(selector, name, ...body) {
  const dialog = h(selector, { "aria-label": name, onclose: () => dialog.remove() }, body);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Enter in a field presses a form's first button, and does nothing if that is disabled. */
const againstEnter = () => h("button", { disabled: true, hidden: true });

/** Only its button sends it. It then closes, unless `submit` gives false. After any typing, Escape keeps it open. */
export function ask({ title, about, body, action, kind, submit }) {
  const buttons = [againstEnter(), button("Close", () => dialog.close()), submitButton(action, kind)];
  const content = form([h("h2", title), about && h("p.muted", about), body], buttons, async (values) => {
    if ((await submit(values)) !== false) dialog.close();
  });
  const dialog = openDialog("dialog.modal", title, content);
  function keep(event) {
    event.preventDefault();
    toast("Your changes are still here. Choose Close to discard them.");
  }
  dialog.oninput = () => {
    dialog.oncancel = keep;
    // A browser lets `cancel` be prevented only once in a row, so the key itself is caught too.
    dialog.onkeydown = (event) => void (event.key === "Escape" && keep(event));
  };
  return content;
}

export function tell(title, ...body) {
  const close = button("Close", () => dialog.close(), { kind: "primary" });
  const dialog = openDialog("dialog.modal", title, h("div.stack", h("h2", title), body, h("div.buttons", close)));
}

export function codeBox(name, text = "", props = {}) {
  const rows = Math.min(Math.max(text.split("\n").length + 1, 4), 18);
  return h("textarea.code", { name, rows, spellcheck: "false", autocapitalize: "off", ...props }, text);
}
