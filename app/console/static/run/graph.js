// Steps as a graph: each stands one column after the last step that it depends on.

import { h } from "../lib/dom.js";
import { clip, count } from "../lib/format.js";
import { runLink } from "../lib/links.js";
import { badge, finished, progress } from "../lib/widgets.js";

const [WIDTH, HEIGHT, GAP] = [228, 128, 48];
const phone = matchMedia("(width <= 720px)");

/** Each step's depth in the graph, and its lane among the steps of that depth. */
function layOut(steps) {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const places = new Map();
  const lanesUsed = [];
  function place(step) {
    if (!places.has(step.id)) {
      const needs = step.depends_on.filter((id) => byId.has(id)).map((id) => place(byId.get(id)));
      const depth = Math.max(-1, ...needs.map((need) => need.depth)) + 1;
      const lane = Math.max(lanesUsed[depth] ?? 0, needs.length ? Math.min(...needs.map((need) => need.lane)) : 0);
      lanesUsed[depth] = lane + 1;
      places.set(step.id, { step, needs, depth, lane });
    }
    return places.get(step.id);
  }
  return steps.map(place);
}

/** The graph flows to the right, or on a phone downwards. `point` turns distances along and across it into x and y. */
function geometry() {
  const [length, breadth] = phone.matches ? [HEIGHT, WIDTH] : [WIDTH, HEIGHT];
  return {
    length,
    breadth,
    along: (place) => place.depth * (length + GAP),
    across: (place) => place.lane * (breadth + GAP / 2),
    point: (along, across) => (phone.matches ? [across, along] : [along, across]),
  };
}

function edge(from, to, { length, breadth, along, across, point }) {
  const [start, end] = [along(from) + length, along(to)];
  const [out, into] = [across(from) + breadth / 2, across(to) + breadth / 2];
  const bend = (at, a, b) => `C${point(at + GAP / 2, a)} ${point(at + GAP / 2, b)} ${point(at + GAP, b)}`;
  // An edge that skips a column runs between the lanes, so that it never seems to touch a step on its way.
  const gutter = across(from) + breadth + GAP / 4;
  const route =
    to.depth - from.depth > 1
      ? bend(start, out, gutter) + `L${point(end - GAP, gutter)}` + bend(end - GAP, gutter, into)
      : bend(start, out, into);
  const arrow = `M${point(end - 6, into - 4)}L${point(end, into)}L${point(end - 6, into + 4)}`;
  return h("path", { d: `M${point(start, out)}${route}${arrow}` });
}

function node(threadId, step, [left, top]) {
  const style = { left: `${left}px`, top: `${top}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
  return h(
    "a.node",
    { key: step.id, href: runLink(threadId, "results", { step: step.id }), title: clip(step.action, 1000), style },
    h("div.spread", h("strong.one-line", step.id.slice(step.parent ? step.parent.length + 1 : 0)), badge(step.status)),
    h("p.action", clip(step.action, 200)),
    step.depends_on.length > 0 && h("span.unseen", `After ${step.depends_on.join(", ")}.`),
    progress([step]),
    h("p.spread", h("span", `${count(finished([step]))} of ${count(step.total)}`), h("span", step.strategy.replace("_", " "))),
  );
}

export function graph(threadId, steps) {
  const places = layOut(steps);
  const shape = geometry();
  const [width, height] = shape.point(
    Math.max(...places.map(shape.along)) + shape.length,
    Math.max(...places.map(shape.across)) + shape.breadth,
  );
  return h(
    "div.canvas",
    h(
      "div.graph",
      { style: { width: `${width}px`, height: `${height}px` } },
      h("svg", { width, height, "aria-hidden": "true" }, places.map((to) => to.needs.map((from) => edge(from, to, shape)))),
      places.map((place) => node(threadId, place.step, shape.point(shape.along(place), shape.across(place)))),
    ),
  );
}
