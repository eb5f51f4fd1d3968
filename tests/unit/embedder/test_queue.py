import asyncio
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from woodfrog.errors import OverloadedError
from woodfrog_embedder.embedding import Rejection
from woodfrog_embedder.queue.admission import Admission
from woodfrog_embedder.queue.batching import Lane, batch_size, shares
from woodfrog_embedder.queue.stall import StallClock
from woodfrog_embedder.queue.worker import Window, Worker

LENGTHS = st.lists(st.integers(1, 600), min_size=1, max_size=60)
POISON = 99


@given(LENGTHS, st.integers(1, 2000), st.booleans())
def test_a_batch_is_the_longest_run_that_fits_the_budget(lengths, budget, padded):
    def cost(count):
        return max(lengths[:count]) * count if padded else sum(lengths[:count])

    size = batch_size(lengths, budget, padded=padded)
    assert size == 1 or cost(size) <= budget
    assert size == len(lengths) or cost(size + 1) > budget


@given(LENGTHS, st.integers(1, 16))
def test_every_window_is_in_exactly_one_share(lengths, threads):
    taken = [index for share in shares(lengths, threads) for index in share]
    assert sorted(taken) == list(range(len(lengths)))


def test_a_full_lane_refuses_with_a_delay_until_it_has_room_and_spares_the_others():
    admission = Admission(100)
    with admission.admit(Lane.BACKGROUND, ["larger than the whole queue " * 10]):
        with pytest.raises(OverloadedError) as refusal, admission.admit(Lane.BACKGROUND, ["a"]):
            pass
        assert refusal.value.retry_after > 0
        with admission.admit(Lane.QUERY, ["a"]):
            assert admission.texts == 2
    with admission.admit(Lane.BACKGROUND, ["a"]):
        assert admission.texts == 1


def test_the_stall_clock_counts_neither_a_freeze_nor_idleness_nor_earlier_steps():
    clock = StallClock(1, now=0)
    assert [clock.observe(7, now) for now in (1, 2, 3)] == [0, 1, 2]
    assert clock.observe(7, 3600) == 4
    assert clock.observe(8, 3601) == 0
    assert [clock.observe(None, now) for now in (3602, 3603)] == [0, 0]


class Recording:
    """Two layers. A window's row is its first id."""

    padded = False

    def __init__(self, batch_tokens):
        self.batch_tokens, self.layers = batch_tokens, []
        self.after_layer = lambda: None

    def forward(self, windows, give_way):
        names = [int(window.ids[0]) for window in windows]
        if POISON in names:
            raise MemoryError
        for layer in range(2):
            if layer:
                give_way()
            self.layers.append(names)
            self.after_layer()
        return np.array(names, dtype=np.float32)[:, None]


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.close()


async def queue(worker, network, lane, *names):
    windows = [Window(np.array([name], dtype=np.int32)) for name in names]
    task = asyncio.create_task(worker.submit(network, windows, lane))
    await asyncio.sleep(0)
    return task


async def finish(worker, *tasks):
    threading.Thread(target=worker.run, daemon=True).start()
    return await asyncio.gather(*tasks)


async def test_batches_fill_across_callers_and_each_gets_its_own_rows(worker):
    network = Recording(batch_tokens=3)
    first = await queue(worker, network, Lane.BACKGROUND, 1, 2)
    second = await queue(worker, network, Lane.BACKGROUND, 3, 4)
    assert np.array(await finish(worker, first, second)).ravel().tolist() == [1, 2, 3, 4]
    assert network.layers[::2] == [[1, 2, 3], [4]]


async def test_queries_go_first_then_urgent_documents(worker):
    network = Recording(batch_tokens=9)
    lanes = [Lane.BACKGROUND, Lane.URGENT, Lane.QUERY]
    await finish(worker, *[await queue(worker, network, lane, lane) for lane in lanes])
    assert network.layers[::2] == [[Lane.QUERY], [Lane.URGENT], [Lane.BACKGROUND]]


async def test_a_query_runs_between_the_layers_of_a_background_batch(worker):
    network, loop, queries = Recording(batch_tokens=9), asyncio.get_running_loop(), []

    def arrive():
        if not queries:
            asking = queue(worker, network, Lane.QUERY, 2)
            queries.append(asyncio.run_coroutine_threadsafe(asking, loop).result())

    network.after_layer = arrive
    await finish(worker, await queue(worker, network, Lane.BACKGROUND, 1))
    assert network.layers == [[1], [2], [2], [1]]


async def test_a_stream_of_queries_does_not_starve_the_background(worker):
    network = Recording(batch_tokens=1)
    queries = await queue(worker, network, Lane.QUERY, *range(10))
    await finish(worker, queries, await queue(worker, network, Lane.BACKGROUND, 50))
    assert network.layers[:6].count([50]) == 2


async def test_the_work_of_a_caller_that_left_is_never_run(worker):
    network = Recording(batch_tokens=9)
    (await queue(worker, network, Lane.BACKGROUND, 1)).cancel()
    await finish(worker, await queue(worker, network, Lane.BACKGROUND, 2))
    assert network.layers == [[2], [2]]


async def test_a_text_on_which_the_model_raises_fails_alone(worker):
    (rows,) = await finish(worker, await queue(worker, Recording(9), Lane.URGENT, 1, POISON, 3))
    assert rows[1] == Rejection("the model raised MemoryError")
    assert [rows[0][0], rows[2][0]] == [1, 3]
