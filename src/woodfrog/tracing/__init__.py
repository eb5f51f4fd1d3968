"""Tracing is off, and OpenTelemetry is not imported, unless `otlp_endpoint` is set."""

import functools
from typing import TYPE_CHECKING

from woodfrog.errors import Reason

if TYPE_CHECKING:
    from woodfrog.tracing.spans import Tracer


@functools.cache
def tracer(program: str, endpoint: str | None) -> "Tracer | None":
    """This process's one tracer for a program and a collector."""
    if not endpoint:
        return None
    try:
        from woodfrog.tracing.spans import Tracer
    except ModuleNotFoundError as error:
        raise Reason.EXTRA_MISSING.error(
            f"otlp_endpoint needs the tracing extra ({error.name} is not installed): "
            "pip install 'woodfrog[tracing]'",
            extra="tracing",
        ) from None
    return Tracer(program, endpoint)
