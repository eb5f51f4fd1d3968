"""Finds the times that a query names. A memory from another time ranks lower, but is still found.

Numeric dates are read in ISO order alone, and words in English. Days are those of UTC.
"""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

_MONTHS = ["jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"]
_MONTHS += ["aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"]
_YEAR, _DAY = r"(?:19|2[01])\d\d", r"[0-3]?\d"
_ORDINAL = "(?:st|nd|rd|th)?"
_NAMED = re.compile(
    rf"\b(?P<cue>(?:in|of|during|early|late|mid|last|this)[ -])?"
    rf"(?:(?P<before>{_DAY}){_ORDINAL} (?:of )?)?"
    rf"(?P<month>{'|'.join(_MONTHS)})\b\.?(?: (?P<after>{_DAY}){_ORDINAL}\b)?"
    rf"(?:,? ?(?P<year>{_YEAR})\b)?"
    rf"|(?<!\d)(?P<y>{_YEAR})(?:[-/年](?P<m>[01]?\d)(?:[-/月](?P<d>{_DAY}))?)?(?!\d)"
    r"|\b(?P<relative>today|yesterday|(?:this|last) (?:week|month|year))\b",
    re.IGNORECASE,
)
# How many days ago each begins and ends. They are wide, since people use these words loosely.
_RELATIVE = {"today": (0, 0), "yesterday": (1, 1), "this week": (6, 0), "last week": (13, 1)}
_RELATIVE |= {
    "this month": (30, 0),
    "last month": (61, 1),
    "this year": (365, 0),
    "last year": (730, 1),
}
# Guessed. People often mention an event in the days after it, and seldom long before.
_DAYS_BEFORE, _DAYS_AFTER = 2.0, 10.0
_EPOCH = date(1970, 1, 1)
_DAY_MICROS = 86_400_000_000


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    #: The query gave no year, so this stands for the same days of every year.
    yearly: bool = False

    def closeness(self, moment: int) -> float:
        """1 inside the period, falling to 0 a few days outside it."""
        day = _EPOCH + timedelta(days=moment // _DAY_MICROS)
        if self.yearly:
            day = day.replace(year=self.first.year)
        early, late = (self.first - day).days, (day - self.last).days
        return max(0.0, 1 - max(early / _DAYS_BEFORE, late / _DAYS_AFTER, 0))


def named_in(query: str, now: datetime) -> list[Period]:
    found = (_period(match, now.astimezone(UTC).date()) for match in _NAMED.finditer(query))
    return [period for period in found if period][:8]


def _period(match: re.Match[str], today: date) -> Period | None:
    if match["relative"]:
        days = _RELATIVE.get(match["relative"].lower())
        return days and Period(today - timedelta(days[0]), today - timedelta(days[1]))
    year, month, day = match["y"], match["m"], match["d"]
    if match["month"]:
        year, day = match["year"], match["before"] or match["after"]
        if not (year or day or match["cue"]):
            return None  # "May I ...", or someone called April
        month = next(
            n for n, name in enumerate(_MONTHS, 1) if re.fullmatch(name, match["month"], re.I)
        )
    try:
        first = date(int(year or 2000), int(month or 1), int(day or 1))  # 2000 has a 29 February
    except ValueError:
        return None
    last = first if day else first.replace(month=first.month if month else 12)
    if not day:
        last = last.replace(day=calendar.monthrange(last.year, last.month)[1])
    return Period(first, last, yearly=not year)
