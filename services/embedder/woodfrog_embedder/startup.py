"""How far start-up has come. The loading thread writes it; status, log and metrics show it."""

import time
from enum import StrEnum, auto

import psutil
import structlog

from woodfrog_embedder import metrics

log = structlog.get_logger()


class Phase(StrEnum):
    DOWNLOADING = auto()
    LOADING = auto()
    WARMING = auto()
    READY = auto()


class Startup:
    def __init__(self, deadline: float) -> None:
        self.start_time = psutil.Process().create_time()
        #: On the monotonic clock. The supervisor relies on it where the wall clock may be wrong.
        self.began = time.monotonic()
        self.ready_time: float | None = None
        self.phase, self.progress = Phase.LOADING, "starting"
        self.downloaded_bytes = 0
        metrics.START_TIME.set(self.start_time)
        metrics.STARTUP_DEADLINE.set(deadline)
        metrics.LOAD_SECONDS.set_function(self._seconds)
        metrics.DOWNLOADED.set_function(lambda: self.downloaded_bytes)
        self._export_phase()

    def enter(self, phase: Phase, progress: str = "") -> None:
        if phase is Phase.READY:
            self.ready_time = time.time()
        self.phase, self.progress = phase, progress
        self._export_phase()
        log.info("phase", phase=phase, progress=progress, seconds=round(self._seconds(), 1))

    def _seconds(self) -> float:
        return max(0, (self.ready_time or time.time()) - self.start_time)

    def _export_phase(self) -> None:
        for phase in Phase:
            metrics.PHASE.labels(phase).set(phase is self.phase)
