// The namespaces as a tree. A branch's count includes everything below it.

import { current, go, link } from "../core/address.js";
import { call, identity } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { health, pulse } from "../core/pulse.js";
import { number } from "../core/words.js";
import { icon } from "../parts/icons.js";
import { region } from "../parts/region.js";
import { SCREENS } from "../screens/index.js";

// Guessed: a store with a namespace for each user must not fill the page or slow it.
const MOST_LOADED = 10_000;
const MOST_IN_A_BRANCH = 100;
const MOST_FOLLOWED = 1000;
const OPEN_UP_TO = 30;

const listing = (more, signal) =>
  call("namespaces", { prefix: identity.prefix ?? "", ...more }, signal);

/** Where to begin if the address names no namespace. */
export async function firstNamespace() {
  // The tree reports a failure.
  const first = await listing({ page_size: 1 }).then(
    ({ namespaces }) => namespaces[0],
    () => null,
  );
  return { ns: first?.name ?? identity.prefix ?? "default" };
}

async function loadAll(signal) {
  const all = [];
  let page_token;
  do {
    const page = await listing({ page_token }, signal);
    all.push(...page.namespaces);
    page_token = page.next_page_token;
  } while (page_token && all.length < MOST_LOADED);
  return { all, partial: !!page_token };
}

/** A token's prefix is one node, since the token may not look at what is above it. */
function grow(namespaces) {
  const [root, { prefix }] = [{ children: new Map(), count: 0 }, identity];
  for (const { name, count } of namespaces) {
    const segments = prefix
      ? [prefix, ...name.slice(prefix.length).split("/").slice(1)]
      : name.split("/");
    let node = root;
    for (const label of segments) {
      const path = node.path ? `${node.path}/${label}` : label;
      if (!node.children.has(label))
        node.children.set(label, { label, path, count: 0, children: new Map() });
      node = node.children.get(label);
      node.count += count;
    }
  }
  return root;
}

export function namespaceTree() {
  const toggled = new Map();
  let [loaded, chosen] = [{ all: [], partial: false }, null];
  let list = h("div");
  const box = h("input", {
    type: "search",
    placeholder: "Find a namespace",
    "aria-label": "Find a namespace",
    oninput: draw,
  });

  /** The same tab, in another namespace. */
  const address = (ns, below) =>
    link(SCREENS.get(current().screen)?.tab ?? "memories", { ns, below });

  function branch(node) {
    const children = [...node.children.values()];
    const shown = children.filter((child, at) => at < MOST_IN_A_BRANCH || leadsToChosen(child));
    const hidden = children.length - shown.length;
    return h(
      "ul",
      shown.map(item),
      hidden > 0 && h("li.faint", `${number(hidden)} more. Type to find one.`),
    );
  }

  function leadsToChosen({ path }) {
    return !!chosen && `${chosen}/`.startsWith(`${path}/`);
  }

  function item(node) {
    const { label, path, count, children } = node;
    const open =
      toggled.get(path) ?? (leadsToChosen(node) || !!box.value || loaded.all.length <= OPEN_UP_TO);
    const onclick = () => {
      toggled.set(path, !open);
      const redrawn = item(node);
      element.replaceWith(redrawn);
      redrawn.querySelector("button").focus();
    };
    const element = h(
      "li",
      h(
        "div.node",
        children.size > 0 &&
          h(
            "button",
            { "aria-label": `Below ${path}`, "aria-expanded": String(open), onclick },
            icon("chevron"),
          ),
        h(
          "a",
          {
            href: address(path, children.size && 1),
            title: path,
            "aria-current": path === chosen && "true",
          },
          h("span", label),
          " ",
          h("span.count", number(count)),
        ),
      ),
      children.size > 0 && open && branch(node),
    );
    return element;
  }

  function draw() {
    const wanted = box.value.trim().toLowerCase();
    const matching = loaded.all.filter(({ name }) => name.toLowerCase().includes(wanted));
    return fill(
      list,
      branch(grow(matching)),
      !matching.length &&
        h(
          "p.faint",
          wanted ? "None match. Press Enter to open this name." : "None holds a memory yet.",
        ),
      loaded.partial &&
        h(
          "p.faint",
          `Only the first ${number(MOST_LOADED)} are listed and counted. Type a full name and press Enter.`,
        ),
    );
  }

  function onsubmit(event) {
    event.preventDefault();
    if (box.value.trim()) go(address(box.value.trim()));
    box.value = "";
  }

  const tree = region(async (signal) => {
    loaded = await loadAll(signal);
    list = h("div");
    return draw();
  });

  // The counts follow what agents write, unless there are so many namespaces that this would cost.
  let total = health.status?.memory_count;
  pulse.addEventListener("beat", () => {
    const before = total;
    total = health.status?.memory_count ?? total;
    const cheap = tree.isConnected && loaded.all.length <= MOST_FOLLOWED;
    if (cheap && before !== undefined && total !== before) tree.reload({ quietly: true });
  });
  return {
    element: h("nav.tree", { "aria-label": "Namespaces" }, h("form", { onsubmit }, box), tree),
    mark(ns) {
      chosen = ns;
      draw();
    },
  };
}
