"""The queue outlasts a kill and a restore, and several replicas share it."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.extraction.talk import Talk
from tests.support.command_line import CommandLine
from tests.support.processes import wait_until
from woodfrog_memory.ledger.extraction.queue import CLAIM_SECONDS

pytestmark = pytest.mark.slow


def test_work_in_flight_survives_a_kill_and_a_restore(new_stack, own_chat, tmp_path):
    stack = new_stack(**own_chat.settings).start()
    talk, backup = Talk(stack), tmp_path / "backup.sqlite"
    talk.say("Ana has a cat.")
    own_chat.flowing.clear()
    talk.send("Bo has a dog.")
    wait_until(lambda: len(own_chat.extracted()) == 2)
    stack.client.backup(backup)
    stack.memory.kill()
    own_chat.flowing.set()
    stack.start_memory()

    CommandLine(data=tmp_path / "restored")("restore", backup)
    restored = new_stack(data=tmp_path / "restored").start()
    queue = restored.client.status().extraction
    assert (queue.pending, queue.outage.reason) == (1, "NO_EXTRACTOR")
    restored.memory.kill()
    restored.start_memory(**own_chat.settings)

    for each in (talk, Talk(restored)):
        each.say("Ana has a cat.", "Bo has a dog.")
        assert list(each.facts()) == ["Ana has a cat", "Bo has a dog"]
        assert each.frog.verify().ok
    assert Counter(own_chat.extracted()) == {"Ana has a cat.": 1, "Bo has a dog.": 3}


@pytest.mark.servers
def test_replicas_share_the_queue_and_a_late_answer_is_dropped(
    new_stack, own_chat, postgres, tmp_path
):
    settings = own_chat.settings | {"ledger_url": postgres.new_database(), "embedder": "none"}
    settings["extractor_replacements"] = "off"
    first, *others = replicas = [new_stack(**settings, data=tmp_path / n) for n in "abc"]
    first.start_memory()
    own_chat.flowing.clear()
    own_chat.answer = lambda asked: {
        "facts": [{"text": f"{text} at {asked.at}"} for text in asked.new_texts]
    }
    Talk(first).send("held")
    wait_until(own_chat.extracted)
    asked_at = time.monotonic()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: each.start_memory(), others))

    def attempts(replica, result):
        return replica.metric("woodfrog_extraction_attempts_total", result=result)

    # While a replica is alive, its claim holds however long the model takes.
    wait_until(lambda: time.monotonic() > asked_at + CLAIM_SECONDS + 2)
    assert own_chat.extracted() == ["held"]

    # A frozen replica loses its claim, and its answer comes after another's.
    first.memory.freeze()
    own_chat.flowing.set()
    Talk(others[0]).settled()
    first.memory.thaw()
    wait_until(lambda: attempts(first, "outdated"))
    assert len(Talk(first).facts()) == 1

    def converse(number):
        talk = Talk(replicas[number % 3], f"user/{number % 2}")
        for thread in range(20):
            talk.send(f"note {number % 2} {thread}", thread=str(thread))

    own_chat.requests.clear()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(converse, range(6)))
    Talk(first).settled()
    assert Counter(Counter(own_chat.extracted()).values()) == {1: 40}
    assert [len(Talk(first, f"user/{n}").facts()) for n in range(2)] == [20, 20]
    assert sum(attempts(each, "done") > 1 for each in replicas) > 1
