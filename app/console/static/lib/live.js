// Keeping a part of the page up to date.

import { h, patch } from "./dom.js";
import { empty, notice } from "./widgets.js";

const USUAL_SECONDS = 2;
const SHOW_LOADING_AFTER_MS = 400;

/**
 * Shows a part in `region` until `signal` aborts. `create(view)` gives its `load()`, its `draw(data)`, and optionally
 * the `seconds(data)` until the next load.
 * Loads never overlap, so an old answer cannot replace a newer one. After an error the last data stays in sight.
 */
export function live(region, signal, create) {
  let loaded, failure, wake, stale;
  const view = {
    signal,
    redraw() {
      if (signal.aborted) return;
      // While another view of the same page loads, the last one stays, and so does the focus.
      region.classList.toggle("leaving", !loaded && !failure && region.hasChildNodes());
      if (loaded) patch(region, failure && retrying(failure), part.draw(loaded.data));
      else if (failure) patch(region, unavailable(failure));
      else if (!region.hasChildNodes()) patch(region, h("p.loading", "Loading…"));
    },
    refresh() {
      stale = true;
      wake?.();
    },
  };
  const part = create(view);

  async function load() {
    try {
      loaded = { data: await part.load?.() };
      failure = null;
    } catch (error) {
      failure = error;
      if (error.status === 401 && !signal.aborted) dispatchEvent(new Event("keyrefused"));
    }
    view.redraw();
  }

  async function keepLoading() {
    const slow = setTimeout(view.redraw, SHOW_LOADING_AFTER_MS);
    await load();
    clearTimeout(slow);
    while (part.load && !signal.aborted) {
      const seconds = (loaded && part.seconds?.(loaded.data)) ?? USUAL_SECONDS;
      if (!stale) await new Promise((resolve) => setTimeout((wake = resolve), seconds * 1000));
      stale = false;
      if (!document.hidden && !signal.aborted) await load();
    }
  }

  document.addEventListener("visibilitychange", view.refresh, { signal });
  keepLoading();
  return view;
}

const retrying = (error) => notice("bad", `${error.message} Trying again…`);

const unavailable = (error) =>
  empty("alert", error.status === 404 ? "Not found" : "This cannot be shown", error.message);
