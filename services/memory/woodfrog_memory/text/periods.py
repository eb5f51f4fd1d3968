"""Finds the times that a query names. A memory from another time ranks lower, but is still found.

A number or a word is a time only where it reads as one: "in 2022" is, and "port 2022" is not.
Words are read in English, and numeric dates in ISO order alone.
"""

from dataclasses import replace
from datetime import datetime

from woodfrog_memory.text.times import dates, relative
from woodfrog_memory.text.times.period import Period as Period
from woodfrog_memory.text.times.period import days

# Guessed. A query that names more times than this is a pasted page.
_MOST = 8
_JOINED = {"from": ("to", "until", "till", "through", "-", "\N{EN DASH}"), "between": ("and",)}


def named_in(query: str, now: datetime) -> list[Period]:
    """Days begin and end in the time zone of `now`."""
    query = " ".join(query.split())
    found: list[Period] = []
    opening, end = "", 0
    for start, stop, period in _in_order(query, now):
        if start < end:
            continue
        between = query[end:start].lower().split()
        cue = between[-1] if between else ""
        if len(between) == 1 and cue in _JOINED.get(opening, ()):
            phrase = found[-1].phrase + query[end:stop]
            found[-1] = replace(found[-1].through(period), phrase=phrase)
        elif cue == "since" and (first := period.latest_start(now)) <= now.date():
            found.append(replace(days(first, now.date(), now), phrase=f"since {query[start:stop]}"))
        elif len(found) < _MOST:
            found.append(replace(period, phrase=query[start:stop]))
        else:
            break
        opening, end = cue, stop
    return found[:_MOST]


def _in_order(query: str, now: datetime) -> list[tuple[int, int, Period]]:
    """Each phrase's start and end, and its period. Of two that overlap, the longer is first."""
    phrases = [*relative.find(query, now), *dates.find(query, now)]
    return sorted(phrases, key=lambda phrase: (phrase[0], -phrase[1]))
