"""The checker that judges the fault tests accepts what is legal, and catches what is not."""

import pytest

from tests.robustness import succession
from tests.robustness.model import Call, Read, Version, Write, check, check_waits

KEY = ("ana", "m1")
FIRST, SECOND, GONE = (
    Version(*KEY, 1, "red one"),
    Version(*KEY, 2, "red two"),
    Version(*KEY, 2, None),
)
ADD = Write(KEY, "red one", 0, 1, 1)
UPDATE, FAILED_UPDATE = (Write(KEY, "red two", 2, 4, number) for number in (2, None))
DELETE, FAILED_DELETE = (Write(KEY, None, 2, 4, number) for number in (2, None))


def read(at, *found, **search):
    return Read("ana", at, at + 0.5, found, **search)


LEGAL = {
    "either version during a write": ([UPDATE], [read(3, FIRST), read(3, SECOND)], [SECOND]),
    "a failed write that never happened": ([FAILED_UPDATE], [read(9, FIRST)], []),
    "a failed write that happened late": (
        [FAILED_UPDATE],
        [read(8, FIRST), read(9, SECOND)],
        [SECOND],
    ),
    "a failed delete that happened": ([FAILED_DELETE], [read(9)], [GONE]),
    "nothing, before the first write has ended": ([], [read(0)], []),
    "a miss in a degraded answer": ([], [read(9, word="blue", degraded=("WHY",))], []),
    "a miss that is counted as pending": ([], [read(9, word="blue", pending=1)], []),
}
ILLEGAL = [
    ("lost write", [UPDATE], [], []),
    ("lost write", [DELETE], [], []),
    ("repeated version", [DELETE, DELETE], [], [GONE]),
    ("write applied twice", [], [], [FIRST._replace(number=2)]),
    ("write from nowhere", [], [], [SECOND]),
    ("write from nowhere", [], [], [GONE]),
    ("writes out of order", [Write(KEY, "red two", -2, -1, 2)], [], [SECOND]),
    ("foreign memory", [], [read(9, FIRST._replace(namespace="bob"))], []),
    ("deleted memory", [DELETE], [read(9, FIRST)], [GONE]),
    ("deleted memory", [DELETE], [read(9, GONE)], [GONE]),
    ("stale memory", [UPDATE], [read(9, FIRST)], [SECOND]),
    ("memory from nowhere", [FAILED_UPDATE], [read(9, SECOND)], []),
    ("memory from the future", [UPDATE], [read(1.2, SECOND)], [SECOND]),
    ("memory returned twice", [], [read(9, FIRST, FIRST)], []),
    ("missing memory", [], [read(9)], []),
    ("missing memory", [FAILED_DELETE], [read(9)], []),
    ("missing memory", [], [read(9, word="red", degraded=("WHY",))], []),
    ("unmarked degradation", [], [read(9, word="blue")], []),
    ("wrong similarity", [], [read(9, FIRST, word="red", misjudged=("m1",))], []),
]


@pytest.mark.parametrize(("writes", "reads", "history"), LEGAL.values(), ids=LEGAL)
def test_a_legal_history_passes(writes, reads, history):
    assert check([ADD, *writes], reads, [FIRST, *history]) == []


@pytest.mark.parametrize(("kind", "writes", "reads", "history"), ILLEGAL)
def test_each_kind_of_violation_is_caught(kind, writes, reads, history):
    found = check([ADD, *writes], reads, [FIRST, *history])
    assert [violation.kind for violation in found] == [kind]


def test_a_call_may_time_out_but_not_late_and_not_on_a_running_replica():
    calls = [Call("add", 1.6, 1.5), Call("add", 9, 1.5), Call("get", 5, 5, unanswered=True)]
    assert [each.kind for each in check_waits(calls)] == ["wait past a deadline", "no answer"]


def chain_violations(changes=(), looks=(), stored=None):
    """Of a chain in which "b" replaced the first fact, and was acknowledged at time 1."""
    changes = [succession.Change(succession.FIRST, "b", "done", 1), *changes]
    links = stored or {succession.FIRST: "b", "b": None}
    return [violation.kind for violation in succession.check(changes, looks, links)]


def test_a_change_with_no_reply_may_have_happened_or_not():
    unknown, early = succession.Change("b", "c", "unknown", 2), succession.Look(0, ["b"], [])
    for stored in (None, {succession.FIRST: "b", "b": "c", "c": None}):
        assert chain_violations([unknown], [early], stored) == []


@pytest.mark.parametrize(
    ("kind", "seen"),
    [
        ("lost change", {"stored": {succession.FIRST: None}}),
        ("lost change", {"changes": [succession.Change(succession.FIRST, "c", "done", 2)]}),
        ("refused change", {"changes": [succession.Change(succession.FIRST, "b", "refused", 2)]}),
        ("broken chain", {"stored": {succession.FIRST: "b", "b": "c"}}),
        ("broken chain", {"stored": {succession.FIRST: "b", "b": None, "c": None}}),
        ("half a change", {"looks": [succession.Look(0, [succession.FIRST, "b"], [])]}),
        ("half a change", {"looks": [succession.Look(0, [], [])]}),
        ("stale fact", {"looks": [succession.Look(2, ["b"], [succession.FIRST])]}),
    ],
)
def test_each_way_to_break_a_chain_is_caught(kind, seen):
    assert chain_violations(**seen) == [kind]
