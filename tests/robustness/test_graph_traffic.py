"""The soak's client of the graph passes across a crash, and notices a write that went missing."""

import pytest

from tests.robustness.graph_traffic import GraphTraffic
from tests.support.processes import wait_until


@pytest.mark.slow
def test_it_accepts_a_crash_but_not_a_lost_relation(new_stack):
    stack = new_stack(embedder="none").start(embedder=False)
    with GraphTraffic([stack.target], seed=1) as graph:
        wait_until(lambda: graph.acknowledged >= 8)
        stack.memory.kill()
        stack.start_memory()
        wait_until(lambda: graph.acknowledged >= 20)
    graph.check(stack.client)

    relation = next(iter(stack.client.list_relations(namespace="graph/0")))
    stack.client.delete(relation.id, namespace="graph/0")
    with pytest.raises(AssertionError):
        graph.check(stack.client)
