"""The real service under a wall clock that jumps."""

from datetime import UTC, datetime, timedelta
from shutil import copyfile

import pytest

from tests.released.record import ANA, FIRST
from tests.support.processes import ROOT, wait_until
from tests.support.wall_clock import DAY, WallClock

pytestmark = pytest.mark.servers


def await_sweeps(stack):
    def last():
        return next(j.last_success_time for j in stack.client.status().jobs if j.name == "sweep")

    for _ in range(3):
        before = last()
        wait_until(lambda before=before: last() != before)


def test_a_clock_that_is_ahead_at_the_upgrade_or_jumps_later_destroys_nothing(new_stack, tmp_path):
    clock, stack = WallClock(tmp_path), new_stack(sweep_interval=0.1)
    stack.data.mkdir()
    copyfile(ROOT / "tests/released/v1/ledger.sqlite", stack.data / "ledger.sqlite")
    frog = stack.client
    clock.set(400 * DAY)
    with clock.for_children():
        stack.start_memory()
    await_sweeps(stack)

    clock.set(0)
    frog.add("soon over", id="expiring", expire_time=datetime.now(UTC) + timedelta(days=1))
    clock.set(800 * DAY)
    await_sweeps(stack)
    assert frog.count() == 0
    clock.set(0)
    assert frog.get("expiring").version == 1
    assert frog.undelete("deleted", **ANA).memory.text == "to be deleted"
    assert frog.add(**FIRST).memory.version == 1
