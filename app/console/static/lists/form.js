// The fields of one entry. The document stays in view below them.

import { form, submitButton } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { button, toast } from "../lib/widgets.js";
import { fieldEditor, rowEditor } from "../review/correction.js";

export function entryForm(field, value, title, { save, close }) {
  const editor = field.fields
    ? rowEditor(field.fields, value ?? {})
    : fieldEditor({ name: "Value", choices: field.choices }, value ?? null);
  let isTyped = false;

  function submit() {
    if (editor.read() == null) throw new Error("An entry needs a value. To take it out, choose Remove.");
    return save(editor.read());
  }

  const buttons = [h("small", title), button("Discard", close), submitButton("Save entry")];
  const content = form(h("div.entry-fields", editor.element), buttons, submit);
  content.oninput = () => void (isTyped = true);
  content.onkeydown = (event) => {
    const { key, target, shiftKey, isComposing } = event;
    if (key === "Escape" && isTyped) toast("Your change is still here. Choose Discard to drop it.");
    else if (key === "Escape") close();
    else if (key === "Enter" && !shiftKey && !isComposing && !target.matches("button")) content.requestSubmit();
    else return;
    event.preventDefault();
  };
  return content;
}
