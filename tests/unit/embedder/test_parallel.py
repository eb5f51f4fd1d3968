import threading

import numpy as np
import pytest

from woodfrog_embedder.queue.parallel import ParallelNetwork
from woodfrog_embedder.queue.stall import Progress
from woodfrog_embedder.queue.worker import Window

WINDOWS = [Window(np.full(100 + name, name, dtype=np.int32)) for name in range(6)]


class Scripted:
    """A window's row is its first id. The helper thread runs `on_helper` in each of its passes."""

    padded, batch_tokens = False, 1000

    def __init__(self, on_helper):
        self._on_helper, self._leader = on_helper, threading.current_thread()
        self._helper_began = threading.Event()

    def forward(self, windows, give_way):
        if threading.current_thread() is self._leader:
            assert self._helper_began.wait(60)
        else:
            self._helper_began.set()
            self._on_helper()
        return np.array([[window.ids[0]] for window in windows], dtype=np.float32)


def test_a_stuck_helper_holds_up_no_other_work_and_shows_as_a_stall():
    progress, release, oldest = Progress(), threading.Event(), []
    network = ParallelNetwork(Scripted(lambda: release.wait(60)), 2, progress)

    def give_way():
        progress.advance()
        oldest.append(progress.oldest())
        if len(oldest) == 3:
            release.set()

    with progress.working():
        rows = network.forward(WINDOWS, give_way)
    assert oldest[:3] == [oldest[0]] * 3
    assert progress.oldest() is None
    assert rows[:, 0].tolist() == list(range(6))


def test_a_helpers_failure_is_raised_to_the_caller():
    with pytest.raises(ZeroDivisionError):
        ParallelNetwork(Scripted(lambda: 1 / 0), 2, Progress()).forward(WINDOWS, lambda: None)
