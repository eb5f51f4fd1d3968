// A picture of an entity's neighbours. Relations read from left to right, and each name is a link.

import { h } from "../core/dom.js";
import { spaced } from "../core/words.js";

const MOST_ON_A_SIDE = 8;

/** `linkTo(name)` is the address of a neighbour's page. */
export function neighbourhood(name, { entities, relations }, linkTo) {
  const types = new Map(entities.map((entity) => [entity.name, entity.type]));
  const side = (near, far) => [
    ...Map.groupBy(
      relations.filter((each) => each[near] === name),
      (each) => each[far],
    ),
  ];
  const [incoming, outgoing] = [side("target", "source"), side("source", "target")];
  const rows = Math.min(MOST_ON_A_SIDE, Math.max(incoming.length, outgoing.length));
  const node = (other) => [h("strong", other), h("span", types.get(other))];

  function wing(neighbours, direction) {
    const shown = neighbours.slice(0, MOST_ON_A_SIDE);
    // In the drawing a row is 1 high, the entity is at x = 0, and its neighbours are at x = 1.
    const curve = (_neighbour, at) => {
      const y = (rows - shown.length) / 2 + at + 0.5;
      return h("path", { d: `M0 ${rows / 2}C.25 ${rows / 2} .15 ${y} .4 ${y}H1` });
    };
    const item = ([other, links]) => {
      const label = links.map((each) => spaced(each.type)).join(", ");
      return h(
        "li",
        h("span.edge", { title: label }, label),
        h("a.vertex", { href: linkTo(other), title: other }, node(other)),
      );
    };
    return (
      shown.length > 0 &&
      h(
        `div.wing.${direction}`,
        h(
          "svg",
          { viewBox: `0 0 1 ${rows}`, preserveAspectRatio: "none", "aria-hidden": "true" },
          shown.map(curve),
        ),
        h(
          "ul",
          { "aria-label": direction === "in" ? `To ${name}` : `From ${name}` },
          shown.map(item),
        ),
      )
    );
  }

  const left = [incoming, outgoing].reduce(
    (sum, each) => sum + Math.max(0, each.length - MOST_ON_A_SIDE),
    0,
  );
  return h(
    "figure.card.neighbourhood",
    h(
      "div.graph",
      { "--rows": rows },
      wing(incoming, "in"),
      h("div.vertex.centre", node(name)),
      wing(outgoing, "out"),
    ),
    left > 0 && h("figcaption.faint", `${left} more are in the list of relations.`),
  );
}
