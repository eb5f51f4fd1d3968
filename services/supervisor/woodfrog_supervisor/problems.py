"""Which of the supervisor's own steps are failing, for its status, its log and a metric."""

import contextlib
from collections.abc import Iterator

import structlog

from woodfrog.errors import WoodfrogError
from woodfrog_supervisor import metrics

log = structlog.get_logger()


class Problems:
    def __init__(self) -> None:
        self._by_step: dict[str, str] = {}

    def __contains__(self, step: str) -> bool:
        return step in self._by_step

    @property
    def summary(self) -> str:
        """Each distinct error message. Empty while every step works."""
        return "; ".join(dict.fromkeys(self._by_step.values()))

    @contextlib.contextmanager
    def reporting(self, step: str) -> Iterator[None]:
        """Catch a step's WoodfrogError, and report it until the step next succeeds."""
        try:
            yield
        except WoodfrogError as error:
            if self._by_step.get(step) != error.message:
                log.error("step_failed", step=step, reason=error.reason, problem=error.message)
            self._by_step[step] = error.message
        else:
            if self._by_step.pop(step, None):
                log.info("step_recovered", step=step)
        metrics.OK.set(not self._by_step)
