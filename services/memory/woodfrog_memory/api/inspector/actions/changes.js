// Writes that take one press. Each names the version that was on the screen, and can be undone.

import { write } from "../core/api.js";
import { tell } from "../parts/toasts.js";

export const exactly = ({ namespace, id, version }) => ({ namespace, id, if_version: version });

/** Undoes the write that made this version. */
export const stepBack = (memory) =>
  write("rollback", { ...exactly(memory), version: memory.version - 1 });

/** Reports a write that may have made a new version. */
export function tellWritten(text, { memory, outcome }) {
  if (outcome === "unchanged") tell("Nothing changed.");
  else tell(text, () => stepBack(memory));
}

export async function remove(memory) {
  const { memories } = await write("delete", exactly(memory));
  tell("Deleted.", () => write("undelete", exactly(memories[0])));
}

export async function undelete(memory) {
  const restored = await write("undelete", exactly(memory));
  tell("Restored.", () => write("delete", exactly(restored.memory)));
}

export async function rollBack(memory, version) {
  const written = await write("rollback", { ...exactly(memory), version });
  tellWritten(
    `Version ${version} is current again, as version ${written.memory.version}.`,
    written,
  );
}

export async function reinstate(memory) {
  tellWritten("It holds again.", await write("update", { ...exactly(memory), valid_until: null }));
}

export async function supersede(memory, by) {
  const { superseded, outcome } = await write("supersede", { ...exactly(memory), by });
  tellWritten("Superseded.", { memory: superseded[0], outcome });
}

/** The ids of the memories that it is not a duplicate of. */
export const distinctFrom = ({ metadata }) =>
  Array.isArray(metadata.distinct_from) ? metadata.distinct_from : [];

/** Records that two memories are not duplicates, so that they are not paired again. */
export async function tellApart(first, second) {
  const metadata = { ...second.metadata, distinct_from: [...distinctFrom(second), first.id] };
  const written = await write("update", { ...exactly(second), metadata });
  tellWritten("Dismissed. These two will not be paired again.", written);
}

export async function acceptProposal({ old, new: newer }) {
  const { memory, superseded } = await write("accept_proposal", { ...exactly(old), by: newer.id });
  tell("Superseded.", async () => {
    for (const each of [...superseded, memory]) await stepBack(each);
  });
}

export async function dismissProposal({ old: { namespace, id }, new: newer }) {
  tellWritten(
    "Dismissed. Both go on holding.",
    await write("dismiss_proposal", { namespace, id, by: newer.id }),
  );
}
