// A namespace's threads, the most recently written first.

import { link } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, began, opening } from "../core/words.js";
import { region } from "../parts/region.js";
import { button, empty, stored } from "../parts/widgets.js";

const AT_A_TIME = 20;

export function threads({ ns, below }) {
  // The API lists memories. Each call skips the threads that are known, so it finds a new one.
  const latest = new Map();
  let [wanted, more] = [AT_A_TIME, true];
  const list = region(async (signal) => {
    while (more && latest.size < wanted) {
      const known = Map.groupBy(latest.values(), (memory) => memory.thread);
      const filter = { thread: { $exists: true, ...(known.size && { $nin: [...known.keys()] }) } };
      const request = {
        namespace: ns,
        include_children: !!below,
        filter,
        newest_first: true,
        page_size: 200,
      };
      const { memories, next_page_token } = await call("list", request, signal);
      for (const memory of memories) {
        const key = JSON.stringify([memory.namespace, memory.thread]);
        if (!latest.has(key)) latest.set(key, memory);
      }
      more = !!next_page_token;
    }
    if (!latest.size) {
      return empty("threads", "No threads here yet", [
        "A thread is a conversation or a document. ",
        h("code", "add_messages"),
        " stores a chat as one.",
      ]);
    }
    const showMore = () => {
      wanted += AT_A_TIME;
      return list.reload();
    };
    return [
      h(
        "ul.rows.card",
        [...latest.values()].slice(0, wanted).map((memory) => row(memory, ns)),
      ),
      (more || latest.size > wanted) && h("div.pager", button("Show more", showMore)),
    ];
  });
  return list;
}

function row(last, ns) {
  const speaker = last.author ?? last.role;
  return h(
    "li",
    h(
      "a.headline",
      { href: link("thread", { ns: last.namespace, thread: last.thread }) },
      h("strong", last.thread),
    ),
    h("div.faint", stored(speaker && `${speaker}: `, opening(last.text, 160))),
    h("div.byline", last.namespace !== ns && h("span.code", last.namespace), ago(began(last))),
  );
}
