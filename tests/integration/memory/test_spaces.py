import pytest

from tests.support.fake_embedder import FakeEmbedder
from tests.support.processes import free_port, wait_until
from tests.support.stack import fails_with, ids
from woodfrog import WoodfrogError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::woodfrog.DegradedWarning")]

FACTS = [{"id": word, "text": f"a {word}"} for word in ("dog", "car", "doctor")]


@pytest.fixture
def second(tmp_path):
    embedder = FakeEmbedder(tmp_path, free_port(), model="fake-b", dimension=48).start()
    yield embedder
    embedder.kill()


def by_meaning(stack, **scope):
    return ids(stack.client.search("puppy", mode="vector", on_degraded="fail", **scope))


def model(stack):
    return stack.client.status().spaces[0].model


@pytest.mark.parametrize(
    ("before", "after"),
    [({}, {"model": "fake-b"}), ({"remote": True}, {"seed": "changed under the same name"})],
    ids=["local", "remote"],
)
def test_another_model_of_the_same_dimension_is_detected_and_never_compared(
    new_stack, before, after
):
    stack = new_stack()
    stack.embedder.set(**before)
    stack.start().client.add_many(FACTS, wait=True)
    right = dict(stack.embedder.behaviour)
    stack.embedder.kill()
    stack.wait_for_reason("EMBEDDER_UNAVAILABLE")
    stack.embedder.set(**after)
    stack.embedder.start()
    assert "woodfrog reindex" in stack.wait_for_reason("MODEL_MISMATCH").message

    assert not stack.client.add("my puppy", id="new").indexed
    found = stack.client.search("puppy")
    assert (ids(found), found.reasons) == (["new"], ["MODEL_MISMATCH"])
    assert "my puppy" not in stack.embedder.embedded()

    stack.embedder.kill()
    stack.embedder.set(**right)
    stack.embedder.start()
    stack.wait_until_whole()
    assert sorted(by_meaning(stack)[:2]) == ["dog", "new"]


def test_reindex_moves_a_space_to_the_model_that_replaced_its_own(new_stack):
    stack = new_stack().start()
    stack.client.add_many(FACTS, wait=True)
    with fails_with("NOTHING_TO_REINDEX"):
        stack.client.reindex()
    stack.embedder.set(model="fake-b", dimension=48)
    stack.wait_for_reason("MODEL_MISMATCH")
    stack.client.reindex()
    stack.wait_until_whole()
    assert (model(stack), by_meaning(stack)[0]) == ("fake-b", "dog")
    assert stack.client.verify().ok


def test_search_stays_whole_during_a_reindex_which_survives_a_kill(new_stack, second):
    stack = new_stack(next_embedders=f'{{"default": "{second.address}"}}').start()
    frog = stack.client
    frog.add_many(FACTS, wait=True)
    second.set(document_delay=60)
    wait_until(frog.reindex, ignoring=WoodfrogError)
    assert frog.add("another dog", id="late").indexed
    frog.delete("car")
    assert sorted(by_meaning(stack)[:2]) == ["dog", "late"]

    stack.memory.kill()
    stack.start_memory().wait_until_whole()
    (space,) = frog.status().spaces
    assert (space.model, space.reindex.model, space.reindex.total_count) == ("fake-a", "fake-b", 3)
    second.set(document_delay=0)
    wait_until(lambda: by_meaning(stack) and model(stack) == "fake-b")

    stack.embedder.kill()
    assert sorted(by_meaning(stack)) == ["doctor", "dog", "late"]
    wait_until(lambda: len(list((stack.data / "index").iterdir())) == 1)


def test_a_cancelled_reindex_leaves_the_space_as_it_was(new_stack, second):
    stack = new_stack().start()
    stack.client.add_many(FACTS, wait=True)
    second.set(document_delay=60)
    wait_until(
        lambda: stack.client.reindex(embedder=second.address).reindex, ignoring=WoodfrogError
    )
    assert stack.client.reindex(cancel=True).reindex is None
    assert (model(stack), by_meaning(stack)[0]) == ("fake-a", "dog")
    assert stack.client.verify().ok


