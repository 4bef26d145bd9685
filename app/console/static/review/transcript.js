// An agent's turns as they happen, and a box for a message to it.

import { actionName, argumentsView } from "../approvals/request.js";
import { get, runPath } from "../lib/api.js";
import { form, submitButton } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { isRecord } from "../lib/json.js";
import { may } from "../lib/session.js";
import { button, folded, json, time } from "../lib/widgets.js";
import { isUnfinished } from "../run/status.js";
import { messageBox, sendMessage } from "../run/messages.js";

const SHOWN_AT_ONCE = 100;

const prose = (text) => text && h("p.prose", text);
const shown = (value) =>
  typeof value === "string" ? prose(value) : isRecord(value) ? argumentsView(value) : json(value);

/** For each kind, a title and a body. */
const ENTRIES = {
  turn: ({ purpose, reasoning, text, calls }) => [
    purpose === "turn" ? "The agent" : `The model, for the ${words(purpose).toLowerCase()}`,
    reasoning && folded("Its reasoning", prose(reasoning)),
    prose(text),
    calls.map(({ tool, args }) => [h("p.muted", `Calls ${tool}`), shown(args)]),
  ],
  result: ({ tool, result, error }) => [
    `The ${actionName(tool)}`,
    error ? h("p.warning", error) : folded("What came back", shown(result)),
  ],
  message: ({ by, text }) => [`A message from ${by}`, prose(text)],
  answer: ({ by, question, text }) => [`An answer from ${by}`, h("p.muted", h("q", question)), prose(text)],
};

function entryView(entry) {
  const [title, ...body] = ENTRIES[entry.kind]?.(entry) ?? [words(entry.kind)];
  const when = [entry.attempt > 1 && `attempt ${entry.attempt}, `, entry.reused ? "reused" : time(entry.created_at)];
  return h(
    "li.stack.tight",
    { key: entry.id, "data-said": entry.kind },
    h("p.spread", h("strong", title), h("small", when)),
    body,
  );
}

const unreadView = ({ by, text }) =>
  h("li.stack.tight", { "data-said": "message" }, h("strong", `A message from ${by}, not read yet`), prose(text));

export function transcriptPart(view, run, { step, key }) {
  let [entries, most, lastStatus] = [[], SHOWN_AT_ONCE, null];
  const box = form(messageBox("Message to this agent"), submitButton("Send message"), async ({ text }) => {
    await sendMessage(run, { step, key, text });
    box.reset();
    view.refresh();
  });
  box.classList.add("composer");

  async function load() {
    const after = entries.at(-1)?.id;
    const page = await get(`${runPath(run.thread_id)}/transcript`, { step, key, after, limit: 1000 });
    const isStartedOver = lastStatus && !isUnfinished(lastStatus) && isUnfinished(page.status);
    [entries, lastStatus] = [isStartedOver ? [] : [...entries, ...page.data], page.status];
    return page.next || isStartedOver ? load() : page;
  }

  function more() {
    most += 4 * SHOWN_AT_ONCE;
    view.redraw();
  }

  const draw = ({ status, unread }) => [
    h(
      "div.pane.transcript",
      { tabindex: 0, role: "log", "aria-label": "Transcript" },
      h(
        "div.stack",
        entries.length > most &&
          button(`Show earlier entries (${count(entries.length - most)})`, more, { key: "more" }),
        h("ol.rows", entries.slice(-most).map(entryView), unread.map(unreadView)),
        !entries.length && h("p.muted", "It has taken no turn so far."),
      ),
    ),
    may("operator") && (isUnfinished(status) || box.elements.text.value) && box,
  ];

  return { load, draw, seconds: ({ status }) => (isUnfinished(status) ? 1 : 5) };
}
