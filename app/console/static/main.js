// The frame around the pages: signing in, the top bar, and which page an address shows.

import { get, whoHolds } from "./lib/api.js";
import { hasUnsavedTyping } from "./lib/dialogs.js";
import { h, patch } from "./lib/dom.js";
import { here } from "./lib/links.js";
import { live } from "./lib/live.js";
import { forgetKey, savedKey, session } from "./lib/session.js";
import { button, empty, tabs } from "./lib/widgets.js";
import { inboxPage } from "./pages/inbox.js";
import { memoryPage } from "./pages/memory.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { schedulePage, schedulesPage } from "./pages/schedules.js";
import { signInPage } from "./pages/signin.js";
import { startPage } from "./pages/start.js";

const PAGES = new Map([
  ["", runsPage],
  ["new", startPage],
  ["runs", (view) => (view.parts[1] ? runPage(view) : runsPage(view))],
  ["inbox", inboxPage],
  ["schedules", (view) => (view.parts[1] ? schedulePage(view) : schedulesPage(view))],
  ["memory", memoryPage],
]);
const MOST_COUNTED = 99;
const [top, main] = ["header", "main"].map((tag) => document.querySelector(tag));
let leaving = new AbortController();
let topBar, shownPlace;

const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "console/logo.svg", alt: "" }), h("span", "Perdure"));
const noSuchPage = () => ({ draw: () => empty("alert", "Not found", "The console has no such page.") });

function signOut() {
  forgetKey();
  location.reload();
}

function drawTopBar(waiting) {
  const [section] = here().parts;
  const number = waiting?.next ? `${MOST_COUNTED}+` : waiting?.data.length;
  const { name, role, workspace } = session.me;
  return [
    brand(),
    tabs("Sections", [
      ["Jobs", "#/", ["", "runs", "new"].includes(section)],
      [["Inbox", number ? h("span.count", number) : null], "#/inbox", section === "inbox"],
      ["Schedules", "#/schedules", section === "schedules"],
      ["Memory", "#/memory", section === "memory"],
    ]),
    session.key &&
      h(
        "div.account",
        h("span.muted.one-line", `${name} · ${role} in ${workspace}`),
        button("Sign out", signOut, { kind: "quiet" }),
      ),
  ];
}

const topBarPart = () => ({
  seconds: () => 5,
  load: () => get("v1/approvals", { status: "pending", limit: MOST_COUNTED }).catch(() => null), // the page reports it
  draw: drawTopBar,
});

function leave() {
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function showPage() {
  if (!session.me) return;
  leave();
  const { parts, query } = here();
  const page = PAGES.get(parts[0]) ?? noSuchPage;
  const place = parts.slice(0, 2).join("/");
  if (place !== shownPlace) patch(main); // a tab or a filter redraws the page in place, and keeps the focus
  if (place !== shownPlace && shownPlace !== undefined) main.focus({ preventScroll: true });
  shownPlace = place;
  live(main, leaving.signal, (view) => {
    const part = page({ ...view, parts, query, refresh: () => [view, topBar].forEach((each) => each.refresh()) });
    document.title = part.title ? `${part.title} · Perdure` : "Perdure";
    return part;
  });
  topBar.refresh();
}

function onAddressChange({ oldURL }) {
  if (hasUnsavedTyping() && !confirm("Leave, and discard what you have typed?")) history.pushState(null, "", oldURL);
  else showPage();
}

function enter(me, key) {
  const signedIn = new AbortController();
  Object.assign(session, { me, key });
  topBar = live(top, signedIn.signal, topBarPart);
  addEventListener("keyrefused", () => signedIn.abort(), { once: true });
  showPage();
}

function askForKey() {
  leave();
  session.me = shownPlace = undefined;
  patch(top);
  main.replaceChildren(signInPage(Boolean(session.key), enter));
  main.querySelector("input").focus();
  if (savedKey() === session.key) forgetKey();
  session.key = null;
}

addEventListener("hashchange", onAddressChange);
addEventListener("beforeunload", (event) => hasUnsavedTyping() && event.preventDefault());
// Another tab has signed out, or in as someone else.
addEventListener("storage", () => savedKey() !== session.key && location.reload());
addEventListener("keyrefused", askForKey);
session.key = savedKey();
whoHolds(session.key).then(
  (me) => enter(me, session.key),
  (error) => {
    if (error.status === 401) askForKey();
    else
      patch(
        main,
        empty(
          "alert",
          "Perdure is not answering",
          error.message,
          button("Try again", () => location.reload()),
        ),
      );
  },
);
