// A few items as a plain table, with every value in full and its invisible characters spelled out.

import { h } from "../lib/dom.js";
import { visible } from "../lib/json.js";
import { plainTable } from "../lib/widgets.js";
import { cellOf, columnsOf, titleOf, valueText } from "../review/cells.js";

function row(item, columns) {
  function cell(name) {
    const { value, proofs } = cellOf(item, name);
    const unproven = proofs.filter((proof) => proof.flag).map((proof) => proof.claimed);
    return h(
      "td",
      { "data-label": titleOf(name) },
      h(
        "div",
        h("p.prose", visible(valueText(value))),
        unproven.length > 0 && h("p.warning", `Unproven: ${valueText(unproven)}`),
      ),
    );
  }
  return h(
    "tr",
    { key: item.key },
    h("th", { scope: "row" }, visible(item.key)),
    item.error
      ? h("td.failure", { colspan: columns.length || 1 }, item.error.in_words ?? item.error.message)
      : columns.map(cell),
  );
}

export function itemTable(items, fields) {
  const columns = columnsOf(items, fields);
  const headings = ["Key", ...(columns.length ? columns.map(titleOf) : ["Result"])];
  const rows = items.map((item) => row(item, columns));
  return plainTable(headings, rows);
}
