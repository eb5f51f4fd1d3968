"""Phrases that count from now: "yesterday", "three weeks ago", "in the past 7 days".

People use these loosely, so each period fades by an amount that suits its unit. All are guessed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from woodfrog_memory.text.times.period import Period, days, months

_ONES = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_TEENS = ["ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_NUMBERS = {word: n for n, word in enumerate([*_ONES, *_TEENS, "eighteen", "nineteen"], 1)}
_NUMBERS |= {word: 10 * n for n, word in enumerate(_TENS, 2)}
#: The least and the most that each means.
_VAGUE = {"half": (0.5, 0.5), "couple": (2, 3), "few": (2, 5), "several": (3, 7)}
#: Each unit's length in days.
_UNITS = {"min": 1 / 1440, "minute": 1 / 1440, "hr": 1 / 24, "hour": 1 / 24, "day": 1, "night": 1}
_UNITS |= {"week": 7, "fortnight": 14, "month": 30.44, "quarter": 91.3, "year": 365.25}
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_NEAR_DAYS = {"day before yesterday": -2, "yesterday": -1, "today": 0, "tomorrow": 1}
_NEAR_DAYS |= {"day after tomorrow": 2}
#: The hours at which each begins and ends.
_PARTS_OF_DAY = {"morning": (4, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (18, 30)}
_STEPS = {"last": -1, "previous": -1, "past": -1, "this past": -1, "this": 0, "next": 1}
_ONE_DAY = (1.5, 1.5)

_COUNT = (
    rf"\d{{1,4}}(?:\.\d)?|(?:{'|'.join(_TENS)})[ -](?:{'|'.join(_ONES)})|{'|'.join(_NUMBERS)}"
    r"|half an?|(?:a )?couple(?: of)?|(?:a )?few|several|(?:a |one )?hundred|an?"
)
_UNIT, _PART = "|".join(_UNITS), "|".join(_PARTS_OF_DAY)
_PHRASE = re.compile(
    rf"(?<![\w./-])(?:"
    rf"(?P<count>{_COUNT}) ?(?P<unit>{_UNIT})s? (?P<way>ago|back|from now)"
    rf"|(?:(?P<last_n>last|previous|next)|past|(?:the|this) past|the (?P<the>last|next|coming))"
    rf"(?(last_n)(?= (?:{_COUNT}) ))(?: (?P<span>{_COUNT}))? (?P<span_unit>{_UNIT})s?"
    rf"|(?P<near>{'|'.join(_NEAR_DAYS)})(?: (?P<near_part>{_PART}))?"
    rf"|(?P<tonight>tonight)|(?P<part_step>this|last) (?P<part>{_PART})"
    rf"|(?P<step>{'|'.join(_STEPS)}) (?P<whole>weekend|week|month|quarter|year)"
    rf"|the (?P<twice>week|month|year) before last"
    rf"|(?P<day_step>{'|'.join(_STEPS)}|on|(?<=since ))"
    rf" ?(?P<weekday>{'|'.join(_WEEKDAYS)})"
    # "The last week of August" does not count from now, and "today.txt" is a name.
    r")(?!\w|[./-]\w| of\b)"
    # In "on Monday, 8 May" and "the last week before the move", something else says when.
    r"(?(weekday)(?!,? (?:the )?\d{1,2}(?:st|nd|rd|th)\b|,? \d{1,2} [a-z]{3}|, [a-z]+ \d| before))"
    r"(?(span_unit)(?! before))",
    re.IGNORECASE | re.ASCII,
)


def find(query: str, now: datetime) -> Iterator[tuple[int, int, Period]]:
    """Each phrase's start and end in the query, and its period."""
    for match in _PHRASE.finditer(query):
        said = {name: words.lower() for name, words in match.groupdict().items() if words}
        with suppress(OverflowError, ValueError):  # it lies outside the years 1 to 9999
            yield match.start(), match.end(), _period(said, now)


