// A namespace's memories, a page at a time.

import { addDialog } from "../actions/editing.js";
import { eraseNamespaceDialog } from "../actions/erasing.js";
import { link } from "../core/address.js";
import { call, may } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, number } from "../core/words.js";
import { memoryList } from "../parts/cards.js";
import { filterBar, isFiltered, scope } from "../parts/filters.js";
import { controls, select } from "../parts/forms.js";
import { pageOf, pager } from "../parts/pager.js";
import { region } from "../parts/region.js";
import { button, empty } from "../parts/widgets.js";

const SHOW = {
  "": "All stored",
  holding: "Those that hold",
  ended: "Those that ended",
  deleted: "Deleted ones too",
};
const ORDER = { "": "Newest first", oldest: "Oldest first" };

export function memories(params) {
  const results = region((signal) => page(params, signal));
  const bar = filterBar(
    params,
    select("Show", "show", params.show, SHOW),
    select("Order", "order", params.order, ORDER),
  );
  return [
    controls(params, results, bar),
    results,
    may("EraseNamespace") &&
      h(
        "div.afterword",
        button("Erase this namespace…", () => eraseNamespaceDialog(params.ns), ".link.danger"),
      ),
  ];
}

async function page(params, signal) {
  const ended = { valid_until: { $lte: sharedNow(params) } };
  const conditions = { ended: [ended], holding: [{ $not: ended }] }[params.show] ?? [];
  const covered = scope(params, ...conditions);
  const listed = {
    ...covered,
    ...pageOf(params),
    newest_first: !params.order,
    show_deleted: params.show === "deleted",
  };
  const [{ memories, next_page_token }, { count }] = await Promise.all([
    call("list", listed, signal),
    call("count", covered, signal),
  ]);
  if (!memories.length && !params.page) return nothing(params);
  const skipped = +params.skipped || 0;
  const range =
    (params.page || next_page_token) &&
    `${number(skipped + 1)}–${number(skipped + memories.length)} of `;
  return [
    h(
      "p.summary",
      listed.show_deleted
        ? `${counted(count)}, and those that were deleted`
        : [range, counted(count)],
      params.below && ", here and in the namespaces below",
    ),
    memoryList(memories, params.ns),
    pager(params, memories.length, next_page_token),
  ];
}

/** A page's token is only good for the filter that made it, so all pages share the first's "now". */
function sharedNow(params) {
  if (!params.page)
    params.now = ["holding", "ended"].includes(params.show) ? new Date().toISOString() : "";
  return params.now;
}

function nothing(params) {
  if (isFiltered(params) || ["holding", "ended"].includes(params.show)) {
    const clear = h(
      "a.button",
      { href: link("memories", { ns: params.ns, below: params.below }) },
      "Clear the filters",
    );
    return empty(
      "filter",
      "No memory matches",
      "A filter matches a whole value, and case counts.",
      clear,
    );
  }
  return empty(
    "memories",
    "No memories here yet",
    ["They appear when an agent stores them, or when you run ", h("code", "woodfrog import"), "."],
    may("AddMemory") && button("Add the first one", () => addDialog(params.ns), ".primary"),
  );
}
