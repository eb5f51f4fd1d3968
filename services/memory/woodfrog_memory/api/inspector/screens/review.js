// What Woodfrog suspects but never decides: near-duplicates, and proposed replacements.

import { duplicates } from "../parts/duplicates.js";
import { section } from "../parts/widgets.js";

export function review(params) {
  return [section("Near-duplicates", duplicates(params))];
}
