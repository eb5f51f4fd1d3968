"""Search workers answer as the service does, and their failures cost no answer."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.processes import wait_until
from tests.support.stack import ids

pytestmark = pytest.mark.filterwarnings("ignore::woodfrog.DegradedWarning")


def workers(stack):
    children = psutil.Process(stack.memory.pid).children()
    return [child for child in children if "search_workers" in " ".join(child.cmdline())]


def together(stack, call):
    """The replies to calls that overlap, once a worker has served some of them."""

    def some_by_workers():
        before = stack.metric("woodfrog_searches_by_workers_total")
        with ThreadPoolExecutor(8) as callers:
            replies = list(callers.map(lambda _: call(), range(16)))
        return stack.metric("woodfrog_searches_by_workers_total") > before and replies

    return wait_until(some_by_workers, what="a search by a worker")


@pytest.mark.parametrize("megabytes", [128, pytest.param(0, marks=pytest.mark.slow)])
def test_workers_give_the_same_answers_and_see_each_write(new_stack, megabytes):
    stack = new_stack(search_workers=1, search_cache_megabytes=megabytes).start()
    frog = stack.client
    frog.add("a car", id="car", tags=["old"])
    frog.add("a dog", id="dog")
    for call in (
        lambda: frog.search("puppy", timezone="Europe/Lisbon"),
        lambda: frog.search("car", mode="keyword", filter={"tags": "old"}),
        lambda: frog.search("dog", rerank=True),
        lambda: frog.context("dog"),
    ):
        alone = call()
        assert together(stack, call) == [alone] * 16
    frog.erase("dog")
    assert all(ids(found) == ["car"] for found in together(stack, lambda: frog.search("dog car")))
    stack.embedder.stop()
    for found in together(stack, lambda: frog.search("car")):
        assert (ids(found), found.degraded) == (["car"], True)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_a_failed_worker_costs_no_answer_and_is_replaced(new_stack, fault):
    stack = new_stack(search_workers=1).start()
    frog = stack.client
    frog.add("a dog", id="dog")
    together(stack, lambda: frog.search("puppy"))
    (first,) = workers(stack)
    getattr(first, fault)()
    with ThreadPoolExecutor(8) as callers:
        answers = list(callers.map(lambda _: frog.search("puppy", on_degraded="fail"), range(16)))
    assert [ids(found) for found in answers] == [["dog"]] * 16
    together(stack, lambda: frog.search("puppy"))
    (job,) = [job for job in frog.status().jobs if job.name == "search_workers"]
    assert "is being replaced" in job.last_error
    (second,) = workers(stack)
    assert not first.is_running()
    stack.memory.kill()
    wait_until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
