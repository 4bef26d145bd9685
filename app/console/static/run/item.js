// One item, beside its document: its values, their quotes, and the calls that made them.

import { get, runPath } from "../lib/api.js";
import { openDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { clip, count, duration, money, plural, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { asText } from "../lib/json.js";
import { live } from "../lib/live.js";
import { pager } from "../lib/pager.js";
import { may } from "../lib/session.js";
import { badge, button, folded, json, meta, notice } from "../lib/widgets.js";
import { retry } from "./controls.js";
import { correct } from "./correction.js";
import { documentPane } from "./document.js";
import { proofsOf, valuesOf, valueView } from "./values.js";

const FLAGS = {
  no_such_quote: "its quote is not in the document",
  quote_does_not_say_it: "its quote does not say so",
};

function proofView(proof, pane) {
  if (proof.corrected_by) return h("p.muted", `Corrected by ${proof.corrected_by}`);
  if (proof.flag)
    return notice("warn", `The model said “${asText(proof.claimed)}”, but ${FLAGS[proof.flag] ?? proof.flag}.`);
  const props = { type: "button", title: "Show in the document", onclick: () => pane.show(proof) };
  return h("button.quote", props, h("q", clip(proof.quote, 400)), proof.page && h("small", ` page ${proof.page}`));
}

function callView(call) {
  const tokens = call.input_tokens != null && `${count(call.input_tokens)} in, ${count(call.output_tokens ?? 0)} out`;
  const cost = call.reused ? "reused" : call.cost_usd != null && money(call.cost_usd);
  const said = call.reply?.message?.content;
  return h(
    "li",
    { key: call.id },
    folded(
      [
        `Attempt ${call.attempt}: ${call.purpose}`,
        meta(call.model ?? call.kind, tokens, cost, call.seconds != null && duration(call.seconds)),
      ],
      typeof said === "string" && said && !call.reply.message.tool_calls
        ? h("pre.json", { tabindex: 0 }, said)
        : json(call.reply),
    ),
  );
}

/** What a strategy such as a debate kept of its course. */
const records = (item) =>
  Object.entries(item.evidence ?? {})
    .filter(([name]) => name.startsWith("@"))
    .map(([name, record]) => folded(`${words(name.slice(1))} record`, json(record)));

function details(run, item, chosen, pane, view) {
  const editable = may("operator") && run.status !== "cancelled" && ["succeeded", "failed"].includes(item.status);
  const value = ([name, value]) =>
    h(
      "li.stack.tight",
      { key: name, "aria-current": name === chosen && "true" },
      h(
        "div.spread",
        h("h3", name),
        editable &&
          button("Correct", () => correct(run, item, name, view), { kind: "quiet", "aria-label": `Correct ${name}` }),
      ),
      valueView(value),
      proofsOf(item, name).map((proof) => proofView(proof, pane)),
    );
  return [
    h("div.row", badge(item.status), meta(`step ${item.step}`, plural(item.attempts, "attempt"))),
    item.error && notice("bad", item.error.message),
    editable &&
      item.status === "failed" &&
      h(
        "div.row",
        button("Retry", () => retry(run, view, item)),
        button("Enter the result", () => correct(run, item, null, view)),
      ),
    h("ul.values", [...valuesOf(item)].map(value)),
    records(item),
  ];
}

/** `chosen` names the value whose quote is shown first. */
export function openItem(run, item, chosen, tableView) {
  const [path, place] = [runPath(run.thread_id), { step: item.step, key: item.key }];
  const closing = new AbortController();
  const pane = documentPane(get(`${path}/document`, place));
  const side = h("div.stack.side");
  const close = button(icon("close"), () => dialog.close(), { kind: "quiet", "aria-label": "Close" });
  const dialog = openDialog(
    "dialog.drawer",
    item.key,
    h("div.spread", h("h2.one-line", item.key), close),
    h("div.panes", side, pane.element),
  );
  dialog.addEventListener("close", () => closing.abort());
  pane.show(proofsOf(item, chosen).find((proof) => proof.quote));

  const reveal = new MutationObserver(() => {
    const value = side.querySelector("[aria-current]");
    value?.scrollIntoView({ block: "nearest" });
    if (value) reveal.disconnect();
  });
  reveal.observe(side, { childList: true });

  live(side, closing.signal, (view) => {
    const pages = pager(view, 25, { inAddress: false });
    const both = { refresh: () => [view, tableView].forEach((each) => each.refresh()) };
    return {
      load: () => Promise.all([get(`${path}/items`, place), pages.load(`${path}/calls`, place)]),
      draw: ([found, calls]) => [
        found.data.length
          ? details(run, found.data[0], chosen, pane, both)
          : notice("warn", "This item is being made again."),
        h("h3", "Calls"),
        calls.data.length ? h("ul.rows", calls.data.map(callView)) : h("p.muted", "None so far."),
        pages.draw(calls),
      ],
    };
  });
}
