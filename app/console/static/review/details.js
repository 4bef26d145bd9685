// What the panel says about a cell, an item and its whole row.

import { openInputs, removeRows, replaceFile } from "../edits/rows.js";
import { h } from "../lib/dom.js";
import { clip, plural, words } from "../lib/format.js";
import { same } from "../lib/json.js";
import { runLink } from "../lib/links.js";
import { may } from "../lib/session.js";
import { badge, button, facts, folded, json, meta, notice } from "../lib/widgets.js";
import { retry } from "../run/controls.js";
import { itemBadge, waitInWords } from "../run/status.js";
import { sendSignal } from "../run/messages.js";
import {
  cellOf,
  inputOf,
  REVIEWED,
  shownValue,
  stateInWords,
  STATES,
  titleOf,
  valuesOf,
  valueText,
  valueView,
} from "./cells.js";
import { enterResult } from "./correction.js";

const FLAGS = {
  no_such_quote: "its quote is not in the document",
  quote_does_not_say_it: "that could not be confirmed from its quote",
  outdated: "its row has changed since",
  not_about_it: "a second reading found that its quote answers another question",
};
const FOUND_ELSEWHERE =
  "the quote that it gave is not in the document. The passage shown has the value, maybe in another role";

const doubt = ({ flag, quote }) =>
  flag === "no_such_quote" && quote ? FOUND_ELSEWHERE : (FLAGS[flag] ?? "could not prove it");

const isPlaced = (proof) => proof.quote && proof.start != null;

/** The proof to show first. In a list, that of an entry that was refused. */
export const firstProof = (cell) =>
  (cell?.proofs.some(({ flag }) => flag) ? cell.proofs.filter(({ flag }) => flag) : cell?.proofs)?.find(isPlaced);

function proofView(proof, show) {
  const where = [proof.file, proof.page && `page ${proof.page}`].filter(Boolean).join(", ");
  const place = [h("q", clip(proof.quote ?? "", 300)), where && h("small", ` ${where}`)];
  return [
    proof.flag && h("p.warning", `The model said “${valueText(proof.claimed)}”, but ${doubt(proof)}.`),
    isPlaced(proof)
      ? h("button.quote", { type: "button", title: "Show in the document", onclick: () => show(proof) }, place)
      : proof.quote && h("p.quote", place),
  ];
}

export function cellView(cell, name, asked, show) {
  const { state, value, claimed, proofs } = cell;
  return [
    h("div.spread", h("h3.one-line", titleOf(name)), state && badge(state, stateInWords(cell))),
    asked && h("small", clip(asked, 300)),
    h("div.value", valueView(shownValue(cell))),
    REVIEWED.includes(state) &&
      "claimed" in cell &&
      !same(claimed, value) &&
      h("p.muted", `The model said: ${valueText(claimed)}`),
    cell.comment && h("p.prose", `${cell.by}: `, h("q", cell.comment)),
    STATES[state]?.[1] && h("small", STATES[state][1]),
    cell.ocr && h("p.warning", "It rests on text that was recognised in a picture, which may have been misread."),
    proofs.map((proof) => proofView(proof, show)),
  ];
}

function waitTool(run, item, actions) {
  if (item.wait.kind === "person")
    return h(
      "a.button",
      { href: runLink(run.thread_id, "approvals", { step: item.step, key: item.key }) },
      "See the request",
    );
  return item.wait.signal && may("approver") && button("Send the signal", () => sendSignal(run, item, actions.refresh));
}

function itemTools(run, item, actions) {
  const { input } = run.steps.find(({ id }) => id === item.step) ?? {};
  function leave() {
    actions.close();
    actions.refresh();
  }
  const [hasFailed, isOpen] = [item.status === "failed", openInputs(run).includes(input)];
  return h(
    "div.row",
    hasFailed && may("operator") && run.status !== "cancelled" && button("Retry", () => retry(run, actions, item)),
    hasFailed &&
      may("reviewer") &&
      !valuesOf(item).size &&
      button("Enter the result", () => enterResult(run, item, actions.refresh)),
    isOpen &&
      run.input_kinds[input] === "files" &&
      button("Replace the file", () => replaceFile(run, input, item.key, leave)),
    isOpen && button("Remove the row", () => removeRows(run, input, [item.key], leave)),
  );
}

export function itemView(run, item, actions) {
  return [
    h("div.row", itemBadge(run, item), meta(`step ${item.step}`, plural(item.attempts, "attempt"))),
    item.wait && h("div.spread", h("p", waitInWords(item.wait)), waitTool(run, item, actions)),
    item.error && notice("bad", item.error.in_words),
    item.error?.in_words !== item.error?.message && folded("What the model was told", h("p.prose", item.error.message)),
    itemTools(run, item, actions),
  ];
}

export function rowView(item, actions) {
  function result(name) {
    const cell = cellOf(item, name);
    const open = button(titleOf(name), () => actions.choose({ key: item.key, cell: name, pane: null }), {
      kind: "quiet",
    });
    return h(
      "li.stack.tight",
      h("div.spread", h("div", open), cell.state && badge(cell.state, stateInWords(cell))),
      valueView(cell.value),
    );
  }
  // What a strategy such as a debate kept of its course.
  const records = Object.entries(item.evidence ?? {}).filter(([name]) => name.startsWith("@"));
  return h(
    "div.stack.pane",
    h("ul.rows.values", [...valuesOf(item).keys()].map(result)),
    inputOf(item).size > 0 && [
      h("h3", "Input"),
      facts([...inputOf(item)].map(([name, value]) => [name, valueView(value)])),
    ],
    records.map(([name, record]) => folded(`${words(name.slice(1))} record`, json(record))),
  );
}
