// A page of items as the review grid: the key, the input's columns, then one column for each cell.

import { h } from "../lib/dom.js";
import { clip, count, plural } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { filterBy } from "../lib/links.js";
import { button } from "../lib/widgets.js";
import { itemBadge, waitInWords } from "../run/status.js";
import {
  cellOf,
  columnsOf,
  inputOf,
  shownValue,
  specOf,
  stateInWords,
  STATES,
  titleOf,
  valuesOf,
  valueText,
  WHOLE,
} from "./cells.js";

const LONGEST_CELL = 200;
const MOST_LEADING = 3; // more columns of the input would push the results out of sight, so they follow them
const UNLABELLED = ["proven", "answered", "empty"]; // their mark is enough, and leaves the others to stand out

export const columnsShown = (run, step, items) => ({
  inputs: [...new Set(items.flatMap((item) => [...inputOf(item).keys()]))].filter(
    (name) => !(specOf(run, step.id)?.by && ["group", "hash"].includes(name)), // a group's key says as much
  ),
  results: columnsOf(items, specOf(run, step.id)?.fields),
});

/** A long name breaks between its parts. */
const shortText = (value) =>
  clip(valueText(value), LONGEST_CELL)
    .split(/(?<=[_/])/)
    .map((part, at) => [at > 0 && h("wbr"), part]);

/** Of a list of records only the beginning fits, so its length comes first. */
const counted = (value) =>
  Array.isArray(value) && value.length > 1 && typeof value[0] === "object"
    ? `${count(value.length)} entries · ${valueText(value.slice(0, 10))}`
    : value;

const inOrder = (inputs, results) => (inputs.length > MOST_LEADING ? [results, inputs] : [inputs, results]);

function heading(title, name, { sort, field }, filter) {
  if (name == null) return h("th", { scope: "col" }, h("div", title));
  const order = sort === name ? "ascending" : sort === `-${name}` ? "descending" : null;
  const onclick = () => filterBy({ sort: { ascending: `-${name}`, descending: "" }[order] ?? name, order: null });
  const props = {
    key: "filter",
    kind: "quiet",
    "aria-label": `Filter ${title}`,
    "aria-pressed": field === name && "true",
  };
  return h(
    "th",
    { key: name, scope: "col", "aria-sort": order },
    h(
      "div",
      h("button.sort", { type: "button", title: `Sort by ${title}`, onclick }, title),
      filter && button(icon("filter"), filter, props),
    ),
  );
}

function row(run, item, { inputs, results }, chosen, open) {
  const [given, values] = [inputOf(item), valuesOf(item)];
  const hasCells = item.status === "succeeded" || values.size > 0; // they stay while an edit is at work on the row
  const isChosen = (name) => chosen.key === item.key && chosen.cell === name;
  function opener(name, props, ...shown) {
    const onclick = () => open({ key: item.key, cell: name });
    const place = { "data-key": item.key, "data-cell": name, "aria-current": isChosen(name) && "true" };
    return h(
      "button.cell",
      { type: "button", tabindex: chosen.stop(item, name) ? 0 : -1, onclick, ...place, ...props },
      shown,
    );
  }
  function result(name) {
    if (!values.has(name)) return h("td");
    const cell = cellOf(item, name);
    const words = cell.state && stateInWords(cell);
    return h(
      "td",
      { "data-label": titleOf(name), "data-state": cell.state },
      opener(
        name,
        { title: words },
        h("span", shortText(counted(shownValue(cell)))),
        words &&
          h(UNLABELLED.includes(cell.state) && words === STATES[cell.state][0] ? "small.unseen" : "small", words),
      ),
    );
  }
  const input = (name) =>
    h(
      "td.given",
      { "data-label": name, onclick: () => open({ key: item.key }) },
      h("div.cell", h("span", shortText(given.get(name)))),
    );
  const unfinished = () =>
    h(
      "td.unfinished",
      { colspan: results.length || 1, onclick: () => open({ key: item.key }) },
      h(
        "div.cell",
        itemBadge(run, item),
        item.wait && h("span", waitInWords(item.wait)),
        item.status === "failed" && h("span", item.error && clip(item.error.in_words, LONGEST_CELL)),
      ),
    );
  return h(
    "tr",
    { key: item.key, "data-chosen": chosen.key === item.key },
    h(
      "th",
      { scope: "row" },
      opener(
        undefined,
        {},
        h("span", { title: item.key }, shortText(item.key)),
        hasCells && item.status !== "succeeded" && h("small", itemBadge(run, item)),
        item.doubt && h("small.muted.reason", [item.doubt.field, item.doubt.reason].filter(Boolean).join(": ")),
        item.unread?.length > 0 && h("small.warning", "Not wholly read"),
        item.gaps?.length > 0 && h("small.warning", plural(item.gaps.length, "gap")),
      ),
    ),
    inOrder(inputs.map(input), hasCells && results.length ? results.map(result) : unfinished()),
  );
}

/** `open({key, cell})` chooses a cell, and `filter(name, isResult)` a column. */
export function grid(run, items, columns, query, { open, filter }) {
  const isListed = items.some((item) => item.key === query.key);
  // One stop for the Tab key. The arrow keys do the rest.
  const stop = (item, name) => (isListed ? item.key === query.key && name === query.cell : item === items[0] && !name);
  const chosen = { key: query.key, cell: query.cell, stop };
  const column = (name, isResult, known = true) =>
    heading(titleOf(name), known ? name : null, query, () => filter(name, isResult));
  const head = h(
    "tr",
    heading("Key", columns.results.includes("key") || columns.inputs.includes("key") ? null : "key", query),
    inOrder(
      columns.inputs.map((name) => column(name, false, !columns.results.includes(name) && name !== "input")),
      columns.results.length
        ? columns.results.map((name) => column(name, true, name !== WHOLE))
        : heading("Result", null, query),
    ),
  );
  const body = items.map((item) => row(run, item, columns, chosen, open));
  const style = { cssText: `--columns: ${head.children.length}` };
  return h("div.scroller.grid", h("table", { "aria-label": "Results", style }, h("thead", head), h("tbody", body)));
}
