// Asks for the service's status every few seconds, while the tab is visible.

import { call } from "./api.js";

// Guessed: often enough to feel live, and rarely enough that an open tab costs the service nothing.
const EVERY_MS = 3000;
const PATIENCE_MS = 10_000;

/** "beat" after every answer or failure, and "recovered" when trouble has ended. */
export const pulse = new EventTarget();

/** The latest status, and what is wrong now as `{ reason, message, since }`. */
export const health = { status: null, troubles: [] };

export async function listen() {
  if (!document.hidden) await beat();
  setTimeout(listen, EVERY_MS);
}

async function beat() {
  const before = health.troubles;
  try {
    health.status = await call("status", {}, AbortSignal.timeout(PATIENCE_MS));
    health.troubles = health.status.degradations;
  } catch ({ reason, message }) {
    if (reason === "UNAUTHENTICATED") return;
    const since = before.find((each) => each.reason === reason)?.since ?? new Date().toISOString();
    health.status = null;
    health.troubles = [{ reason, message, since }];
  }
  pulse.dispatchEvent(new Event("beat"));
  const remains = ({ reason }) => health.troubles.some((each) => each.reason === reason);
  if (!before.every(remains)) pulse.dispatchEvent(new Event("recovered"));
}
