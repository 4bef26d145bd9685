// The fields of one entry. The document stays in view below them.

import { panelForm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { fieldEditor, rowEditor } from "../review/correction.js";

export function entryForm(field, value, title, { save, close }) {
  const editor = field.fields
    ? rowEditor(field.fields, value ?? {})
    : fieldEditor({ name: "Value", choices: field.choices }, value ?? null);

  function submit() {
    if (editor.read() == null) throw new Error("An entry needs a value. To take it out, choose Remove.");
    return save(editor.read());
  }

  const body = h("div.entry-fields", editor.element);
  return panelForm({ body, hint: title, action: "Save entry", submit, close, sendsOn: (event) => !event.shiftKey });
}
