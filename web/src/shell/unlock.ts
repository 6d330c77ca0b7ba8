import { Client } from "../api/client";
import { problemOf } from "../api/failure";
import { h } from "../common/dom";
import { capitalized } from "../common/format";

const REFUSED = "The server does not accept this token. It may be mistyped or revoked.";

/** Null if the server accepts it. */
async function objectionTo(token: string): Promise<string | null> {
  if (!/^[!-~]+$/.test(token)) return REFUSED; // it could not be put in a header
  try {
    await new Client(token).status();
    return null;
  } catch (error) {
    const { code, cause } = problemOf(error);
    return code === "unauthenticated" ? REFUSED : capitalized(cause);
  }
}

/** Asks for a token until the server accepts one. `lapsed` says that the last one stopped working. */
export function tokenPrompt(lapsed: boolean, onToken: (token: string) => void): HTMLElement {
  // It has no name, so no way of submitting the form could put it in a URL.
  const field = h("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "off",
    placeholder: "varve_…",
  });
  const message = h(
    "p",
    { class: "objection", role: "alert" },
    lapsed && "Your token is no longer accepted.",
  );
  const submit = h("button", { class: "button primary" }, "Unlock");

  async function check(event: Event): Promise<void> {
    event.preventDefault();
    const token = field.value.trim();
    submit.disabled = true;
    const objection = await objectionTo(token);
    submit.disabled = false;
    if (objection === null) return onToken(token);
    message.textContent = objection;
    field.select();
  }

  requestAnimationFrame(() => field.focus());
  return h(
    "main",
    { class: "unlock" },
    h(
      "form",
      { class: "card", on: { submit: (event) => void check(event) } },
      h("img", { src: "console/icon.svg", alt: "", width: 44, height: 44 }),
      h("h1", {}, "This server is locked"),
      h("p", {}, "Enter an access token. This tab keeps it until you sign out or close it."),
      h("label", { for: "token" }, "Token"),
      field,
      message,
      submit,
      h(
        "p",
        { class: "hint" },
        "An admin makes one with ",
        h("code", {}, "varve token create"),
        ".",
      ),
    ),
  );
}
