// Search as an agent would, and see why each hit ranks where it does.

import { link } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { counted, day, percent } from "../core/words.js";
import { byline, headline } from "../parts/cards.js";
import { asOf, asOfField, filterBar, queryBox, question } from "../parts/filters.js";
import { checkbox, controls, select } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { breakdown, legend, scaleOf, scoreBar } from "../parts/ranking.js";
import { region } from "../parts/region.js";
import { coverage, empty, stored } from "../parts/widgets.js";

const MODES = { "": "Words and meaning", keyword: "Words only", vector: "Meaning only" };
const LIMITS = { 10: "10", 25: "25", 50: "50", 100: "100" };
const COMMON_WORDS =
  /^(?:the|and|for|are|was|can|did|does|has|have|her|his|she|you|not|wh(?:at|en|ere|ich|o|y)|how|that|this|with)$/;
// How many characters show on each side of the passage.
const AROUND = 120;

export function search(params) {
  const results = region((signal) => hits(params, signal));
  const bar = filterBar(
    params,
    select("Match", "mode", params.mode, MODES),
    select("Hits", "limit", params.limit, LIMITS),
    asOfField(params),
    checkbox("Superseded too", "ended", params.ended),
  );
  return [
    controls(params, results, queryBox(params, "Query", "Ask what the agent asked", "Search"), bar),
    results,
  ];
}

async function hits(params, signal) {
  if (!params.q?.trim()) {
    return empty(
      "search",
      "See what an agent would find",
      "Each hit shows the passage that matched, and why it ranks where it does.",
    );
  }
  const options = {
    mode: params.mode || undefined,
    limit: +params.limit || undefined,
    include_superseded: !!params.ended,
  };
  const found = await call(
    "search",
    { ...question(params), ...options, on_degraded: "allow_empty" },
    signal,
  );
  if (!found.hits.length) {
    return [
      coverage(found),
      empty("search", "Nothing found", "Try other words, another date, or fewer filters."),
    ];
  }
  const scale = scaleOf(found.hits);
  return [
    coverage(found),
    h(
      "p.summary",
      h("span", counted(found.hits.length, "hit"), params.as_of && [" as of ", day(asOf(params))]),
      h("a", { href: link("context", params) }, "See it as context"),
      legend(found.hits),
    ),
    h(
      "ol.rows.card.hits",
      found.hits.map((hit, at) => row(hit, at + 1, scale, params)),
    ),
  ];
}

function row(hit, rank, scale, { ns, q }) {
  const details = h("div.why", { hidden: true }, breakdown(hit, scale));
  const onclick = ({ currentTarget }) => {
    details.hidden = !details.hidden;
    currentTarget.ariaExpanded = String(!details.hidden);
  };
  return h(
    "li",
    h("span.rank", rank),
    h("div", headline(hit.memory, excerpt(hit, q)), byline(hit.memory, ns)),
    h(
      "div.verdict",
      scoreBar(hit, scale),
      h(
        "span",
        { title: "How likely it is to bear on the query" },
        h("strong", percent(hit.relevance)),
        " relevant",
      ),
      h(
        "button.link",
        { "aria-expanded": "false", "aria-label": `Why number ${rank}`, onclick },
        "Why",
        icon("chevron"),
      ),
    ),
    details,
  );
}

/** The passage, marked within the text around it. A short memory is its own passage. */
function excerpt({ memory, passage }, query) {
  // The API counts in code points, and JavaScript's strings do not.
  const characters = Array.from(memory.text);
  const { start, end } = passage;
  if (start === 0 && end >= characters.length) return stored(emphasised(memory.text, query));
  return stored(
    h(
      "span.faint",
      start > AROUND && "…",
      characters.slice(Math.max(0, start - AROUND), start).join(""),
    ),
    h("mark", emphasised(passage.text, query)),
    h(
      "span.faint",
      characters.slice(end, end + AROUND).join(""),
      end + AROUND < characters.length && "…",
    ),
  );
}

/** Emphasises the query's words. This only guides the eye: the service also stems them. */
function emphasised(text, query) {
  const pieces = (whole) => whole.split(/([\p{L}\p{N}\p{M}]{3,})/u);
  const wanted = new Set(
    pieces(query.toLowerCase()).filter((piece, at) => at % 2 && !COMMON_WORDS.test(piece)),
  );
  return pieces(text).map((piece) => (wanted.has(piece.toLowerCase()) ? h("b", piece) : piece));
}
