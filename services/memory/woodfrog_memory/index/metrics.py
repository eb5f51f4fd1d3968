"""Tells the log and the metrics about builds of a vector index."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import get_args

import structlog
from prometheus_client import Counter, Gauge

from woodfrog_memory.index.schedule import BuildReason
from woodfrog_memory.index.vector_index import BusyError

log = structlog.get_logger()

_BUILDS = Counter("woodfrog_index_builds", "Builds of a vector index.", ("reason", "result"))
_SECONDS = Counter("woodfrog_index_build_seconds", "Time spent on builds of a vector index.")
_RUNNING = Gauge("woodfrog_index_builds_running", "Builds of a vector index under way.")

for _labels in product(get_args(BuildReason), ("ok", "error")):
    _BUILDS.labels(*_labels)


@contextmanager
def build(reason: BuildReason, space: str) -> Iterator[None]:
    began = time.monotonic()
    try:
        with _RUNNING.track_inprogress():
            yield
    except BusyError:
        raise
    except Exception as error:
        _BUILDS.labels(reason, "error").inc()
        log.warning("index build failed", space=space, reason=reason, why=repr(error))
        raise
    else:
        _BUILDS.labels(reason, "ok").inc()
        seconds = round(time.monotonic() - began, 3)
        log.info("index built", space=space, reason=reason, seconds=seconds)
    finally:
        _SECONDS.inc(time.monotonic() - began)
