from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from woodfrog_memory.text import periods

NOW = datetime(2025, 3, 12, 15, tzinfo=UTC)  # a Wednesday
TIMES = {
    "what happened in May 2023?": "2023-05-01 2023-05-31",
    "on 8th of February, 2024": "2024-02-08",
    "on Feb 8, 2024": "2024-02-08",
    "on December 1,2023": "2023-12-01",
    "on Thursday, 8 February 2024": "2024-02-08",
    "the 2021 trip": "2021-01-01 2021-12-31",
    "which port did we use in 2022?": "2022-01-01 2022-12-31",
    "2024-02 invoices": "2024-02-01 2024-02-29",
    "at 2024-02-08T10:00": "2024-02-08",
    "2023年5月8日": "2023-05-08",
    "我在2023年去了哪里": "2023-01-01 2023-12-31",
    "sales in Q3 2023": "2023-07-01 2023-09-30",
    "last May": "2024-05-01 2024-05-31",
    "what did I eat yesterday": "2025-03-11",
    "yesterday's meeting": "2025-03-11",
    "the day before yesterday": "2025-03-10",
    "tomorrow morning": "2025-03-13",
    "last night": "2025-03-11 2025-03-12",
    "3 days ago": "2025-03-09",
    "twenty-one days ago": "2025-02-19",
    "a few days ago": "2025-03-07 2025-03-10",
    "Three weeks ago": "2025-02-17 2025-02-21",
    "a year ago": "2023-11-11 2024-07-11",
    "two hours ago": "2025-03-12",
    "2 days from now": "2025-03-14",
    "in the past 7 days": "2025-03-05 2025-03-12",
    "last 2 weeks": "2025-02-26 2025-03-12",
    "over the last week": "2025-03-05 2025-03-12",
    "the next three days": "2025-03-12 2025-03-15",
    "last week": "2025-03-03 2025-03-09",
    "last weekend": "2025-03-08 2025-03-09",
    "next week": "2025-03-17 2025-03-23",
    "last month": "2025-02-01 2025-02-28",
    "last quarter": "2024-10-01 2024-12-31",
    "the year before last": "2023-01-01 2023-12-31",
    "on Monday": "2025-03-10",
    "last Wednesday": "2025-03-05",
    "next Monday": "2025-03-17",
    "since Monday": "2025-03-10 2025-03-12",
    "since November": "2024-11-01 2025-03-12",
    "from 2019 to 2021": "2019-01-01 2021-12-31",
    "between November and February 2024": "2023-11-01 2024-02-29",
}
NOT_TIMES = [
    *("what listens on port 2022", "order 120235", "room 1999", "error 2003", "issue #2021"),
    *("CVE-2022-1234", "version 2022.3", "localhost:2022", "logs/2022/app.log", "it cost $2020"),
    *("a timeout of 2000 ms", "in 2048 steps", "wait for 2000 milliseconds", "the 2048 game"),
    *("May I ask April?", "a friend of June", "in April's house", "a letter from April"),
    *("this may fail", "step 5 may fail", "march on", "on February 31, 2023", "today.txt"),
    *("the last year of school", "it took 3 days", "what do I do on Mondays", "my last name"),
]


def micros(moment):
    return int(moment.timestamp() * 1e6)


@pytest.mark.parametrize("query", TIMES)
def test_a_time_named_in_a_query_is_read(query):
    (period,) = periods.named_in(query, NOW)
    days = TIMES[query].split()
    assert (str(period.first), str(period.last)) == (days[0], days[-1])


@pytest.mark.parametrize("query", NOT_TIMES)
def test_what_only_looks_like_a_time_is_not_one(query):
    assert periods.named_in(query, NOW) == []


def test_days_begin_in_the_time_zone_of_now():
    late = micros(datetime(2025, 3, 11, 2, tzinfo=UTC))  # still the 10th in New York
    (in_utc,) = periods.named_in("yesterday", NOW)
    (in_new_york,) = periods.named_in("yesterday", NOW.astimezone(ZoneInfo("America/New_York")))
    assert in_utc.closeness(late) == 1 > in_new_york.closeness(late)


def test_hours_are_told_apart_within_a_day():
    (period,) = periods.named_in("2 hours ago", NOW)
    assert [period.closeness(micros(NOW - timedelta(hours=n))) for n in (0, 2, 6)] == [0, 1, 0]


def test_a_range_without_a_year_holds_in_every_year():
    (period,) = periods.named_in("from November to February", NOW)
    moments = [micros(datetime(2019, month, 15, tzinfo=UTC)) for month in (1, 6, 12)]
    assert list(map(period.closeness, moments)) == [1, 0, 1]


@given(
    st.lists(
        st.sampled_from([*TIMES, "9999 years ago", "from", "to", "since", "29 Feb", "\u017fep"])
    ),
    st.datetimes(timezones=st.just(UTC)),
    st.datetimes(timezones=st.just(UTC)),
)
def test_no_query_and_no_moment_is_too_odd(phrases, now, moment):
    for period in periods.named_in(" ".join(phrases), now):
        assert 0 <= period.closeness(micros(moment)) <= 1