def _period(said: dict[str, str], now: datetime) -> Period:
    if "way" in said:
        return _away(said["count"], _UNITS[said["unit"]], said["way"] == "from now", now)
    if "span_unit" in said:
        ahead = said.get("last_n", said.get("the")) in ("next", "coming")
        return _up_to(said.get("span", "a"), _UNITS[said["span_unit"]], ahead, now)
    if "whole" in said or "twice" in said:
        return _whole(said.get("whole") or said["twice"], _STEPS.get(said.get("step", ""), -2), now)
    if "weekday" in said:
        return _day(_to_weekday(_WEEKDAYS.index(said["weekday"]), said.get("day_step"), now), now)
    if "near" in said:
        return _day(_NEAR_DAYS[said["near"]], now, said.get("near_part"))
    return _day(_STEPS[said.get("part_step", "this")], now, said.get("part", "night"))


def _count(words: str) -> tuple[float, float]:
    if words[0].isdigit():
        return float(words), float(words)
    parts = re.split("[ -]", words)
    exact = 100 if "hundred" in parts else sum(_NUMBERS.get(part, 0) for part in parts) or 1
    return next((_VAGUE[part] for part in parts if part in _VAGUE), (exact, exact))


def _away(count: str, unit: float, ahead: bool, now: datetime) -> Period:
    """A time such as "three weeks ago", give or take a third of its unit."""
    least, most = (each * unit for each in _count(count))
    near, far, fade = max(least - unit / 3, 0), most + unit / 3, max(1.5 * unit, most / 4)
    if unit > 1:
        fade = max(unit / 2, most / 6)
    start, end = (near, far) if ahead else (-far, -near)
    return _offsets(start, end, unit, (fade, fade), now)


def _up_to(count: str, unit: float, ahead: bool, now: datetime) -> Period:
    length = _count(count)[1] * unit
    fade = max(length / 4, min(unit, 1))
    start, end = (0, length) if ahead else (-length, 0)
    return _offsets(start, end, unit, (fade, fade), now)


def _offsets(
    start: float, end: float, unit: float, fade: tuple[float, float], now: datetime
) -> Period:
    """The period between two numbers of days from now."""
    if unit >= 1:
        first, last = (now.date() + timedelta(round(each)) for each in (start, end))
        return days(first, last, now, fade)
    # Hours are counted in UTC, since the local clock may have been changed in between.
    early, late = (
        (now.astimezone(UTC) + timedelta(each)).astimezone(now.tzinfo).replace(tzinfo=None)
        for each in (start, end)
    )
    return Period(early, late, now.tzinfo or UTC, fade, whole_days=False)


def _whole(unit: str, step: int, now: datetime) -> Period:
    """A week, month, quarter or year of the calendar, `step` of them from the current one."""
    if unit in ("week", "weekend"):
        monday = now.date() + timedelta(7 * step - now.weekday())
        first, last = monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6)
        if unit == "weekend":
            return days(first, last, now, _ONE_DAY)
    else:
        size = {"month": 1, "quarter": 3, "year": 12}[unit]
        first, last = months(now.year, now.month - (now.month - 1) % size + step * size, size)
    return days(first, last, now, (_UNITS[unit] / 2, max(_UNITS[unit] / 10, 1.5)))


def _to_weekday(weekday: int, step: str | None, now: datetime) -> int:
    """How many days from now it is. "On Monday" is the latest one, which may be today."""
    if step == "this":
        return weekday - now.weekday()
    if step == "next":
        return (weekday - now.weekday()) % 7 or 7
    return -((now.weekday() - weekday) % 7 or (7 if step in _STEPS else 0))


def _day(offset: int, now: datetime, part: str | None = None) -> Period:
    day = now.date() + timedelta(offset)
    if part is None:
        return days(day, day, now, _ONE_DAY)
    start, end = (datetime.combine(day, time()) + timedelta(hours=h) for h in _PARTS_OF_DAY[part])
    return Period(start, end, now.tzinfo or UTC, (0.25, 0.5), whole_days=False)
