"""Spans of real processes, as a collector on loopback receives them."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from opentelemetry.sdk.trace import TracerProvider

from tests.support.processes import WOODFROG, environment, free_port, wait_until
from tests.support.stack import stacks
from woodfrog import AsyncClient, Client, DegradedWarning, NotFoundError, tracing

SEARCH = "woodfrog.v1.MemoryService/SearchMemories"
EMBED = "woodfrog.v1.EmbedderService/Embed"


@dataclass
class Received:
    program: str
    span: Span

    def attribute(self, name):
        return next(pair.value for pair in self.span.attributes if pair.key == name)


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.received, self.raw = [], b""
        self.server = grpc.server(ThreadPoolExecutor(1))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, self.server)
        self.url = f"http://127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def Export(self, request, context):
        self.raw += request.SerializeToString()
        for group in request.resource_spans:
            names = {pair.key: pair.value.string_value for pair in group.resource.attributes}
            spans = [span for scope in group.scope_spans for span in scope.spans]
            self.received += [Received(names["service.name"], span) for span in spans]
        return trace_service_pb2.ExportTraceServiceResponse()

    def chain(self, parent, length):
        """The spans below a span of the application's, each the child of the one before."""
        tracing.tracer("client", self.url).flush()
        chain, above = [], parent.get_span_context().span_id.to_bytes(8)
        for _ in range(length):
            (child,) = wait_until(
                lambda above=above: [r for r in self.received if r.span.parent_span_id == above]
            )
            chain.append(child)
            above = child.span.span_id
        return chain


@pytest.fixture(scope="module")
def collector():
    collector = Collector()
    yield collector
    collector.server.stop(0)


@pytest.fixture(scope="module")
def stack(collector, tmp_path_factory):
    with stacks(tmp_path_factory.mktemp("traced")) as make, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        stack = make(otlp_endpoint=collector.url)
        stack.embedder.env["WOODFROG_OTLP_ENDPOINT"] = collector.url
        stack.start().client.add("the zeppelin is in the hangar")
        yield stack


@pytest.fixture
def frog(stack, collector):
    with Client(stack.target, otlp_endpoint=collector.url) as frog:
        yield frog


def application_span():
    return TracerProvider().get_tracer("app").start_as_current_span("turn")


@pytest.mark.parametrize("kind", ["blocking", "asyncio"])
def test_one_trace_runs_from_the_application_to_the_embedder(stack, collector, frog, kind):
    async def search():
        async with AsyncClient(stack.target, otlp_endpoint=collector.url) as client:
            with pytest.raises(NotFoundError):
                await client.get("absent")
            with application_span() as parent:
                return parent, await client.search("zeppelin")

    if kind == "asyncio":
        parent, found = asyncio.run(search())
    else:
        with application_span() as parent:
            found = frog.search("zeppelin")

    chain = collector.chain(parent, 4)
    assert [(each.program, each.span.name, each.span.kind) for each in chain] == [
        ("woodfrog-client", SEARCH, Span.SPAN_KIND_CLIENT),
        ("woodfrog-memory", SEARCH, Span.SPAN_KIND_SERVER),
        ("woodfrog-memory", EMBED, Span.SPAN_KIND_CLIENT),
        ("woodfrog-embedder", EMBED, Span.SPAN_KIND_SERVER),
    ]
    assert chain[1].attribute("woodfrog.hits").int_value == len(found.hits) == 1


def test_spans_hold_reasons_and_no_text_query_id_or_namespace(collector, frog):
    with application_span() as adding:
        frog.add("marzipan", namespace="marzipan", id="marzipan", metadata={"k": "marzipan"})
    with application_span() as searching:
        frog.search("marzipan", namespace="marzipan")
    with application_span() as failing, pytest.raises(NotFoundError, match="marzipan"):
        frog.get("marzipan-2", namespace="marzipan")

    collector.chain(adding, 4), collector.chain(searching, 4)
    for end in collector.chain(failing, 2):
        assert end.attribute("error.type").string_value == "NOT_FOUND"
    assert b"marzipan" not in collector.raw


def test_a_degraded_search_shows_its_reason_and_the_way_back_is_untouched(stack, collector, frog):
    stack.embedder.set(refuse="PROVIDER_UNAVAILABLE")
    with application_span() as parent, pytest.warns(DegradedWarning):
        frog.search("zeppelin")
    stack.embedder.set(refuse=None)

    served = collector.chain(parent, 2)[1]
    assert served.attribute("woodfrog.degraded").bool_value
    (reason,) = served.attribute("woodfrog.reasons").array_value.values
    assert reason.string_value == "PROVIDER_UNAVAILABLE"
    stack.wait_until_whole()


def test_a_command_sends_its_span_before_it_exits_and_probes_send_none(stack, collector):
    command = [WOODFROG, "count", "--target", stack.target, "--otlp-endpoint", collector.url]
    subprocess.run(command, check=True, capture_output=True)

    roots = {(r.program, r.span.name) for r in collector.received if not r.span.parent_span_id}
    assert ("woodfrog-client", "woodfrog.v1.MemoryService/CountMemories") in roots
    assert not [name for _, name in roots if name == EMBED or name.endswith("GetStatus")]


@pytest.mark.slow
def test_a_collector_that_is_away_fails_no_call(stack):
    away = environment(target=stack.target, otlp_endpoint=f"http://127.0.0.1:{free_port()}")
    done = subprocess.run([WOODFROG, "search", "zeppelin"], env=away, capture_output=True)
    assert (done.returncode, b"hangar" in done.stdout) == (0, True)


def test_opentelemetry_is_not_imported_unless_it_is_configured(stack):
    program = (
        "import sys, woodfrog, woodfrog_memory.main; woodfrog.Client().search('zeppelin'); "
        "print([name for name in sys.modules if name.startswith('opentelemetry')])"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], env=environment(target=stack.target), text=True
    )
    assert output == "[]\n"
