// What a run did to the outside world, and who allowed it.

import { runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pager } from "../lib/pager.js";
import { badge, empty, folded, json, meta, time } from "../lib/widgets.js";

const STATUSES = { begun: "Under way or in doubt", done: "Done", not_done: "Not done" };

function entry({ id, tool, step, key, status, args, result, tries, allowed_by, idempotency_key, created_at }) {
  const who = allowed_by.startsWith("grant:") ? "the job's grant" : allowed_by.replace(/^person:/, "");
  const facts = meta(`step ${step}`, `allowed by ${who}`, tries > 1 && `${tries} tries`, time(created_at));
  return h(
    "li.stack.tight",
    { key: id },
    h("div.spread", h("div", h("strong", `${tool} for ${key}`), facts), badge(status, STATUSES[status])),
    folded("Arguments and result", json({ args, result, idempotency_key })),
  );
}

export function actionsTab(view, threadId) {
  const pages = pager(view, 50);
  return {
    load: () => pages.load(`${runPath(threadId)}/actions`),
    draw: (_, page) => [
      page.data.length
        ? h("ul.card.list", page.data.map(entry))
        : empty("check", "No actions", "Requests, emails and whatever else changes the outside world are listed here."),
      pages.draw(page),
    ],
  };
}