def test_each_space_has_its_own_embedder_and_a_search_stays_in_one(new_stack, second):
    stack = new_stack(spaces=f'{{"code": "{second.address}"}}').start()
    frog = stack.client
    frog.add("a dog", id="here")
    frog.add("a dog", id="there", space="code")
    assert {s.name: s.dimension for s in frog.status().spaces} == {"default": 64, "code": 48}
    assert (ids(frog.search("dog")), ids(frog.search("dog", space="code"))) == (["here"], ["there"])
    assert frog.update("here", space="code").indexed
    assert sorted(by_meaning(stack, space="code")) == ["here", "there"]
    with fails_with("UNKNOWN_SPACE"):
        frog.add("a dog", space="cod")

    second.kill()
    assert stack.wait_for_reason("EMBEDDER_UNAVAILABLE").space == "code"
    assert frog.add("a dog", id="still").indexed
    assert by_meaning(stack) == ["still"]


def test_embedders_behind_one_address_share_the_work_and_a_loading_one_is_skipped(
    new_stack, tmp_path
):
    pool = [FakeEmbedder(tmp_path, free_port(), loading=n == 2).start() for n in range(3)]
    try:
        stack = new_stack(embedder="ipv4:" + ",".join(each.address for each in pool))
        stack.start(embedder=False).wait_until_whole()

        def served_by(*embedders):
            assert stack.client.add("a dog").indexed
            return all(embedder.embedded() for embedder in embedders)

        wait_until(lambda: served_by(*pool[:2]))
        assert not pool[2].embedded()
        pool[2].set(loading=False)
        wait_until(lambda: served_by(*pool))
        pool[0].kill()
        pool[1].kill()
        wait_until(lambda: served_by(pool[2]), ignoring=AssertionError)
    finally:
        for embedder in pool:
            embedder.kill()


def test_timeouts_among_several_embedders_set_no_text_aside(new_stack, tmp_path):
    pool = [FakeEmbedder(tmp_path, free_port(), document_delay=60).start() for _ in range(3)]
    try:
        addresses = "ipv4:" + ",".join(each.address for each in pool)
        stack = new_stack(embedder=addresses, batch_deadline=0.3)
        stack.start(embedder=False).wait_until_whole()
        stack.client.add_many(FACTS[:1])

        def ended():
            timeouts = stack.metric("woodfrog_indexer_texts_total", result="deferred")
            return timeouts >= 5 or stack.client.status().set_aside

        wait_until(ended)
        assert not stack.client.status().set_aside
    finally:
        for embedder in pool:
            embedder.kill()


def test_a_wrong_address_given_to_reindex_is_forgotten(new_stack):
    stack = new_stack().start()
    stack.client.add_many(FACTS, wait=True)
    with fails_with("EMBEDDER_UNAVAILABLE"):
        stack.client.reindex(embedder=f"127.0.0.1:{free_port()}")
    with fails_with("NOTHING_TO_REINDEX"):
        stack.client.reindex()


def test_reindex_passes_over_a_second_embedder_that_has_gone(new_stack):
    stack = new_stack(next_embedders=f'{{"default": "127.0.0.1:{free_port()}"}}').start()
    stack.client.add_many(FACTS, wait=True)
    stack.embedder.set(model="fake-b")
    stack.wait_for_reason("MODEL_MISMATCH")
    stack.client.reindex()
    stack.wait_until_whole()
    assert model(stack) == "fake-b"


def test_a_space_taken_out_of_the_settings_degrades_only_until_it_is_empty(new_stack, second):
    stack = new_stack(spaces=f'{{"code": "{second.address}"}}').start()
    stack.client.add("a dog", id="dog", space="code")
    stack.memory.kill()
    del stack.settings["spaces"]
    stack.start_memory()
    wait_until(lambda: [d.space for d in stack.client.status().degradations] == ["code"])
    stack.client.update("dog", space="default")
    assert [space.name for space in stack.wait_until_whole().spaces] == ["default"]
