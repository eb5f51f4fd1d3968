"""Lets work in a thread find out that nobody is waiting for it any more.

A thread cannot be cancelled from outside. So a long loop calls `check`, and the ledger calls it
before each statement.
"""

import threading
from contextvars import ContextVar

#: For the work in this thread: an event that is set once its caller has left.
CALLER_LEFT: ContextVar[threading.Event | None] = ContextVar("caller_left", default=None)


class AbandonedError(Exception):
    """Ends work whose caller has left. Nobody receives it."""


def check() -> None:
    if (left := CALLER_LEFT.get()) and left.is_set():
        raise AbandonedError
