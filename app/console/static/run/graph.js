// Steps as a graph: each stands one column after the last step that it depends on.

import { h } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { badge, progress, tally } from "../lib/widgets.js";
import { stepStatus } from "./status.js";

const [WIDTH, HEIGHT, COLUMN_GAP, ROW_GAP] = [240, 136, 62, 20];

/** Each step with its column and row, after the steps that it needs. */
function layOut(steps) {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const places = new Map();
  const rowsUsed = [];
  function place(step) {
    if (!places.has(step.id)) {
      const needs = step.depends_on.filter((id) => byId.has(id)).map((id) => place(byId.get(id)));
      const column = Math.max(-1, ...needs.map((need) => need.column)) + 1;
      const row = Math.max(rowsUsed[column] ?? 0, needs.length ? Math.min(...needs.map((need) => need.row)) : 0);
      rowsUsed[column] = row + 1;
      places.set(step.id, { step, needs, column, row });
    }
    return places.get(step.id);
  }
  steps.forEach(place);
  return [...places.values()];
}

const left = (place) => place.column * (WIDTH + COLUMN_GAP);
const top = (place) => place.row * (HEIGHT + ROW_GAP);

/** A curve across the gap that starts at `x`. */
function bend(x, fromY, toY) {
  const middle = x + COLUMN_GAP / 2;
  return `C${middle},${fromY} ${middle},${toY} ${x + COLUMN_GAP - 8},${toY} h8`;
}

function edge(from, to) {
  const [start, lastGap] = [left(from) + WIDTH, left(to) - COLUMN_GAP];
  const [out, into] = [top(from) + HEIGHT / 2, top(to) + HEIGHT / 2];
  // An edge that skips a column runs between the rows, so that it never seems to touch a step on its way.
  const between = top(from) + HEIGHT + ROW_GAP / 2;
  const route =
    start === lastGap
      ? bend(start, out, into)
      : `${bend(start, out, between)} H${lastGap} ${bend(lastGap, between, into)}`;
  return h("path", { d: `M${start},${out} ${route} m-5,-4 l5,4 l-5,4` });
}

function node(run, { step, column, row }) {
  const href = runLink(run.thread_id, "results", { step: step.id });
  const name = step.id.slice(step.parent?.length).replace(/^\//, ""); // of `parent/child` or `parent[3]/child`
  return h(
    "a.node",
    { key: step.id, href, title: clip(step.action, 1000), style: { gridArea: `${row + 1} / ${column + 1}` } },
    h("div.spread", h("strong.one-line", name), badge(stepStatus(run, step))),
    h("p.action", clip(step.action, 200)),
    step.depends_on.length > 0 && h("p.after", `After ${step.depends_on.join(", ")}`),
    progress(step),
    h("p", tally(step)),
  );
}

export function graph(run, steps) {
  const places = layOut(steps);
  const style = { gridAutoColumns: `${WIDTH}px`, gridAutoRows: `${HEIGHT}px`, gap: `${ROW_GAP}px ${COLUMN_GAP}px` };
  const edges = h(
    "svg",
    { "aria-hidden": "true" },
    places.map((to) => to.needs.map((from) => edge(from, to))),
  );
  return h(
    "div.canvas",
    h(
      "div.graph",
      { style },
      edges,
      places.map((place) => node(run, place)),
    ),
  );
}
