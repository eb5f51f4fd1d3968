"""Deadlines, push-back and the body's limit, against a real service."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.support.http import connect, failure, ok
from tests.support.processes import wait_until
from tests.support.stack import stacks
from woodfrog import limits


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """With room for one write at a time."""
    with stacks(tmp_path_factory.mktemp("limits")) as make:
        yield make(http_port="auto", max_writes=1, query_deadline=60).start()


@pytest.fixture
def api(stack):
    with connect(stack.port) as client:
        yield client


@contextmanager
def stalled(stack):
    """A single add waits for the embedder, and holds its place in the queue meanwhile."""
    stack.embedder.freeze()
    try:
        yield
    finally:
        stack.embedder.thaw()


def writes_in_flight(stack):
    return stack.metric("woodfrog_writes_in_flight")


@contextmanager
def unfinished_post(stack, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", stack.port + 4, timeout=60)) as connection:
        connection.putrequest("POST", "/v1/memories")
        for name, value in {"Content_Type": "application/json", **headers}.items():
            connection.putheader(name.replace("_", "-"), value)
        connection.endheaders()
        yield connection


def refusal(connection):
    reply = connection.getresponse()
    return reply.status, json.load(reply)["error"]["reason"]


def test_a_body_stated_to_be_too_large_is_refused_before_any_of_it_is_sent(stack):
    with unfinished_post(stack, Content_Length=limits.MESSAGE_BYTES + 1) as connection:
        assert refusal(connection) == (413, "LIMIT_EXCEEDED")


def test_a_body_of_unstated_length_is_refused_as_it_passes_the_limit(stack):
    with unfinished_post(stack, Transfer_Encoding="chunked") as connection:
        size = limits.MESSAGE_BYTES + 1
        connection.send(b"%x\r\n%b\r\n" % (size, b" " * size))
        assert refusal(connection) == (413, "LIMIT_EXCEEDED")


def test_a_caller_that_sends_all_of_too_large_a_body_still_reads_why(api):
    reply = api.post("/v1/memories", json={"text": "x" * (2 * limits.MESSAGE_BYTES)})
    assert failure(reply) == (413, "LIMIT_EXCEEDED")


def test_the_limits_inside_a_body_are_those_of_grpc(api):
    longest = {"text": "x" * limits.TEXT_BYTES, "validate_only": True}
    assert ok(api.post("/v1/memories", json=longest))["memory"]["text"] == longest["text"]
    for path, body in (
        ("memories", {"text": longest["text"] + "x"}),
        ("add_many", {"memories": [{"text": "x"}] * (limits.BATCH_ITEMS + 1)}),
        ("search", {"query": "x", "limit": 1 << 30}),
    ):
        assert failure(api.post(f"/v1/{path}", json=body)) == (400, "LIMIT_EXCEEDED"), path


def test_a_full_queue_says_when_to_come_back(stack, api, namespace):
    def add(text):
        return api.post("/v1/memories", json={"text": text, "namespace": namespace})

    with ThreadPoolExecutor(1) as pool:
        with stalled(stack):
            first = pool.submit(add, "first")
            wait_until(lambda: writes_in_flight(stack))
            refused = add("second")
        ok(first.result())
    assert (failure(refused), refused.headers["Retry-After"]) == ((429, "OVERLOADED"), "1")
    assert ok(add("second"))["outcome"] == "created"


def test_the_deadline_reaches_the_service_which_answers_by_keyword_within_it(stack, api, namespace):
    stack.client.add("Ana keeps bees", namespace=namespace)
    with stalled(stack):
        asked = {"query": "bees", "namespace": namespace, "timeout": 2}
        found = ok(api.post("/v1/search", json=asked))
    assert (len(found["hits"]), found["reasons"]) == (1, ["EMBEDDER_SLOW"])


def test_a_write_past_its_deadline_names_the_key_that_repeats_it_safely(api, namespace):
    body = {"text": "once", "namespace": namespace}
    late = api.post("/v1/memories", json=body | {"timeout": 1e-9})
    assert failure(late) == (504, "TIMEOUT")
    key = {"Idempotency-Key": late.json()["error"]["details"]["request_id"]}
    ok(wait_until(lambda: _unless_busy(api.post("/v1/memories", json=body, headers=key))))
    assert ok(api.get("/v1/count", params={"namespace": namespace})) == {"count": 1}


def _unless_busy(reply):
    return reply.status_code != 429 and reply


def test_a_call_is_cancelled_when_its_caller_leaves(stack, api, namespace):
    def cancelled():
        labels = {"grpc_method": "AddMemory", "grpc_code": "Canceled"}
        return stack.metric("grpc_server_handled_total", **labels)

    before = cancelled()
    with stalled(stack):
        with pytest.raises(httpx.ReadTimeout):
            api.post("/v1/memories", json={"text": "x", "namespace": namespace}, timeout=0.5)
        wait_until(lambda: cancelled() > before, timeout=20)
    assert (writes_in_flight(stack), stack.client.count(namespace=namespace)) == (0, 0)
