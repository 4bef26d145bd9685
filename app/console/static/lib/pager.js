// Walking a list one page at a time, so that the browser's work does not grow with the list.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { changed, go } from "./links.js";
import { button } from "./widgets.js";

const earlier = new Map(); // the API's cursors only lead forward

/** The page is part of the address, unless `inAddress` is false, as for a second list in one view. */
export function pager(view, limit, { inAddress = true } = {}) {
  let place = inAddress ? { after: view.query.after, skipped: Number(view.query.skipped) || 0 } : { skipped: 0 };
  const before = ({ list, after }) => earlier.get(`${list} ${after}`);
  const address = ({ after, skipped }) => changed({ after, skipped: skipped || null });

  async function load(path, query) {
    const from = place; // the page may be turned before the answer comes
    const asked = { ...from, list: JSON.stringify([path, query]) };
    const page = await get(path, { ...query, limit, after: asked.after });
    if (page.next) earlier.set(`${asked.list} ${page.next}`, from);
    if (page.data.length || !asked.after) return { ...page, ...asked };
    place = before(asked) ?? { skipped: 0 }; // its rows are gone, as when all of them have been decided
    if (inAddress && !view.signal.aborted) history.replaceState(null, "", address(place));
    return load(path, query);
  }

  function draw(page, total) {
    if (!page.next && !page.after) return null;
    const turnTo = (wanted) => (pressed) => {
      pressed.closest(".pager").previousElementSibling.scrollIntoView();
      if (inAddress) return go(address(wanted));
      place = wanted;
      view.refresh();
    };
    const last = page.skipped + page.data.length;
    const back = page.after && !before(page) ? "First page" : "Previous";
    return h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.muted", `${count(page.skipped + 1)}–${count(last)}`, total >= last && ` of ${count(total)}`),
      button(back, turnTo(before(page) ?? { skipped: 0 }), { disabled: !page.after }),
      button("Next", turnTo({ after: page.next, skipped: last }), { disabled: !page.next }),
    );
  }

  return { load, draw };
}
