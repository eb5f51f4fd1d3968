// Moves through a listing. The API's pages only lead forwards, so the way back is remembered here.

import { current, link } from "../core/address.js";
import { h } from "../core/dom.js";

export const PAGE_SIZE = 50;

/** For a page's token, the address of the page before it. */
const earlier = new Map();

export const pageOf = (params) => ({ page_size: PAGE_SIZE, page_token: params.page || undefined });

export function pager(params, shown, nextToken) {
  const to = (page, skipped) => link(current().screen, { ...params, page, skipped });
  if (nextToken) earlier.set(nextToken, to(params.page, params.skipped));
  const back = earlier.get(params.page);
  if (!params.page && !nextToken) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    params.page && h("a.button", { href: back ?? to() }, back ? "Previous" : "First page"),
    nextToken && h("a.button", { href: to(nextToken, (+params.skipped || 0) + shown) }, "Next"),
  );
}
