"""The protocol, against real Ollama and llama.cpp servers.

The model is far too small to write good facts, so nothing here judges what they say.
"""

import pytest

from tests.integration.extraction.talk import Talk, user
from tests.support import embedding_servers as servers
from tests.support.processes import wait_until

pytestmark = [pytest.mark.servers, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    servers.require()
    with servers.ollama(tmp_path_factory.mktemp("ollama"), threads=1, chat=True) as server:
        yield server


@pytest.fixture(scope="module", params=["ollama", "llama.cpp"])
def server(request, ollama, tmp_path_factory):
    if request.param == "ollama":
        yield ollama
    else:
        folder = tmp_path_factory.mktemp("llama")
        with servers.llama_cpp(folder, ollama, threads=1, chat=True) as server:
            yield server


def test_facts_are_drawn_and_compared(server, new_stack):
    extractor = {"extractor_url": server.url, "extractor_model": servers.CHAT_MODEL}
    stack = new_stack(**extractor, extractor_timeout=600).start()
    talk = Talk(stack)
    talk.add("Ana lives in Porto", event_time="1900-01-01T00:00:00Z")
    (said,) = talk.send(user("I moved to Lisbon.", name="Ana")).results

    wait_until(lambda: not talk.queue().pending, timeout=800)
    queue = talk.queue()
    assert (queue.failures, queue.outage) == ([], None)
    facts = talk.facts().values()
    assert facts
    assert all(fact.derived_from == [said.memory.id] and fact.event_time for fact in facts)
    assert stack.metric("woodfrog_extraction_attempts_total", result="done") >= 2


def test_a_model_that_ollama_lacks_is_an_outage(ollama, new_stack):
    talk = Talk(new_stack(extractor_url=ollama.url, extractor_model="absent").start())
    assert "extractor_model" in wait_until(lambda: talk.queue().outage).message
