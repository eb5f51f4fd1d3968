"""Queries as people type them: times, identifiers, addresses and slips."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.stack import fails_with, ids

NOW = datetime(2024, 6, 12, 15, tzinfo=UTC)

both_modes = pytest.mark.parametrize("mode", ["keyword", "hybrid"])


def dated(frog, namespace, text, times):
    items = [{"id": name, "text": text, "event_time": time} for name, time in times.items()]
    frog.add_many(items, namespace=namespace, wait=True)


@both_modes
def test_a_time_as_people_say_it_puts_the_memory_from_then_first(frog, namespace, mode):
    dated(frog, namespace, "went running", {f"{n}": NOW - timedelta(n) for n in (3, 21, 200, 0)})

    def found(when):
        return ids(frog.search(f"running {when}", namespace=namespace, mode=mode, now=NOW))

    assert found("3 days ago")[0] == "3"
    assert found("three weeks ago")[0] == "21"
    assert found("last year")[0] == "200"
    assert sorted(found("in the past 7 days")[:2]) == ["0", "3"]


def test_yesterday_depends_on_the_time_zone(frog, namespace):
    times = {"early": NOW - timedelta(hours=37), "late": NOW - timedelta(hours=13)}
    dated(frog, namespace, "went running", times)
    for zone, first in ((None, "early"), ("America/New_York", "late")):
        found = frog.search("running yesterday", namespace=namespace, now=NOW, timezone=zone)
        assert ids(found)[0] == first


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../UTC", "Europe", "x" * 500])
def test_an_unknown_time_zone_is_refused(frog, namespace, zone):
    with fails_with("INVALID_ARGUMENT"):
        frog.search("yesterday", namespace=namespace, timezone=zone)


def test_a_number_that_is_not_a_year_gains_nothing(frog, namespace):
    dated(frog, namespace, "sshd listens on a port", {"m": datetime(2022, 6, 1, tzinfo=UTC)})
    for query, gains in (("what listens on port 2022", False), ("what listened in 2022", True)):
        (hit,) = frog.search(query, namespace=namespace).hits
        assert ("time" in hit.explanation.parts) == gains
