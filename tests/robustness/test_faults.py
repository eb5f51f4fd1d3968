"""Each process is killed and frozen at random under traffic, and no client is ever misled.

WOODFROG_TEST_FAULTS sets the number of faults, and WOODFROG_TEST_SEED the seed. A seed fixes the
faults and each client's choices, but not how they interleave.
"""

import itertools
import os
import random
import time
from collections import Counter
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.robustness import model, traffic
from tests.support.processes import wait_until
from tests.support.supervised import Supervised
from woodfrog.errors import NotFoundError
from woodfrog.serving import incarnation

pytestmark = pytest.mark.filterwarnings("ignore::woodfrog.DegradedWarning")

FAULTS = int(os.environ.get("WOODFROG_TEST_FAULTS", "0"))
SEED = int(os.environ.get("WOODFROG_TEST_SEED", "1"))
# Short, so that a fault of a second or two outlasts them.
SETTINGS = {"query_deadline": 0.5, "batch_deadline": 2, "pending_grace": 2}


class Memory:
    def __init__(self, stack):
        self.stack = stack

    def strike(self, how):
        assert self.stack.memory.alive, self.stack.memory.output()
        getattr(self.stack.memory, how)()

    def heal(self, how):
        self.stack.start_memory() if how == "kill" else self.stack.memory.thaw()


class Supervisor:
    def __init__(self, supervised):
        self.supervised = supervised

    def strike(self, how):
        assert self.supervised.alive, self.supervised.output()
        getattr(self.supervised, how)()

    def heal(self, how):
        self.supervised.start() if how == "kill" else self.supervised.thaw()


class Embedder:
    """Starting it again is the supervisor's job."""

    def __init__(self, supervised):
        self.data = supervised.data

    def strike(self, how):
        self.process = wait_until(lambda: incarnation.running_embedder(self.data))
        self.process.kill() if how == "kill" else self.process.suspend()

    def heal(self, how):
        with suppress(psutil.NoSuchProcess):
            self.process.resume()


def rounds(victims, count, chance):
    """Faults, in groups that overlap. Each kind comes once before any comes again."""
    kinds = list(itertools.product(victims, ("kill", "freeze")))
    faults = []
    while len(faults) < (count or len(kinds)):
        faults += chance.sample(kinds, len(kinds))
    group = {}
    for victim, how in faults[: count or None]:
        if group and (victim in group or chance.random() < 0.7):
            yield group
            group = {}
        group[victim] = how
    yield group


def history(client):
    for namespace, id_ in itertools.product(traffic.NAMESPACES, traffic.IDS):
        with suppress(NotFoundError):
            yield from map(traffic.version_of, client.history(id_, namespace=namespace))


def endure(folder, stacks):
    chance, struck = random.Random(SEED), Counter()
    with ExitStack() as held:
        supervised = held.enter_context(
            Supervised(folder, port=stacks[0].port, max_backoff=0.2, canary_interval=2)
        )
        supervised.ready()
        for stack in stacks:
            stack.start_memory(embedder=supervised.fake.address, **SETTINGS)
            stack.wait_until_whole()
        victims = {f"memory {n}": Memory(stack) for n, stack in enumerate(stacks, 1)}
        victims |= {"embedder": Embedder(supervised), "supervisor": Supervisor(supervised)}

        began = time.monotonic()
        with traffic.Traffic([stack.target for stack in stacks], SEED) as seen:
            for group in rounds(victims, FAULTS, chance):
                wait_until(lambda now=time.monotonic(): seen.is_whole_since(now))  # noqa: B008
                time.sleep(chance.uniform(0, 0.5))
                for victim, how in group.items():
                    victims[victim].strike(how)
                    struck[f"{how} {victim}"] += 1
                    time.sleep(chance.uniform(1, 2.5) if how == "freeze" else chance.random())
                for victim, how in group.items():
                    victims[victim].heal(how)
            ended = time.monotonic()
            wait_until(lambda: seen.is_whole_since(ended))

        wait_until(lambda: supervised.status().canary.last_success_time.seconds > time.time() - 2)
        for stack in stacks:
            stack.wait_until_whole()
            for namespace in traffic.NAMESPACES:
                # No memory holds this word, so each must be found by its vector.
                def by_vectors(client=stack.client, namespace=namespace):
                    found = traffic.read(client, namespace, "elsewhere")
                    return not (found.degraded or found.pending) and found

                seen.reads += [wait_until(by_vectors), traffic.read(stack.client, namespace)]
        supervised.kill()  # The canary would write during the comparison.
        for stack in stacks:
            stack.wait_until_whole()
            verified = stack.client.verify()
            assert verified.ok, verified
            assert "unexpected_fault" not in stack.memory.output()
        versions = list(history(stacks[-1].client))

    violations = model.check(seen.writes, seen.reads, versions)
    acknowledged = sum(bool(write.number) for write in seen.writes)
    searches = Counter(read.degraded for read in seen.reads if read.word)
    print(
        f"\nseed {SEED}: {struck.total()} faults in {ended - began:.0f} s {dict(struck)}\n"
        f"{acknowledged} writes acknowledged, and {len(versions) - acknowledged} applied with no "
        f"reply; {len(seen.reads)} reads, with {searches.total()} searches, of which "
        f"{searches[True]} degraded; failed calls {dict(seen.failures)}; "
        f"{len(violations)} violations"
    )
    assert violations[:10] == []
    # Or else the faults never reached a client, and nothing was shown.
    assert searches[True]
    assert seen.failures


@pytest.mark.slow
def test_no_client_is_misled_while_processes_are_killed_and_frozen(tmp_path, new_stack):
    endure(tmp_path, [new_stack()])


@pytest.mark.servers
def test_no_client_is_misled_by_two_replicas_on_postgresql(tmp_path, new_stack, postgres):
    url = postgres.new_database()
    endure(tmp_path, [new_stack(ledger_url=url, data=tmp_path / name) for name in ("one", "two")])
