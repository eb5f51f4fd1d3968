"""Replicas on one PostgreSQL share each quota."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest

from woodfrog import QuotaError
from woodfrog.v1 import memory_pb2, memory_pb2_grpc

pytestmark = pytest.mark.servers

RATE, SECONDS = 5, 6
QUOTAS = {"full": {"memories": 40}, "full/*": {"bytes": 999}, "busy": {"requests_per_second": RATE}}


def test_replicas_together_keep_to_a_quota(new_stack, postgres, tmp_path):
    shared = {"ledger_url": postgres.new_database(), "quotas": json.dumps(QUOTAS)}
    made = [new_stack(data=tmp_path / str(n), embedder="none", **shared) for n in range(2)]

    def churn(number):
        frog, here, kept = made[number % 2].client, {"namespace": f"full/{number}"}, 0
        with suppress(QuotaError):
            while True:
                frog.add_many([{"id": f"{kept}", "text": "x"}], **here)
                kept += 1
                if kept % 3 == 0:
                    frog.delete("0", **here)
                    kept -= 1
                    frog.add_many([{"id": "0", "text": "y"}], **here)
                    kept += 1
        return kept

    def hammer(stack):
        served, request = 0, memory_pb2.CountMemoriesRequest(namespace="busy")
        with grpc.insecure_channel(stack.target) as channel:
            while time.monotonic() < began + SECONDS:
                with suppress(grpc.RpcError):
                    memory_pb2_grpc.MemoryServiceStub(channel).CountMemories(request, timeout=10)
                    served += 1
                time.sleep(0.02)
        return served

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: each.start_memory(), made))
        assert sum(pool.map(churn, range(8))) == 40
        began = time.monotonic()
        served = list(pool.map(hammer, made))
    frog = made[0].client
    assert frog.count(namespace="full", include_children=True) == 40
    assert frog.usage(namespace="full").memories == 40
    # Each may begin with a burst. Replicas that did not share would serve twice the rate.
    assert min(served) > 0
    assert sum(served) <= RATE * (SECONDS + 3), served
