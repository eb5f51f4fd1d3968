// The filters that listing, searching and context share, and the API's arguments for them.

import { h } from "../core/dom.js";
import { parseTyped } from "../core/json.js";
import { timezone } from "../core/words.js";
import { checkbox, input, select } from "./forms.js";
import { icon } from "./icons.js";

export const ROLES = { user: "User", assistant: "Assistant", tool: "Tool", system: "System" };

const EQUAL = {
  type: "Type",
  tags: "Tag",
  author: "Author",
  entities: "Entity",
  thread: "Thread",
  source: "Source",
};

export const isFiltered = (params) =>
  [...Object.keys(EQUAL), "role", "space", "where"].some((name) => params[name]);

/** A row of a screen's own controls, and the filters in a panel that opens below it. */
export function filterBar(params, ...own) {
  const panel = h(
    "div.filters.card",
    { id: "filters", hidden: !isFiltered(params) },
    Object.entries(EQUAL).map(([name, label]) => input(label, name, params[name])),
    select("Role", "role", params.role, { "": "Any", ...ROLES }),
    input("Space", "space", params.space, { placeholder: "default" }),
    input("Any other filter, as JSON", "where", params.where, {
      class: "code",
      placeholder: '{"metadata.severity": {"$gte": 3}}',
    }),
    checkbox("Include the namespaces below", "below", params.below),
  );
  const toggle = () => {
    panel.hidden = !panel.hidden;
    opener.ariaExpanded = String(!panel.hidden);
  };
  const opener = h(
    "button",
    {
      type: "button",
      "aria-controls": "filters",
      "aria-expanded": String(!panel.hidden),
      onclick: toggle,
    },
    icon("filter"),
    "Filters",
  );
  return [h("div.bar", own, opener), panel];
}

/** The arguments that say which memories a call covers. `also` holds further conditions. */
export function scope(params, ...also) {
  const equal = [...Object.keys(EQUAL), "role", "space"].filter((name) => params[name]);
  const conditions = [...equal.map((name) => ({ [name]: params[name] })), ...also];
  if (params.where) conditions.push(parseTyped("The filter", params.where));
  return {
    namespace: params.ns,
    include_children: !!params.below,
    filter: conditions.length ? { $and: conditions } : undefined,
  };
}

export const asOfField = (params) =>
  input("As of", "as_of", params.as_of, { type: "date", max: "9998-12-31" });

/** A date stands for the end of that day, here. */
export function asOf({ as_of }) {
  if (!as_of) return undefined;
  const end = new Date(`${as_of}T23:59:59.999`);
  if (Number.isNaN(+end)) throw new Error(`${as_of} is not a date. Write it as 2025-06-30.`);
  return end.toISOString();
}

/** The arguments that a search and a context share. */
export function question(params) {
  return {
    ...scope(params),
    query: params.q,
    space: params.space || undefined,
    as_of: asOf(params),
    timezone,
  };
}

export function queryBox(params, label, placeholder, action) {
  const properties = {
    name: "q",
    type: "search",
    value: params.q,
    placeholder,
    autocomplete: "off",
  };
  return h(
    "div.query",
    icon("search"),
    h("input", { ...properties, "aria-label": label, dir: "auto", "data-first": true }),
    h("button.primary", action),
  );
}
