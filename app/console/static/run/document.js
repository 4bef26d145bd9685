// The text that an item came from, with a quote marked in it.

import { h, patch } from "../lib/dom.js";
import { button, empty, notice } from "../lib/widgets.js";

const AROUND = 20_000; // characters on each side; a book in one element would freeze the page

/** The API counts code points, and JavaScript counts UTF-16 units. */
function unitOffset(text, codePoints) {
  let offset = 0;
  for (let seen = 0; seen < codePoints; seen++) offset += text.codePointAt(offset) > 0xffff ? 2 : 1;
  return offset;
}

export function documentPane(loading) {
  const element = h("section.document", { tabindex: 0, "aria-label": "Document" }, h("p.loading", "Loading…"));

  function draw(text, proof, before = AROUND, after = AROUND) {
    const at = proof ? unitOffset(text, proof.start) : 0;
    const found = proof && text.startsWith(proof.quote, at);
    const [start, end] = found ? [at, at + proof.quote.length] : [0, 0];
    patch(
      element,
      proof && !found && notice("warn", "This quote is from other material than the item's document."),
      start > before && button("Show earlier text", () => draw(text, proof, before * 4, after)),
      h(
        "p.prose",
        text.slice(Math.max(start - before, 0), start),
        found && h("mark", proof.quote),
        text.slice(end, end + after),
      ),
      end + after < text.length && button("Show later text", () => draw(text, proof, before, after * 4)),
    );
  }

  async function show(proof) {
    try {
      draw((await loading).text, proof);
      element.querySelector("mark")?.scrollIntoView({ block: "center" });
    } catch (error) {
      if (error.status === 404)
        element.remove(); // the item came from no input
      else patch(element, empty("alert", "The document cannot be shown", error.message));
    }
  }

  return { element, show };
}
