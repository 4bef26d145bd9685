// What the workspace remembers from earlier runs.

import { send } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { clip, words } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { button, empty, heading, meta, time } from "../lib/widgets.js";

function entry(memory, view) {
  const forget = () =>
    ask({
      title: "Forget this?",
      about: clip(memory.text, 300),
      action: "Forget",
      kind: "danger",
      submit: () => send("DELETE", `v1/memories/${encodeURIComponent(memory.id)}`).then(view.refresh),
    });
  const source = h("a", { href: runLink(memory.thread_id) }, clip(memory.goal, 80));
  return h(
    "li.spread",
    { key: memory.id },
    h(
      "div",
      memory.question && h("p.prose.muted", "Asked: ", h("q", memory.question)),
      h("p.prose", memory.text),
      meta(words(memory.kind), source, time(memory.created_at)),
    ),
    may("operator") && button("Forget", forget),
  );
}

export function memoryPage(view) {
  const pages = pager(view, 50);
  return {
    title: "Memory",
    seconds: () => 10,
    load: () => pages.load("v1/memories"),
    draw: (page) => [
      heading("Memory", "What earlier runs taught. The planner recalls it for similar goals."),
      page.data.length
        ? h(
            "ul.card.list",
            page.data.map((memory) => entry(memory, view)),
          )
        : empty("file", "Nothing remembered yet", "Your answers, hints and corrections will be kept here."),
      pages.draw(page),
    ],
  };
}
