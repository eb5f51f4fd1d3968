// The small pieces that every screen is made of.

import { diff } from "../core/diff.js";
import { h } from "../core/dom.js";
import { opening, sentence } from "../core/words.js";
import { icon } from "./icons.js";
import { complain } from "./toasts.js";

// How much unchanged text a difference shows on each side of a change.
const AROUND = 160;

/** Further presses are ignored while `action` runs, and its failure is shown. */
export function button(label, action, style = "") {
  const element = h(`button${style}`, { type: "button" }, label);
  element.addEventListener("click", async () => {
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    try {
      await action();
    } catch (error) {
      complain(error);
    } finally {
      element.ariaDisabled = null;
    }
  });
  return element;
}

export function empty(picture, title, text, ...actions) {
  return h("div.empty", icon(picture), h("h2", title), h("p", text), h("div.actions", actions));
}

/** The tone is "info", "good", "warn" or "bad". */
export function notice(tone, text, ...actions) {
  return h(`div.notice.${tone}`, h("div", text), actions);
}

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export const section = (title, ...content) => h("section.section", h("h2", title), content);

/** Stored text. Its direction and its line breaks are its own. */
export const stored = (...content) => h("div.stored", { dir: "auto" }, content);

/** Pairs of a name and a value. Those without a value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export function table(headings, rows) {
  return h(
    "table.card",
    h(
      "thead",
      h(
        "tr",
        headings.map((heading) => h("th", { scope: "col" }, heading)),
      ),
    ),
    h(
      "tbody",
      rows.map((cells) =>
        h(
          "tr",
          cells.map((cell) => h("td", cell)),
        ),
      ),
    ),
  );
}

/** `after`, with what was removed and added since `before`. `only` keeps "del" or "ins" alone. */
export function difference(before, after, only = null) {
  const runs = diff(before, after).filter(({ kind }) => !only || kind === "same" || kind === only);
  return stored(
    runs.map(({ kind, text }) => {
      if (kind !== "same") return h(kind, opening(text, 20_000));
      if (text.length < 3 * AROUND) return text;
      return [opening(text, AROUND), " ", text.slice(-AROUND).toWellFormed()];
    }),
  );
}

/** What a search, or a context, says about its own coverage. */
export function coverage({ degraded, message, pending }) {
  if (degraded) {
    const text = [h("strong", "This answer may be incomplete. "), sentence(message)];
    return h("div", { "data-stale": true }, notice("warn", text));
  }
  return (
    pending > 0 && notice("info", `Not yet searchable by meaning: ${pending.toLocaleString("en")}.`)
  );
}
