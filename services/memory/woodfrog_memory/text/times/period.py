"""A stretch of time that a query names, and how close a moment is to it."""

import calendar
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo

#: In days, how far before and after a date a memory still gains. Guessed: people often mention an
#: event in the days after it, and seldom long before.
_FADE = (2.0, 10.0)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
#: A year in which every day exists, for a date that was given without one.
ANY_YEAR = 2000


@dataclass(frozen=True)
class Period:
    #: Its first and last moment, on the clock of `zone`. For whole days, both are midnights.
    start: datetime
    end: datetime
    zone: tzinfo
    fade: tuple[float, float] = _FADE
    whole_days: bool = True
    #: The query gave no year, so this stands for the same days of every year.
    yearly: bool = False
    #: The words that named it.
    phrase: str = ""

    @property
    def first(self) -> date:
        return self.start.date()

    @property
    def last(self) -> date:
        return self.end.date()

    def closeness(self, moment: int) -> float:
        """1 inside the period, falling to 0 outside it. `moment` is in microseconds."""
        try:
            local = (_EPOCH + timedelta(microseconds=moment)).astimezone(self.zone)
        except OverflowError:
            return 0
        at = datetime.combine(local, time() if self.whole_days else local.time())
        if self.yearly:
            at = at.replace(year=ANY_YEAR)
            # A range such as "from November to February" runs into the next year.
            at += 366 * _DAY if at < self.start and self.end.year > ANY_YEAR else timedelta()
        early, late = (self.start - at) / _DAY, (at - self.end) / _DAY
        return max(0.0, 1 - max(early / self.fade[0], late / self.fade[1], 0))

    def through(self, other: "Period") -> "Period":
        """From this period's start to the other's end. A year that one of them gives is shared."""
        start, end = self.start, other.end
        if self.yearly and not other.yearly:
            start = datetime.combine(self.latest_start(end), time())
        elif other.yearly:
            end = _in_year(end, start.year + (_in_year(end, start.year) < start))
        return Period(
            min(start, end), max(start, end), self.zone, yearly=self.yearly & other.yearly
        )

    def latest_start(self, until: datetime) -> date:
        """Its first day. If it is yearly, that is the last one before `until`."""
        if not self.yearly:
            return self.first
        still_to_come = _in_year(self.start, until.year).date() > until.date()
        return _in_year(self.start, until.year - still_to_come).date()

    def every_year(self) -> "Period":
        return replace(self, yearly=True)


def days(first: date, last: date, now: datetime, fade: tuple[float, float] = _FADE) -> Period:
    """Whole days, in the time zone of `now`."""
    start, end = datetime.combine(first, time()), datetime.combine(last, time())
    return Period(start, end, now.tzinfo or UTC, fade)


def months(year: int, month: int, count: int = 1) -> tuple[date, date]:
    """The first and last day of some months. `month` may lie outside 1 to 12."""
    first_year, first = divmod(12 * year + month - 1, 12)
    last_year, last = divmod(12 * year + month + count - 2, 12)
    length = calendar.monthrange(last_year, last + 1)[1]
    return date(first_year, first + 1, 1), date(last_year, last + 1, length)


def _in_year(moment: datetime, year: int) -> datetime:
    year = max(year, 1)
    return moment.replace(year, day=min(moment.day, calendar.monthrange(year, moment.month)[1]))
