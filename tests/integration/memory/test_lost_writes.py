"""A ledger that is behind what the service acknowledged is never taken for a whole one."""

import json
import shutil
import subprocess
import threading
from contextlib import suppress

import pytest

from tests.support.processes import WOODFROG, wait_until
from tests.support.stack import fails_with, ids
from woodfrog import WoodfrogError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::woodfrog.DegradedWarning")]


def reasons(stack):
    return [each.reason for each in stack.client.status().degradations]


def indexes_are_right(stack):
    return [c.part for c in stack.client.verify().checks if c.error or c.missing_count] == [
        "acknowledged writes"
    ] and not any(c.extra_count or c.different_count for c in stack.client.verify().checks)


def test_a_flipped_bit_in_the_log_is_reported_until_the_loss_is_accepted(new_stack, tmp_path):
    stack, backup = new_stack().start(), tmp_path / "backup.sqlite"
    frog, log = stack.client, stack.data / "ledger.sqlite-wal"
    frog.add("a dog", id="kept")
    whole = log.stat().st_size
    for n in range(5):
        frog.add(f"fact {n}")
    frog.backup(backup)
    stack.memory.kill()
    damaged = bytearray(log.read_bytes())
    damaged[whole + 100] ^= 1
    log.write_bytes(damaged)

    stack.start_memory()
    assert "LEDGER_BEHIND" in reasons(stack)
    assert frog.count() == 1
    frog.add("a cat", id="new")
    wait_until(lambda: indexes_are_right(stack))
    assert ids(frog.search("a cat", mode="vector"))[0] == "new"
    wait_until(lambda: stack.metric("woodfrog_degraded", reason="LEDGER_BEHIND"))

    # Neither a repair nor a restart clears it, and the backup that has the writes is kept.
    assert not frog.verify(repair=True).ok
    before = backup.read_bytes()
    with fails_with("STORE_MISMATCH") as caught:
        frog.backup(backup)
    assert "--accept-loss" in caught.value.message
    assert backup.read_bytes() == before
    stack.memory.kill()
    assert "LEDGER_BEHIND" in reasons(stack.start_memory())

    command = [WOODFROG, "verify", "--accept-loss", "--json", "--target", stack.target]
    accepted = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert accepted["checks"][-1]["missing_count"] >= 5
    stack.wait_until_whole()
    frog.backup(backup)
    assert frog.verify().ok


def test_kills_and_a_restore_are_no_alarm_and_a_vanished_ledger_is(new_stack, tmp_path):
    stack, backup = new_stack().start(), tmp_path / "backup.sqlite"
    frog, written = stack.client, []
    frog.backup(backup)

    def write():
        with suppress(WoodfrogError):
            while True:
                written.append(frog.add("a fact", timeout=2))

    (writer := threading.Thread(target=write)).start()
    wait_until(lambda: len(written) > 20)
    stack.memory.kill()
    writer.join()
    assert "LEDGER_BEHIND" not in reasons(stack.start_memory())

    def remove_ledger():
        stack.memory.kill()
        for file in stack.data.glob("ledger.sqlite*"):
            shutil.move(file, tmp_path / file.name)

    remove_ledger()
    subprocess.run([WOODFROG, "restore", backup, "--data", stack.data], check=True)
    stack.start_memory().wait_until_whole()
    assert frog.verify().ok
    frog.add("a dog")
    remove_ledger()
    assert "LEDGER_BEHIND" in reasons(stack.start_memory())


@pytest.mark.servers
def test_a_lagging_standby_is_noticed_by_a_replica_that_slept_while_its_keys_were_reused(
    new_stack, postgres_pair, tmp_path
):
    url = postgres_pair.new_database()
    writer, sleeper = (new_stack(ledger_url=url, data=tmp_path / n).start() for n in "ab")
    writer.client.add("a tree", id="kept")
    writer.wait_until_whole()
    postgres_pair.lag()
    writer.client.add_many([{"text": f"a dog {n}"} for n in range(100)])
    writer.wait_until_whole()
    sleeper.wait_until_whole()

    # The writer is replaced by one with an empty data folder, which cannot know of the loss.
    writer.memory.kill()
    sleeper.memory.freeze()
    postgres_pair.fail_over()
    writer.start_memory(data=tmp_path / "c")
    for batch in range(20):
        writer.client.add_many([{"text": "a cat", "id": f"cat{batch}-{n}"} for n in range(10)])
    writer.wait_until_whole()

    sleeper.memory.thaw()
    first = wait_until(lambda: sleeper.client.search("dog", mode="vector"), ignoring=WoodfrogError)
    truth = writer.client.search("dog", mode="vector")
    assert first.degraded or first.hits[0].score == pytest.approx(truth.hits[0].score, abs=0.01)
    for stack in (sleeper, writer):
        stack.wait_for_reason("LEDGER_BEHIND")
        wait_until(lambda stack=stack: indexes_are_right(stack))
        assert not stack.client.search("cat").degraded
    assert writer.client.verify(accept_loss=True).ok
    sleeper.wait_until_whole()

    # A second loss, which the running writer sees for itself.
    postgres_pair.lag()
    writer.client.delete("kept")
    postgres_pair.fail_over()
    writer.wait_for_reason("LEDGER_BEHIND")
    wait_until(lambda: indexes_are_right(writer))
