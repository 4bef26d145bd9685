// What a run did to the outside world: each try, who allowed it, and who settled it.

import { actionName, argumentsView } from "../approvals/request.js";
import { runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital } from "../lib/format.js";
import { pager } from "../lib/pager.js";
import { badge, empty, folded, json, meta, time } from "../lib/widgets.js";

const allower = (name) => (name.startsWith("grant:") ? "the job's grant" : name.replace(/^person:/, ""));

/** A tone, a label, and how the try ended. */
function outcome({ status, settled_by: who, result, cause }, isLast) {
  const byPerson = who && result?.confirmed_by === who && who !== "verify";
  if (status === "begun") {
    if (who) return ["given_up", "Given up", `${who} gave it up. It may have happened.`];
    if (cause) return ["waiting", "Outcome unknown", "No clear answer came, so a person is asked."];
    return ["begun", "Under way or in doubt", isLast ? "No clear answer so far." : "No clear answer came."];
  }
  if (status === "done") {
    if (byPerson) return ["done", "Done", `No clear answer came, and ${who} said that it happened.`];
    return ["done", "Done", who === "verify" ? "A check found that it happened." : "The receiver took it."];
  }
  if (byPerson) return ["redo", "To be sent again", `No clear answer came, and ${who} chose to send it again.`];
  if (who === "verify") return ["not_done", "Not done", "A check found that it did not happen."];
  return ["not_done", "Not done", result?.message ?? "It did not arrive."];
}

function entry({ id, tool, step, key, history, idempotency_key, created_at }) {
  const [status, label] = outcome(history.at(-1), true);
  const line = (each) =>
    h(
      "li",
      history.length > 1 && `Try ${each.number}: `,
      `Allowed by ${allower(each.allowed_by)}. ${outcome(each, each === history.at(-1))[2]} `,
      h("span.muted", time(each.settled_at ?? each.begun_at)),
      each.cause && h("p.warning", each.cause),
      folded("What was sent, and the answer", argumentsView(each.args), json({ result: each.result, idempotency_key })),
    );
  const title = h("strong", `${capital(actionName(tool))} for ${key}`);
  return h(
    "li.stack.tight",
    { key: id },
    h("div.spread", h("div", title, meta(`step ${step}`, time(created_at))), badge(status, label)),
    h("ul.stack.tight", history.map(line)),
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
