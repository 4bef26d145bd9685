// Line icons on a grid of 24.

import { h } from "./dom.js";

const PATHS = {
  alert: "M12 8v5m0 3.5v.01M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0",
  check: "m8.5 12.5 2.5 2.5 4.5-5.5M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0",
  close: "m6 6 12 12M18 6 6 18",
  download: "M12 4v11m-4-4 4 4 4-4M5 20h14",
  file: "M14 3H6v18h12V7zm0 0v4h4M9 12h6m-6 4h6",
  filter: "M4 6h16M7 12h10m-7 6h4",
  plan: "M3 9h6v6H3zm12-6h6v6h-6zm0 12h6v6h-6zm-6-3h3m3-6h-3v12h3",
  plus: "M12 5v14M5 12h14",
  table: "M4 5h16v14H4zm0 5h16M10 5v14",
  upload: "M12 16V5M8 9l4-4 4 4M5 20h14",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
