// One list of a page's items as a single grid, with a row for each entry beside its item's key.

import { h } from "../lib/dom.js";
import { clip, count } from "../lib/format.js";
import { filterBy } from "../lib/links.js";
import { button } from "../lib/widgets.js";
import { specOf, valuesOf } from "../review/cells.js";
import { chip } from "../review/filters.js";
import { columnsIn, headOf, valueCell } from "./rows.js";

const MOST_ROWS = 2000; // on a page, shared among its items

const listsOf = (run, step) => specOf(run, step.id)?.fields?.filter(({ type }) => type === "list") ?? [];

/** The list that the address asks to see so. */
export const listShown = (run, step, query) => listsOf(run, step).find(({ name }) => name === query.list);

export const listChips = (run, step, query) =>
  listsOf(run, step).map(({ name }) =>
    chip(`A row for each of ${name}`, null, query.list === name, () =>
      filterBy({ list: query.list === name ? null : name }),
    ),
  );

/** `open({key, cell, entry})` shows the list in the panel. */
export function entryGrid(field, items, open) {
  const [columns, most] = [columnsIn(field), Math.floor(MOST_ROWS / items.length)];
  function rowsOf(item) {
    const values = valuesOf(item).get(field.name) ?? [];
    const row = (key, entry, ...cells) =>
      h(
        "tr",
        { key: `${key} ${item.key}`, onclick: () => open({ key: item.key, cell: field.name, entry }) },
        h(
          "th",
          { scope: "row" },
          button(clip(item.key, 60), () => {}, { kind: "quiet" }),
        ),
        h("td", entry ?? "–"),
        ...cells,
      );
    const note = (key, words, entry) =>
      row(key, entry, h(entry ? "td.line" : "td.lack", { colspan: columns.length }, words));
    const gaps = (item.gaps ?? []).filter((gap) => gap.field === field.name);
    const unproven = [item.evidence?.[field.name]].flat().filter((proof) => proof?.flag).length;
    return [
      item.error && note("error", clip(item.error.in_words, 200)),
      ...gaps.slice(0, most).map(({ id, text }) => note(id, `Gap: ${clip(text, 200)}`)),
      unproven > 0 && note("unproven", `Unproven and left out: ${count(unproven)}`),
      ...values.slice(0, most).map((value, at) => row(at, at + 1, ...columns.map((name) => valueCell(name, value)))),
      values.length > most && note("more", `Open the other ${count(values.length - most)}`, most + 1),
    ].filter(Boolean);
  }
  const head = headOf(["Key", "No."], field, []);
  return h(
    "div.scroller.entry-grid",
    h("table", { "aria-label": `All entries of ${field.name}` }, head, h("tbody", ...items.flatMap(rowsOf))),
  );
}
