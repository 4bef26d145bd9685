// A row that is made from several files. Each quote opens its own, and the others are a choice away.

import { h } from "../lib/dom.js";
import { select } from "../lib/widgets.js";
import { specOf } from "../review/cells.js";

const MOST_LISTED = 1000;

export const membersOf = (run, item) => (specOf(run, item.step)?.by && item.input?.members) || [];

export function memberPicker(members, shown, open) {
  const names = [...new Set([...members.slice(0, MOST_LISTED), shown])].map((name) => [name, name]);
  const props = { "aria-label": "File of the group", onchange: ({ target }) => open(target.value) };
  return h(
    "label.row.finder",
    h("span.muted", `File ${members.indexOf(shown) + 1} of ${members.length}`),
    select(props, names, shown),
  );
}
