"""What a call sends, read from its plan, with no service."""

import inspect
import json
import math
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from woodfrog import AsyncClient, Client, InvalidInputError
from woodfrog.client import filters, reading, replies, values, writing
from woodfrog.settings import ClientSettings
from woodfrog.v1 import memory_pb2 as pb

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.text() | st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def sent(plan):
    return next(plan).request


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


@given(st.dictionaries(st.text(), JSON, max_size=4))
def test_metadata_comes_back_exactly_as_given(metadata):
    back = replies.memory(sent(writing.add("x", metadata=metadata)).memory).metadata
    assert repr(back) == repr(metadata)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"metadata": {"a": [math.nan]}}, r"metadata\['a'\]\[0\]"),
        ({"metadata": {"a": {1: 2}}}, "the key 1"),
        ({"metadata": {1: 2}}, "metadata"),
        ({"metadata": {"a": (1, 2)}}, "tuple"),
        ({"metadata": {"a": datetime.now(UTC)}}, "datetime"),
        ({"metadata": {"a": "\ud800"}}, "surrogate"),
        ({"metadata": nested(33)}, "limit is 32"),
        ({"text": "\ud800"}, "text: .*surrogate"),
        ({"text": b"bytes"}, "text"),
        ({"tags": "food"}, "tags: give a list"),
        ({"tags": [1]}, "tags"),
        ({"importance": math.inf}, "importance"),
        ({"importance": True}, "importance"),
        ({"event_time": datetime.fromisoformat("2024-01-01")}, "no time zone"),
        ({"event_time": 1700000000}, "event_time"),
        ({"namespace": ""}, "not a namespace"),
        ({"id": ""}, "id"),
        ({"colour": "red"}, "colour: there is no such field"),
    ],
)
def test_a_bad_value_is_refused_by_name_alone_and_in_a_batch(fields, named):
    with pytest.raises(InvalidInputError, match=named):
        sent(writing.add(**{"text": "x", **fields}))
    with pytest.raises(InvalidInputError, match=named) as refusal:
        sent(writing.add_many([{"text": "fine"}, {"text": "x", **fields}]))
    assert refusal.value.details["item"] == "1"


def test_a_message_past_the_limit_is_refused_before_it_is_sent():
    with pytest.raises(InvalidInputError, match="16,777,216") as refusal:
        sent(writing.add_many([{"text": "x" * 2**20}] * 17))
    assert refusal.value.reason == "LIMIT_EXCEEDED"


def test_an_endless_batch_is_refused():
    with pytest.raises(InvalidInputError, match="limit is 1,000"):
        sent(writing.add_many(iter(lambda: {"text": "x"}, None)))


def test_a_time_keeps_its_instant_to_the_microsecond():
    time = datetime(1969, 7, 20, 20, 17, 0, 123456, timezone(timedelta(hours=-5)))
    assert replies.memory(sent(writing.add("x", event_time=time)).memory).event_time == time


def test_an_update_masks_the_given_fields_alone_and_none_clears():
    request = sent(writing.update("m", importance=0, metadata=None, if_version=0))
    assert list(request.update_mask.paths) == ["importance", "metadata_json"]
    assert request.memory == pb.Memory(id="m", namespace="default", importance=0)
    assert request.HasField("if_version")


def test_each_call_has_its_own_request_id():
    assert len({sent(writing.delete("m")).request_id for _ in range(3)} - {""}) == 3


def test_a_version_for_an_id_that_is_not_deleted_is_refused():
    with pytest.raises(InvalidInputError, match="'b'"):
        sent(writing.delete_many(["a"], if_versions={"b": 1}))


def test_a_search_from_the_epoch_keeps_its_bound():
    assert sent(reading.search("x", until=datetime.fromtimestamp(0, UTC))).HasField("until")


@pytest.mark.parametrize(
    ("key", "path"),
    [
        ("metadata.a.b", ["a", "b"]),
        (r"metadata.a\.b", ["a.b"]),
        (r"metadata.a\\.b", ["a\\", "b"]),
        (("metadata", "a.b", "$c"), ["a.b", "$c"]),
    ],
)
def test_a_filter_can_name_any_metadata_key(key, path):
    condition = filters.build({key: 2**60 + 1}).condition
    assert (list(condition.path), json.loads(condition.value_json)) == (path, 2**60 + 1)


@pytest.mark.parametrize(
    ("filter", "named"),
    [
        ({"metadata.n": {"$regex": "x"}}, "unknown operator"),
        ({"metadata.n": {"gte": 1}}, "unknown operator"),
        ({"$nor": []}, "unknown operator"),
        ({"n": 1}, "metadata.KEY"),
        ({"type.x": 1}, "cannot filter"),
        ({"metadata.n": {}}, "no operator"),
        ({"tags": ["a", "b"]}, r"\$in"),
        ({"tags": {"$in": "ab"}}, "takes a list"),
        ({"type": {"$exists": 1}}, "true or false"),
        ({"$or": {"type": "a"}}, "list of filters"),
        ({"event_time": {"$gt": "2024-01-01"}}, "no time zone"),
    ],
)
def test_a_filter_that_could_be_misread_is_refused(filter, named):
    with pytest.raises(InvalidInputError, match=named):
        filters.build(filter)


def test_a_filter_or_metadata_that_holds_itself_is_refused():
    loop = {}
    loop["$not"] = loop
    with pytest.raises(InvalidInputError, match="levels"):
        filters.build(loop)
    with pytest.raises(InvalidInputError, match="levels"):
        values.exact_json(loop, "metadata")


def test_both_clients_have_the_same_methods():
    def methods(kind):
        public = [name for name in vars(kind) if not name.startswith("_")]
        return {name: inspect.signature(getattr(kind, name)).parameters for name in public}

    assert methods(Client) == methods(AsyncClient)
    assert "overwrite" in methods(Client)["add"]


@pytest.mark.parametrize(
    ("target", "supervisor"), [("frog:9000", "frog:9002"), ("[::1]:9000", "[::1]:9002")]
)
def test_the_supervisor_is_two_ports_above_the_target(target, supervisor):
    assert ClientSettings(target=target).supervisor_address() == supervisor


@pytest.mark.parametrize("target", ["http://frog:9000", "frog", "9000", "frog:99999", ""])
def test_an_address_that_is_not_host_and_port_is_refused(target):
    with pytest.raises(InvalidInputError, match="host:port"):
        Client(target)


def test_importing_the_package_loads_neither_grpc_nor_pydantic():
    code = "import sys, woodfrog; print({'grpc', 'pydantic', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
