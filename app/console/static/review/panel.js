// The chosen cell beside the grid, over its passage, its page, its whole row or its calls.
// It stands outside what is redrawn, so that an update moves neither what is being typed nor what is being read.

import { h, patch } from "../lib/dom.js";
import { clip, plural, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { same } from "../lib/json.js";
import { live } from "../lib/live.js";
import { runLink } from "../lib/links.js";
import { may } from "../lib/session.js";
import { badge, bullets, button, facts, folded, json, meta, notice } from "../lib/widgets.js";
import { retry } from "../run/controls.js";
import { itemBadge, waitInWords } from "../run/status.js";
import { isAgent, sendSignal } from "../run/telling.js";
import { callsPart } from "./calls.js";
import {
  cellOf,
  inputOf,
  REVIEWED,
  specOf,
  stateInWords,
  STATES,
  titleOf,
  valuesOf,
  valueText,
  valueView,
} from "./cells.js";
import { enterResult } from "./correction.js";
import { hasPages, loadDocument, showPage, showPassage } from "./document.js";
import { transcriptPart } from "./transcript.js";

const FLAGS = {
  no_such_quote: "its quote is not in the document",
  quote_does_not_say_it: "its quote does not say so",
};

const keyed = (label, key, work, props) =>
  button([label, h("kbd", { "aria-hidden": "true" }, key)], work, { key: label, "aria-keyshortcuts": key, ...props });

const isPlaced = (proof) => proof.quote && proof.start != null;

/** Of a list that is in doubt, the entry that is. */
const firstProof = (cell) =>
  (cell?.proofs.some(({ flag }) => flag) ? cell.proofs.filter(({ flag }) => flag) : cell?.proofs)?.find(isPlaced);

function proofView(proof, show) {
  const place = [h("q", clip(proof.quote ?? "", 300)), proof.page && h("small", ` page ${proof.page}`)];
  return [
    proof.flag &&
      h("p.warning", `The model said “${valueText(proof.claimed)}”, but ${FLAGS[proof.flag] ?? "could not prove it"}.`),
    isPlaced(proof)
      ? h("button.quote", { type: "button", title: "Show in the document", onclick: () => show(proof) }, place)
      : proof.quote && h("p.quote", place),
  ];
}

function cellView(cell, name, asked, show) {
  const { state, value, claimed, proofs } = cell;
  return [
    h("div.spread", h("h3.one-line", titleOf(name)), state && badge(state, stateInWords(cell))),
    asked && h("small", clip(asked, 300)),
    h("div.value", valueView(state === "unproven" ? (claimed ?? value) : value)),
    REVIEWED.includes(state) &&
      "claimed" in cell &&
      !same(claimed, value) &&
      h("p.muted", `The model said: ${valueText(claimed)}`),
    STATES[state]?.[1] && h("small", STATES[state][1]),
    cell.ocr && h("p.warning", "It rests on text that was recognised in a picture, which may have been misread."),
    proofs.map((proof) => proofView(proof, show)),
  ];
}

function waitTool(run, item, actions) {
  if (item.wait.kind === "person")
    return h(
      "a.button",
      { href: runLink(run.thread_id, "approvals", { q: item.key.slice(0, 200) }) },
      "See the request",
    );
  return item.wait.signal && may("approver") && button("Send the signal", () => sendSignal(run, item, actions.refresh));
}

function itemView(run, item, actions) {
  return [
    h("div.row", itemBadge(run, item), meta(`step ${item.step}`, plural(item.attempts, "attempt"))),
    item.wait && h("div.spread", h("p", waitInWords(item.wait)), waitTool(run, item, actions)),
    item.error && notice("bad", item.error.message),
    may("operator") &&
      item.status === "failed" &&
      h(
        "div.row",
        run.status !== "cancelled" && button("Retry", () => retry(run, actions, item)),
        button("Enter the result", () => enterResult(run, item, actions.refresh)),
      ),
  ];
}

function rowView(item, actions) {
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

/** `actions` are the review's. The panel is in the page for as long as `draw` is given a key. */
export function cellPanel(view, actions) {
  const [head, top, editing, tools, source] = [
    "div.spread",
    "div.stack.tight.top-of",
    "div.editing",
    "div.stack.tight",
    "div.source",
  ].map((selector) => h(selector));
  const element = h("aside.panel", { "aria-label": "Chosen cell" }, head, top, editing, tools, source);
  let [place, sourceId, loaded, leaving] = [null, null, {}, new AbortController()];

  function close() {
    leaving.abort();
    place = sourceId = null;
    element.remove();
  }
  view.signal.addEventListener("abort", close);

  function documentOf(run, { step, key }) {
    if (loaded.key !== key) loaded = { key, loading: loadDocument(run, step, key) };
    loaded.loading.catch(() => (loaded = {})); // whoever waits for it shows the error
    return loaded.loading;
  }

  function showSource(run, item, cell, pane, proof = firstProof(cell)) {
    leaving.abort();
    leaving = new AbortController();
    source.replaceChildren(h("p.loading", "Loading…"));
    const sought = cell?.state === "unproven" && (cell.proofs.find((each) => each.flag)?.claimed ?? cell.claimed);
    if (pane === "calls") live(source, leaving.signal, (part) => callsPart(part, run, item.step, item.key));
    if (pane === "transcript") live(source, leaving.signal, (part) => transcriptPart(part, run, item));
    if (pane === "page") showPage(source, documentOf(run, item), run, item.key, proof?.page ?? 1, leaving.signal);
    if (pane === "passage")
      showPassage(source, documentOf(run, item), proof, sought && valueText(sought), leaving.signal);
  }

  function cellTools(cell) {
    return [
      !REVIEWED.includes(cell.state) && keyed("Confirm", "C", actions.confirm, { kind: "primary" }),
      keyed("Correct", "E", actions.edit),
      REVIEWED.includes(cell.state) && button("Give back to the model", actions.revert),
    ];
  }

  function draw(run, item, { key, cell: name, pane: wanted }) {
    if (key == null) return close();
    if (!element.isConnected) document.body.append(element);
    if (place !== JSON.stringify([key, name])) editing.replaceChildren();
    place = JSON.stringify([key, name]);
    patch(
      head,
      h("h2.one-line", { title: key }, key),
      keyed("Previous", "P", actions.previous, { kind: "quiet" }),
      keyed("Next", "N", actions.next, { kind: "quiet" }),
      button(icon("close"), actions.close, { key: "close", kind: "quiet", "aria-label": "Close" }),
    );
    if (!item) {
      patch(top, notice("warn", "The step has no such row at present. It may be being made again."));
      sourceId = null;
      return [tools, source].forEach((region) => patch(region));
    }
    const cell = valuesOf(item).has(name) ? cellOf(item, name) : null;
    const hasAgent = isAgent(run.steps.find(({ id }) => id === item.step));
    const panes = {
      ...(hasAgent && { transcript: "Transcript" }),
      passage: "Passage",
      ...(hasPages(key) && { page: "Original page" }),
      row: "Whole row",
      calls: "Calls",
    };
    const usual = cell || !valuesOf(item).size ? "passage" : "row";
    const pane = Object.hasOwn(panes, wanted) ? wanted : hasAgent && !cell?.proofs.length ? "transcript" : usual;
    function show(proof) {
      if (pane !== "page") actions.choose({ pane: "passage" });
      showSource(run, item, cell, pane === "page" ? pane : "passage", proof);
    }
    const unread =
      item.unread?.length > 0 &&
      h(
        "div.warning",
        "The model was not given:",
        bullets(item.unread.map(({ part, reason }) => `${part}: ${reason}`)),
      );
    const asked = specOf(run, item.step)?.fields?.find((field) => field.name === name)?.description;
    patch(top, cell ? cellView(cell, name, asked, show) : itemView(run, item, actions), unread);
    const tab = ([each, label]) =>
      h(
        "button",
        {
          key: each,
          type: "button",
          "aria-current": each === pane && "page",
          onclick: () => actions.choose({ pane: each }),
        },
        label,
      );
    patch(
      tools,
      may("operator") &&
        h(
          "div.row.verdicts",
          cell && cellTools(cell),
          actions.canUndo() && keyed("Undo", "U", actions.undo, { kind: "quiet" }),
        ),
      h("nav.tabs", { "aria-label": "Beside the cell" }, Object.entries(panes).map(tab)),
    );
    if (sourceId !== `${place} ${pane}`) showSource(run, item, cell, pane);
    sourceId = `${place} ${pane}`;
    if (pane === "row") patch(source, rowView(item, actions));
  }

  function edit(content) {
    editing.replaceChildren(...(content ? [content] : []));
    const first = content?.querySelector("input, textarea, select, button");
    first?.focus();
    first?.select?.();
  }

  return { draw, edit, isEditing: () => element.isConnected && editing.hasChildNodes() };
}
