"""Several memory services on one PostgreSQL."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.fake_embedder import FakeEmbedder
from tests.support.processes import free_port, wait_until
from tests.support.stack import fails_with, ids
from woodfrog import WoodfrogError

pytestmark = [pytest.mark.servers, pytest.mark.filterwarnings("ignore::woodfrog.DegradedWarning")]


@pytest.fixture
def replicas(new_stack, postgres, tmp_path):
    """Three, started together on an empty database. They call the first one's embedder."""
    url = postgres.new_database()
    made = [new_stack(ledger_url=url, data=tmp_path / str(n)) for n in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda each: each.start_memory(embedder=made[0].embedder.address), made))
    return made


def whole(replicas):
    replicas[0].embedder.start()
    for replica in replicas:
        replica.wait_until_whole()


def test_replicas_share_the_backlog_without_doubling_it(replicas):
    for start in range(0, 3000, 1000):
        replicas[1].client.add_many([{"text": f"fact {n}"} for n in range(start, start + 1000)])
    replicas[0].embedder.set(document_delay=0.5)
    whole(replicas)
    assert Counter(Counter(replicas[0].embedder.embedded()).values()) == {1: 3000}
    shares = [each.metric("woodfrog_indexer_texts_total", result="embedded") for each in replicas]
    assert sum(map(bool, shares)) > 1


def test_no_replica_skips_a_change_when_writers_overlap(replicas):
    whole(replicas)

    def write(number):
        frog, here = replicas[number % 3].client, {"namespace": f"n/{number}"}
        for step in range(15):
            frog.add_many(
                [{"id": f"{step}-{n}", "text": f"w{n}"} for n in range(1 + number)], **here
            )
            frog.add(f"word {step}", id=str(step), **here)
            frog.delete(f"{step}-0", **here)

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(write, range(9)))
    for replica in replicas:
        replica.wait_until_whole()
        check = replica.client.verify()
        assert check.ok, check
        assert check.checks[-1].checked_count == 15 * sum(range(1, 10))


def test_one_request_id_or_version_wins_across_replicas(replicas):
    def add(replica):
        return replica.client.add("once", id="m", request_id="r").memory

    def update(replica):
        try:
            return replica.client.update("m", text=replica.target, if_version=1).outcome
        except WoodfrogError as error:
            return error.reason

    with ThreadPoolExecutor(12) as pool:
        assert {memory.version for memory in pool.map(add, replicas * 4)} == {1}
        assert Counter(pool.map(update, replicas * 4)) == {"updated": 1, "VERSION_MISMATCH": 11}


def test_replicas_say_that_postgresql_is_away_and_reconnect_by_themselves(replicas, postgres):
    whole(replicas)
    replicas[0].client.add("a dog", id="before")
    postgres.stop()
    try:
        for replica in replicas:
            with fails_with("LEDGER_UNAVAILABLE"):
                replica.client.search("dog")
            replica.wait_for_reason("LEDGER_UNAVAILABLE")
    finally:
        postgres.start()
    for replica in replicas:
        replica.wait_until_whole()
    replicas[1].client.add("the dog", id="after")
    wait_until(lambda: sorted(ids(replicas[2].client.search("puppy"))) == ["after", "before"])


def test_no_replica_answers_silently_empty_at_a_change_of_model(new_stack, postgres, tmp_path):
    first, url = new_stack(), postgres.new_database()
    second = FakeEmbedder(tmp_path, free_port(), model="fake-b").start()
    shared = {"embedder": first.embedder.address, "ledger_url": url}
    shared["next_embedders"] = f'{{"default": "{second.address}"}}'
    try:
        pair = [first.start_memory(**shared), new_stack(data=tmp_path / "b").start_memory(**shared)]
        whole(pair)
        first.client.add("a dog", id="m")
        whole_again = [replica.wait_until_whole() for replica in pair]
        assert {status.spaces[0].model for status in whole_again} == {"fake-a"}
        wait_until(first.client.reindex, ignoring=WoodfrogError)
        while {replica.client.status().spaces[0].model for replica in pair} != {"fake-b"}:
            for replica in pair:
                found = replica.client.search("puppy", mode="vector")
                assert ids(found) == ["m"] or found.pending
    finally:
        second.kill()
