// Walking a list one page at a time, so that the browser's work does not grow with the list.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { button } from "./widgets.js";

export function pager(view, limit) {
  let trail = []; // the cursors that led to the page that is wanted

  async function load(path, query) {
    const asked = trail;
    const page = await get(path, { ...query, limit, after: asked.at(-1) });
    if (page.data.length || !asked.length) return { ...page, trail: asked };
    trail = asked.slice(0, -1); // its rows are gone, as when all of them have been decided
    return load(path, query);
  }

  function draw(page, total) {
    if (!page.next && !page.trail.length) return null;
    const before = page.trail.length * limit;
    const turnTo = (cursors) => (pressed) => {
      pressed.closest(".pager").previousElementSibling.scrollIntoView();
      trail = cursors;
      view.refresh();
    };
    return h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.muted", `${count(before + 1)}–${count(before + page.data.length)}`, total ? ` of ${count(total)}` : ""),
      button("Previous", turnTo(page.trail.slice(0, -1)), { disabled: !page.trail.length }),
      button("Next", turnTo([...page.trail, page.next]), { disabled: !page.next }),
    );
  }

  return { load, draw };
}
