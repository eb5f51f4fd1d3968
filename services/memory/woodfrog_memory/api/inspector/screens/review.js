// What Woodfrog suspects but never decides: near-duplicates, and proposed replacements.

import { may } from "../core/api.js";
import { duplicates } from "../parts/duplicates.js";
import { proposals } from "../parts/proposals.js";
import { section } from "../parts/widgets.js";

export function review(params) {
  return [
    may("ListProposals") && section("Proposed replacements", proposals(params)),
    section("Near-duplicates", duplicates(params)),
  ];
}
