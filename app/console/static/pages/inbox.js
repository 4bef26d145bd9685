// The approvals of all runs.

import { approvalList } from "../approvals/list.js";
import { heading } from "../lib/widgets.js";

export function inboxPage(view) {
  const list = approvalList(view, "v1/approvals");
  return {
    title: "Inbox",
    load: list.load,
    draw: (page) => [heading("Inbox", "What runs ask of you. Silence never approves."), list.draw(page)],
  };
}
