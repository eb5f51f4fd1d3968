// Stores a fact, replaces it, finds the new one and deletes it, over HTTP.
// Run `npm ci && npm run generate && npm start`. The second step reads the types from the service.
import { randomUUID } from "node:crypto";
import createClient from "openapi-fetch";
import type { components, paths } from "./woodfrog.js";

const { WOODFROG_URL: baseUrl = "http://127.0.0.1:7454", WOODFROG_TOKEN: token } = process.env;
const frog = createClient<paths>({
  baseUrl,
  headers: token ? { Authorization: `Bearer ${token}` } : {},
});

function ok<T>({ data, error }: { data?: T; error?: components["schemas"]["Failure"] }): T {
  if (data === undefined) throw new Error(`${error?.error.reason}: ${error?.error.message}`);
  return data;
}

const namespace = "examples/typescript";

async function remember(text: string, supersedes: string[] = []) {
  const header = { "Idempotency-Key": randomUUID() }; // Send the same one again to retry safely.
  const body = { namespace, text, supersedes, metadata: { confirmed: true } };
  return ok(await frog.POST("/v1/memories", { params: { header }, body }));
}

const porto = await remember("Ana lives in Porto");
const lisbon = await remember("Ana lives in Lisbon", [porto.memory.id]);
console.log(`${lisbon.outcome} ${lisbon.memory.id}`);
for (const memory of lisbon.superseded) console.log(`ended: ${memory.text}`);

const query = "where does Ana live?";
const found = ok(await frog.POST("/v1/search", { body: { namespace, query } }));
if (found.degraded) console.warn(`degraded (${found.reasons}): ${found.message}`);
for (const hit of found.hits) console.log(`found: ${hit.memory.text}`);

const params = { path: { id: lisbon.memory.id }, query: { namespace } };
const deleted = ok(await frog.DELETE("/v1/memories/{id}", { params }));
console.log(`deleted: ${deleted.deleted_count}`);

const gone = await frog.GET("/v1/memories/{id}", { params });
console.log(`then: ${gone.response.status} ${gone.error?.error.reason}`);
