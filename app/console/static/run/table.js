// Items as a table, one column for each value.

import { h } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { badge } from "../lib/widgets.js";
import { columnsOf, standing, valuesOf } from "./values.js";

const LONGEST_CELL = 200;

const cellText = (value, most) => (value == null ? "–" : clip(asText(value), most) || "(empty)");

function row(item, columns, open) {
  const values = valuesOf(item);
  const content = (name, ...shown) =>
    open ? h("button.cell", { type: "button", onclick: () => open(item, name) }, shown) : h("div.cell", shown);
  function cell(name) {
    if (!values.has(name)) return h("td");
    const mark = standing(item, name);
    const label = ["corrected", "unproven"].includes(mark) && h("small", mark);
    return h(
      "td",
      { "data-label": name, "data-standing": mark },
      content(name, h("span", cellText(values.get(name), open ? LONGEST_CELL : Infinity)), label),
    );
  }
  const failure = item.status === "failed" && item.error && clip(item.error.message, LONGEST_CELL);
  return h(
    "tr",
    { key: item.key },
    h("th", { scope: "row" }, content(null, h("span", item.key))),
    h("td.status", badge(item.status)),
    failure ? h("td.failure", { colspan: columns.length || 1 }, failure) : columns.map(cell),
  );
}

/** With `open(item, name)`, each cell is a button. */
export function itemTable(items, fields, open) {
  const columns = columnsOf(items, fields);
  const headings = ["Key", "Status", ...(columns.length ? columns : ["Result"])];
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((name) => h("th", { scope: "col" }, name)),
    ),
  );
  return h(
    "div.scroller",
    h(
      "table",
      head,
      h(
        "tbody",
        items.map((item) => row(item, columns, open)),
      ),
    ),
  );
}
