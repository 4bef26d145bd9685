// Telling a run something while it works: a message for its agents, or a signal for its waits.

import { given, runPath, send } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { jsonEditor } from "../lib/editors.js";
import { randomWord } from "../lib/format.js";
import { checkbox, toast } from "../lib/widgets.js";

export const isAgent = (step) => ["react", "code"].includes(step?.strategy);

export const messageBox = (label) =>
  h("textarea", { name: "text", rows: 2, required: true, maxlength: 4000, placeholder: label, "aria-label": label });

export const sendMessage = (run, message) => send("POST", `${runPath(run.thread_id)}/messages`, given(message));

export const messageAll = (run, step) =>
  ask({
    title: `Message the agents of ${step.id}`,
    about: "Each that has not ended reads it at its next turn, and keeps what it has found.",
    body: messageBox("Message"),
    action: "Send message",
    submit: ({ text }) => sendMessage(run, { step: step.id, text }).then(() => toast("The message is sent.")),
  });

export function sendSignal(run, { key, wait }, after) {
  const data = jsonEditor("What it carries, if anything", null);
  const id = randomWord() + randomWord(); // sent again after a lost answer, it counts once
  ask({
    title: `Send the signal “${wait.signal}”`,
    about: `${key} then goes on.`,
    body: [data.element, checkbox("To every row, also those that have yet to wait for it", { name: "all" })],
    action: "Send signal",
    async submit({ all }) {
      const signal = { name: wait.signal, key: all ? null : key, data: data.read(), id };
      await send("POST", `${runPath(run.thread_id)}/signals`, signal);
      after();
    },
  });
}
