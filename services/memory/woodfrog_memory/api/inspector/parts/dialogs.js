// Modal forms. A failure shows inside the form, which keeps what was typed.

import { fill, h } from "../core/dom.js";
import { sentence } from "../core/words.js";
import { valuesOf } from "./forms.js";
import { region } from "./region.js";
import { offer } from "./toasts.js";
import { button, empty, notice } from "./widgets.js";

let opened = 0;

/**
 * `submit(values)` does the work, and the dialog then closes unless it returns false.
 * With `precious`, what was typed survives Escape, and leaving the page asks first. It returns the
 * form, whose `attempt(work)` runs something else as it would `submit`.
 */
export function dialog({ title, content, confirm, submit, danger = false, precious = false }) {
  const id = `dialog-${++opened}`;
  const problem = h("div", { role: "alert" });
  const proceed = confirm && h(danger ? "button.destroy" : "button.primary", confirm);
  const form = h(
    "form",
    { onsubmit, onkeydown },
    h("h2", { id }, title),
    h("div.body", content),
    problem,
    h(
      "div.actions",
      button("Cancel", () => element.close("done")),
      proceed,
    ),
  );
  const element = h("dialog", { "aria-labelledby": id, onclose }, form);
  const initial = JSON.stringify(valuesOf(form));
  const isUnsaved = () => precious && JSON.stringify(valuesOf(form)) !== initial;
  const warn = (event) => isUnsaved() && event.preventDefault();

  function show() {
    document.body.append(element);
    element.showModal();
    addEventListener("beforeunload", warn);
  }

  function onclose() {
    element.remove();
    removeEventListener("beforeunload", warn);
    if (!element.returnValue && isUnsaved()) offer("Your text was not saved.", "Reopen", show);
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) proceed?.click();
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(submit);
  }

  async function attempt(work) {
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    fill(problem);
    try {
      if ((await work(valuesOf(form))) !== false) element.close("done");
    } catch (error) {
      fill(problem, notice("bad", sentence(error.message)));
    } finally {
      form.ariaBusy = null;
    }
  }

  show();
  return Object.assign(form, { attempt });
}

/** Searches as someone types. `find(query, signal)` gives `[value, content]` for each choice. */
export function picker({ title, explanation, query, find, confirm, submit }) {
  const box = h("input", {
    type: "search",
    value: query,
    autocomplete: "off",
    oninput: () => found.reload(),
  });
  const choice = ([value, content]) =>
    h(
      "label.choice",
      h("input", { type: "radio", name: "chosen", value, required: true }),
      content,
    );
  const found = region(async (signal) => {
    const choices = box.value.trim() ? await find(box.value, signal) : [];
    if (!choices.length) return empty("search", "Nothing to choose yet", "Try other words.");
    return h("div.card", { role: "radiogroup", "aria-label": "Choices" }, choices.map(choice));
  });
  dialog({
    title,
    content: [h("p", explanation), h("label.field", h("span", "Find"), box), found],
    confirm,
    submit({ chosen }) {
      if (!chosen) throw new Error("Choose one first.");
      return submit(chosen);
    },
  });
}
