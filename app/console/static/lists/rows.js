// A list's entries and gaps as the numbered rows of one table, in the document's order.

import { h } from "../lib/dom.js";
import { clip, count, plural } from "../lib/format.js";
import { isRecord } from "../lib/json.js";
import { badge, button } from "../lib/widgets.js";
import { stateInWords, valueText } from "../review/cells.js";

const SHOWN = 100; // rows on each side of the chosen one
const FIGURES = ["number", "integer"];
const MOST_DOUBTFUL_FIRST = ["gap", "unproven", "inferred"];

/** A gap stands before the first entry that comes after it in the document. One of a sum stands last. */
export function rowsOf({ entries, gaps }) {
  const asRow = (gap) => ({ ...gap, state: "gap", quote: gap.text });
  const lines = gaps.filter(({ kind }) => kind === "line").map(asRow);
  const rows = [];
  const isBefore = (gap, entry) =>
    gap.file === entry.file ? gap.start != null && gap.start < entry.start : gap.file === rows.at(-1)?.file;
  let number = 0;
  for (const entry of entries) {
    while (lines.length && isBefore(lines[0], entry)) rows.push(lines.shift());
    rows.push({ ...entry, number: entry.state === "unproven" ? null : ++number });
  }
  return [...rows, ...lines, ...gaps.filter(({ kind }) => kind === "sum").map(asRow)];
}

export const doubtfulIn = (rows) => MOST_DOUBTFUL_FIRST.flatMap((state) => rows.filter((row) => row.state === state));

export const valuesIn = ({ value }) => (isRecord(value) ? Object.values(value) : [value]);

export function tallyOf(rows) {
  const having = (state) => rows.filter((row) => row.state === state).length;
  const entries = rows.filter(({ number }) => number).length;
  return [
    `${count(entries)} ${entries === 1 ? "entry" : "entries"}`,
    having("gap") && plural(having("gap"), "gap"),
    having("unproven") && `${count(having("unproven"))} unproven and left out`,
    having("inferred") && `${count(having("inferred"))} inferred`,
  ].filter(Boolean);
}

/** A list of plain values has one column, without a name. */
export const columnsIn = (field) => field.fields?.map(({ name }) => name) ?? [null];

export function headOf(before, field, after) {
  const title = (words, isFigure) => h(isFigure ? "th.numeric" : "th", { scope: "col" }, words);
  const own = (field.fields ?? [{ name: "Value" }]).map(({ name, type }) => title(name, FIGURES.includes(type)));
  return h("thead", h("tr", ...before.map((each) => title(each)), ...own, ...after.map((each) => title(each))));
}

export function valueCell(name, value, claimed) {
  const [now, before] = [value, claimed].map((each) => (name == null ? each : each?.[name]));
  return h(
    typeof now === "number" ? "td.numeric" : "td",
    { "data-label": name ?? "Value" },
    h("span", clip(valueText(now), 200), claimed != null && before !== now && h("del", clip(valueText(before), 80))),
  );
}

function rowView(row, columns, isChosen, choose) {
  const { id, state, value, claimed, number, quote, page, kind } = row;
  const cell = (name) => valueCell(name, value, claimed);
  const lack = kind === "sum" ? quote : "This line gave no entry.";
  const place = kind !== "sum" && quote && [h("q", clip(quote.replace(/[\s|]+/g, " ").trim(), 160))];
  return h(
    "tr",
    { key: id, "data-state": state, "aria-current": isChosen && "true", onclick: () => choose(row) },
    h("th", { scope: "row" }, h("button", { type: "button", tabindex: isChosen ? 0 : -1 }, number ?? "–")),
    state === "gap" ? h("td.lack", { colspan: columns.length }, lack) : columns.map(cell),
    h("td.line", h("span", place, place && page && h("small", ` page\u00a0${page}`))),
    h("td", state === "gap" ? badge("unproven", "Gap") : badge(state, stateInWords(row))),
  );
}

/** Of a long list, only the rows around the chosen one are in the page. */
export function tableOf(field, rows, chosen, choose) {
  const columns = columnsIn(field);
  const middle = Math.round(Math.max(rows.indexOf(chosen), 0) / SHOWN) * SHOWN;
  const [first, end] = [Math.max(middle - SHOWN, 0), middle + SHOWN];
  return h(
    "div.scroller",
    first > 0 && button("Show earlier rows", () => choose(rows[first - 1]), { kind: "quiet" }),
    h(
      "table",
      { "aria-label": `Entries of ${field.name}` },
      headOf(["No."], field, ["In the document", "State"]),
      h("tbody", ...rows.slice(first, end).map((row) => rowView(row, columns, row === chosen, choose))),
    ),
    end < rows.length && button("Show later rows", () => choose(rows[end]), { kind: "quiet" }),
  );
}
