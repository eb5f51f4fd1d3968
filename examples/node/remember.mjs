// Stores a memory, finds it and deletes it. Run `npm ci && node remember.mjs [PROTO_FOLDER]`.
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const { WOODFROG_TARGET: target = "127.0.0.1:7450", WOODFROG_TOKEN: token } = process.env;
const protos = process.argv[2] ?? fileURLToPath(new URL("../../protos", import.meta.url));

const definition = protoLoader.loadSync("woodfrog/v1/memory.proto", {
  includeDirs: [protos],
  longs: String,
  enums: String,
  defaults: true,
});
const { MemoryService } = grpc.loadPackageDefinition(definition).woodfrog.v1;
const client = new MemoryService(target, grpc.credentials.createInsecure(), {
  // With gRPC's default backoff, a client notices the end of an outage minutes late.
  "grpc.max_reconnect_backoff_ms": 1000,
  "grpc.enable_http_proxy": 0,
});

function call(method, request) {
  const headers = new grpc.Metadata();
  if (token) headers.set("authorization", `Bearer ${token}`);
  return promisify(client[method]).call(client, request, headers, { deadline: Date.now() + 30_000 });
}

const namespace = "examples/node";
try {
  const added = await call("addMemory", {
    memory: { namespace, text: "Ana is allergic to peanuts", metadataJson: '{"severity": 3}' },
    requestId: randomUUID(), // Send the same one again to retry safely.
  });
  console.log(`${added.outcome} ${added.memory.id}`);

  const found = await call("searchMemories", { namespace, query: "what can't Ana eat?" });
  if (found.degraded) console.warn(`degraded (${found.reasons}): ${found.message}`);
  for (const hit of found.hits) console.log(`found: ${hit.memory.text}`);

  const { id, version } = added.memory;
  const deleted = await call("deleteMemory", { namespace, id, ifVersion: version });
  console.log(`deleted: ${deleted.deletedCount}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  client.close();
}
