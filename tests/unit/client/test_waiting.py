import pytest

from woodfrog.client import replies
from woodfrog.client.operating import waiting_for
from woodfrog.v1 import memory_pb2, supervisor_pb2

READY = {"name": "default", "embedder_ready": True}


def why(*, embedders=None, spaces=(READY,), **memory):
    status = memory_pb2.MemoryServiceGetStatusResponse(spaces=spaces, **memory)
    supervisor = supervisor_pb2.SupervisorServiceGetStatusResponse(embedders=embedders)
    return waiting_for(replies.status(status), embedders and replies.supervisor_status(supervisor))


@pytest.mark.parametrize("embedders", [None, [{"phase": "loading"}, {"phase": "ready"}]])
def test_the_wait_ends_without_a_supervisor_or_with_one_that_agrees(embedders):
    assert why(embedders=embedders, set_aside=3) is None


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ({"pending": 2, "memory_count": 5}, "2 of 5"),
        ({"spaces": [READY, {"name": "code"}]}, "space code is not ready"),
        ({"spaces": [READY | {"reindex": {"model": "b"}}]}, "moving to b"),
        (
            {"degradations": [{"reason": "INDEX_UNAVAILABLE", "message": "rebuilding"}]},
            "rebuilding",
        ),
        ({"embedders": [{"phase": "loading", "progress": "weights"}]}, "loading: weights"),
        (
            {"embedders": [{"phase": "stopped", "last_exit": {"log_lines": ["no model"]}}]},
            "no model",
        ),
    ],
)
def test_the_wait_goes_on_and_says_why(state, said):
    assert said in why(**state)
