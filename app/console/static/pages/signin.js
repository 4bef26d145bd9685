// Signing in with an API key.

import { whoHolds } from "../lib/api.js";
import { form, submitButton } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { saveKey } from "../lib/session.js";
import { checkbox, field, notice } from "../lib/widgets.js";

export function signInPage(hadKey, enter) {
  async function signIn({ key, stay }) {
    const me = await whoHolds(key.trim()).catch((error) => {
      throw error.status === 401 ? new Error("This key is unknown, or has been revoked.") : error;
    });
    saveKey(key.trim(), Boolean(stay));
    enter(me, key.trim());
  }

  const input = h("input", {
    name: "key",
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
  });
  const body = [
    h("img", { src: "console/logo.svg", alt: "" }),
    h("h1", "Sign in to Perdure"),
    hadKey && notice("warn", "Your key is no longer accepted."),
    field("API key", input, ["Whoever runs this server makes one: ", h("code", "perdure keys create")]),
    checkbox("Stay signed in on this device", { name: "stay" }),
  ];
  return h("div.card.signin", form(body, submitButton("Sign in"), signIn));
}
