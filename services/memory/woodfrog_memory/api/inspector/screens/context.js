// The text that an agent would get for its prompt, at any budget.

import { remember } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, number } from "../core/words.js";
import { memoryList } from "../parts/cards.js";
import { asOfField, filterBar, queryBox, question } from "../parts/filters.js";
import { controls, input, labelled } from "../parts/forms.js";
import { region } from "../parts/region.js";
import { tell } from "../parts/toasts.js";
import { button, coverage, empty, section } from "../parts/widgets.js";

const DEFAULT_BUDGET = 1500;

export function context(params) {
  params.budget ||= DEFAULT_BUDGET;
  const results = region((signal) => prompt(params, signal));
  const slide = ({ target }) => {
    exact.control.value = params.budget = target.value;
    results.reload();
  };
  const slider = h("input", {
    type: "range",
    min: 100,
    max: 4000,
    step: 50,
    value: params.budget,
    oninput: slide,
  });
  slider.addEventListener("change", () => remember(params));
  const exact = input("Tokens", "budget", params.budget, {
    type: "number",
    min: 64,
    oninput: ({ target }) => (slider.value = target.value),
  });
  const bar = filterBar(
    params,
    labelled("Budget", slider),
    exact,
    input("Current thread", "turns", params.turns, { placeholder: "None" }),
    asOfField(params),
  );
  return [
    controls(params, results, queryBox(params, "Query", "What the user just said", "Show"), bar),
    results,
  ];
}

async function prompt(params, signal) {
  if (!params.q?.trim()) {
    return empty(
      "context",
      "See what an agent would be told",
      "This is the exact text that goes into its prompt, within a budget of tokens.",
    );
  }
  const budget = +params.budget || DEFAULT_BUDGET;
  const given = await call(
    "context",
    { ...question(params), budget, thread: params.turns || undefined },
    signal,
  );
  const copy = () => navigator.clipboard.writeText(given.text).then(() => tell("Copied."));
  return [
    coverage(given),
    h(
      "div.card.prompt",
      h(
        "div.gauge",
        h("span", h("strong", number(given.tokens)), ` of ${number(budget)} tokens`),
        h("div.score", h("i.meaning", { "--share": given.tokens / budget })),
        h(
          "span.faint",
          counted(given.memories.length),
          given.omitted > 0 && `, and ${number(given.omitted)} that did not fit`,
        ),
        navigator.clipboard && button("Copy", copy),
      ),
      h("pre", given.text),
    ),
    given.memories.length > 0 &&
      section("The memories in it", memoryList(given.memories, params.ns)),
  ];
}
