// A thread, read as a conversation.

import { link, memoryLink } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { began, counted, moment, opening } from "../core/words.js";
import { standing } from "../parts/cards.js";
import { ROLES } from "../parts/filters.js";
import { region } from "../parts/region.js";
import { button, empty, stored } from "../parts/widgets.js";

const AT_A_TIME = 200;
// How far to read on, to reach the message that the address points at.
const MOST_TO_REACH = 2000;

export function thread({ ns: namespace, thread: name, at, order }) {
  const scope = { namespace, filter: { thread: name ?? "" } };
  let wanted = AT_A_TIME;
  const page = region(async (signal) => {
    const turns = [];
    const isShort = () =>
      turns.length <
      (at && !turns.some(({ id }) => id === at) ? Math.max(wanted, MOST_TO_REACH) : wanted);
    let page_token;
    do {
      const listed = await call(
        "list",
        { ...scope, newest_first: !!order, page_size: AT_A_TIME, page_token },
        signal,
      );
      turns.push(...listed.memories);
      page_token = listed.next_page_token;
    } while (page_token && isShort());
    if (!turns.length)
      return empty("threads", "This thread is empty", "Its messages may have been deleted.");

    const { count } = await call("count", scope, signal);
    const showMore = () => {
      wanted = turns.length + AT_A_TIME;
      return page.reload();
    };
    const more =
      page_token &&
      h("div.pager", button(order ? "Show earlier messages" : "Show later messages", showMore));
    const otherEnd = link("thread", { ns: namespace, thread: name, order: !order && "latest" });
    if (order) turns.reverse();
    const speakers = [...new Set(turns.map((turn) => turn.author))];
    return [
      h("h2.name", name),
      h(
        "p.summary",
        counted(count, "message"),
        page_token && h("a", { href: otherEnd }, order ? "Go to the start" : "Go to the end"),
      ),
      order && more,
      h(
        "ol.conversation",
        turns.map((turn) => message(turn, speakers, at)),
      ),
      !order && more,
    ];
  });
  const reveal = () =>
    page
      .querySelector(order ? ".conversation > :last-child" : "[aria-current]")
      ?.scrollIntoView({ block: "center" });
  page.addEventListener("loaded", reveal, { once: true });
  return page;
}

function message(turn, speakers, at) {
  // In a chat between two people who have no roles, the second takes the user's side.
  const side =
    turn.role ?? (speakers.length === 2 && turn.author === speakers[1] ? "user" : "assistant");
  return h(
    `li.${side}`,
    { "aria-current": turn.id === at && "true" },
    h(
      "div.byline",
      h("strong", turn.author ?? ROLES[turn.role]),
      h("a", { href: memoryLink(turn) }, moment(began(turn))),
      standing(turn),
    ),
    stored(opening(turn.text, 4000)),
  );
}
