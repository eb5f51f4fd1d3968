"""A real supervisor and embedder, whose wall clock jumps."""

import os
import signal
import time

import pytest

from tests.support.processes import wait_until
from tests.support.supervised import Supervised
from tests.support.wall_clock import DAY, WallClock
from woodfrog.errors import RefusedError

pytestmark = pytest.mark.servers

IMPATIENT = {"failure_window": 1, "progress_window": 1, "startup_deadline": 0.1}


def supervised(folder, clock, **settings):
    with clock.for_children():
        return Supervised(folder, **settings)


def uptime(embedder):
    return embedder.uptime.ToTimedelta().total_seconds()


def wait_for_jump(supervisor, clock):
    """Its latest verdict bears the false time, so the jump did reach it."""
    return supervisor.embedder(
        lambda e: abs(e.decision.time.ToSeconds() - time.time() - clock.offset) < 300
    )


def test_a_jump_ahead_does_not_age_a_hung_embedder_even_for_the_next_supervisor(tmp_path):
    clock = WallClock(tmp_path)
    with supervised(tmp_path, clock, **IMPATIENT) as supervisor:
        pid = supervisor.ready().pid
        os.kill(pid, signal.SIGSTOP)
        for adopting in (False, True):
            clock.jump(40 * DAY)
            if adopting:
                supervisor.kill()
                supervisor.start()
            wait_for_jump(supervisor, clock)
            hung = supervisor.embedder(lambda e: e.phase == "unresponsive")
            assert (hung.pid, hung.decision.reason, uptime(hung) < 600) == (pid, "TOO_YOUNG", True)
            with pytest.raises(RefusedError, match=r"Wait 2\d min"):
                supervisor.restart()


def test_a_jump_back_delays_neither_a_kill_nor_a_start_and_the_journal_keeps_its_order(tmp_path):
    clock = WallClock(tmp_path)
    with supervised(tmp_path, clock, min_uptime=1, failure_window=1) as supervisor:
        first = supervisor.ready().pid
        supervisor.stop()
        clock.jump(-40 * DAY)
        assert supervisor.start().ready().pid == first

        clock.jump(-40 * DAY)
        supervisor.fake.set(refuse="INTERNAL")
        supervisor.embedder(lambda e: e.pid != first)
        supervisor.fake.set(refuse=None)
        second = supervisor.ready(other_than=first).pid

        os.kill(second, signal.SIGKILL)
        wait_until(lambda: supervisor.embedder().pid != second)
        clock.jump(-40 * DAY)  # inside the backoff
        supervisor.ready(other_than=second)
        wait_for_jump(supervisor, clock)

        newest, *_, oldest = decisions = supervisor.decisions()
        assert "EMBEDDINGS_FAILED" in [each.reason for each in decisions]
        assert newest.time.ToSeconds() < oldest.time.ToSeconds() - 70 * DAY
