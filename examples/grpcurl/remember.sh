#!/bin/sh
# Stores a memory, finds it and deletes it. The service describes itself, so no proto is needed.
set -eu
export WOODFROG_TOKEN="${WOODFROG_TOKEN:-}"

call() {
    # grpcurl expands the token itself, which keeps it out of the list of processes.
    # shellcheck disable=SC2016
    grpcurl -plaintext -max-time 30 -emit-defaults \
        -expand-headers -H 'authorization: Bearer ${WOODFROG_TOKEN}' \
        -d "$2" "${WOODFROG_TARGET:-127.0.0.1:7450}" "woodfrog.v1.MemoryService/$1"
}

call AddMemory '{
  "memory": {"namespace": "examples/grpcurl", "id": "diet", "text": "Ana is allergic to peanuts"},
  "on_conflict": "ON_CONFLICT_OVERWRITE"
}'
call SearchMemories '{"namespace": "examples/grpcurl", "query": "What is Ana unable to eat?"}'
call DeleteMemory '{"namespace": "examples/grpcurl", "id": "diet"}'
