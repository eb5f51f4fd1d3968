// Asks for a token, over whatever else is open.

import { identify } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { sentence } from "../core/words.js";
import { input, valuesOf } from "../parts/forms.js";
import { notice } from "../parts/widgets.js";

/** Resolves once a token is accepted. `refusal` is why the previous one no longer is. */
export function signIn(refusal = null) {
  const { promise, resolve } = Promise.withResolvers();
  const problem = h("div", { role: "alert" });
  const explain = ({ message }) => {
    const unknown = message.includes("known bearer token");
    fill(
      problem,
      notice("bad", unknown ? "This token is unknown, or has been revoked." : sentence(message)),
    );
  };
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await identify(valuesOf(event.target).token.trim());
    } catch (error) {
      return explain(error);
    }
    element.remove();
    resolve();
  }
  const element = h(
    "dialog.sign-in",
    { "aria-labelledby": "sign-in", onclose: () => element.isConnected && element.showModal() },
    h(
      "form",
      { onsubmit },
      h("img", { src: "inspector/frog.svg", alt: "" }),
      h("h1", { id: "sign-in" }, "Sign in to Woodfrog"),
      h(
        "p.faint",
        "This service needs a token. Whoever runs it can make one with ",
        h("code", "woodfrog token create"),
        ".",
      ),
      input("Token", "token", "", {
        type: "password",
        required: true,
        pattern: "\\s*[!-~]+\\s*",
        title: "A token has only ASCII characters, and no spaces.",
      }),
      problem,
      h("button.primary", "Sign in"),
      h("p.faint", "Only this tab keeps the token."),
    ),
  );
  if (refusal) explain(refusal);
  document.body.append(element);
  element.showModal();
  return promise;
}
