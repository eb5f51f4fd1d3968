// Shows on every screen what is degraded, for as long as it is.

import { link } from "../core/address.js";
import { fill, h } from "../core/dom.js";
import { health, pulse } from "../core/pulse.js";
import { moment } from "../core/words.js";
import { icon } from "../parts/icons.js";
import { plainly } from "../parts/reasons.js";

/** Draws now, and again only if the troubles change, so that a screen reader says each once. */
function following(element, draw) {
  let drawn;
  const update = () => {
    const state = JSON.stringify([!health.status, health.troubles.map((each) => each.reason)]);
    if (state !== drawn) fill(element, draw(health.troubles));
    drawn = state;
  };
  pulse.addEventListener("beat", update);
  update();
  return element;
}

export function banner() {
  return following(h("div.banner", { role: "status" }), ([first, ...others]) => {
    if (!first) return null;
    const { title, effect, tone } = plainly(first);
    const since = first.since && [" Since ", moment(first.since), "."];
    return h(
      `div.${tone}`,
      icon("alert"),
      h(
        "p",
        h("strong", `${title}. `),
        effect,
        since,
        others.length > 0 && ` And ${others.length} more.`,
      ),
      h("a", { href: link("health") }, "Details"),
    );
  });
}

export function healthLink() {
  return following(h("a.health", { href: link("health") }), (troubles) => {
    const [tone, word] = troubles.length
      ? [plainly(troubles[0]).tone, health.status ? "Degraded" : "No answer"]
      : ["good", health.status && "All well"];
    return [h(`span.dot.${tone}`), "Health", h("span.faint", word)];
  });
}
