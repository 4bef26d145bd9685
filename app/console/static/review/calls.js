// The calls that made an item.

import { runPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, money, words } from "../lib/format.js";
import { pager } from "../lib/pager.js";
import { folded, json, meta } from "../lib/widgets.js";

function callView(call) {
  const tokens =
    call.input_tokens != null && `${count(call.input_tokens)} tokens in, ${count(call.output_tokens ?? 0)} out`;
  const cost = call.reused ? "reused" : call.cost_usd != null && money(call.cost_usd);
  const said = call.reply?.message?.content;
  return h(
    "li",
    { key: call.id },
    folded(
      [
        `Attempt ${call.attempt}: ${words(call.purpose).toLowerCase()}`,
        meta(call.model ?? call.kind, tokens, cost, call.seconds != null && duration(call.seconds)),
      ],
      typeof said === "string" && said && !call.reply.message.tool_calls
        ? h("pre.json", { tabindex: 0 }, said)
        : json(call.reply),
    ),
  );
}

export function callsPart(view, run, step, key) {
  const pages = pager(view, 25, { inAddress: false });
  return {
    seconds: () => 5,
    load: () => pages.load(`${runPath(run.thread_id)}/calls`, { step, key }),
    draw: (calls) =>
      h(
        "div.stack.pane",
        calls.data.length ? h("ul.rows", calls.data.map(callView)) : h("p.muted", "None of its own."),
        pages.draw(calls),
      ),
  };
}
