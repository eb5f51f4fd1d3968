// Light or dark: as the system has it, unless someone chooses.

import { h } from "../core/dom.js";

const KEY = "woodfrog.theme";
const THEMES = { system: "System", light: "Light", dark: "Dark" };
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(KEY) ?? "system";

export function themeSwitch() {
  const onchange = ({ target }) => localStorage.setItem(KEY, (root.dataset.theme = target.value));
  const option = ([value, label]) =>
    h(
      "label",
      h("input", { type: "radio", name: "theme", value, checked: value === root.dataset.theme }),
      label,
    );
  return h(
    "div.segments",
    { role: "radiogroup", "aria-label": "Theme", onchange },
    Object.entries(THEMES).map(option),
  );
}
