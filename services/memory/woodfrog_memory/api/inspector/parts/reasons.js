// The reasons that a status can give, in plain words. The service's own message has the detail.

const KEYWORDS = "Search finds by keyword only. New memories are still stored.";

const REASONS = {
  UNREACHABLE: ["bad", "Woodfrog does not answer", "This page keeps trying."],
  EMBEDDER_LOADING: ["warn", "The embedding model is loading", KEYWORDS],
  EMBEDDER_OVERDUE: ["warn", "The embedding model is taking too long to load", KEYWORDS],
  EMBEDDER_UNAVAILABLE: ["warn", "The embedding model is not answering", KEYWORDS],
  MODEL_MISMATCH: ["warn", "The embedding model has changed", KEYWORDS],
  PROVIDER_UNAVAILABLE: ["warn", "The embedding provider is not answering", KEYWORDS],
  PROVIDER_KEY_REJECTED: ["warn", "The embedding provider rejects the API key", KEYWORDS],
  PROVIDER_QUOTA_SPENT: ["warn", "The quota at the embedding provider is spent", KEYWORDS],
  PROVIDER_RATE_LIMITED: [
    "warn",
    "The embedding provider asked for a pause",
    "Search by meaning may lag.",
  ],
  INDEX_UNAVAILABLE: ["warn", "The vector index is unavailable", KEYWORDS],
  INDEX_BEHIND: ["warn", "Embedding is behind", "Only keywords find the newest memories."],
  OVERLOADED: [
    "warn",
    "Woodfrog is overloaded",
    "Some calls are refused, or search by keyword only.",
  ],
  LEDGER_UNAVAILABLE: [
    "bad",
    "The database is not answering",
    "Memories cannot be read or written.",
  ],
  LEDGER_BEHIND: [
    "bad",
    "The database has lost writes",
    "Some memories that were stored are missing.",
  ],
  DISK_UNWRITABLE: [
    "bad",
    "The disk is full or read-only",
    "Memories can be read, but not written.",
  ],
};

export function plainly({ reason, message }) {
  const [tone, title, effect] = REASONS[reason] ?? ["warn", "Woodfrog is degraded", message];
  return { tone, title, effect };
}
