"""Reads a pod, as the API server's JSON gives it, into an Instance."""

from datetime import datetime
from typing import Any

from woodfrog.settings.base import join_address
from woodfrog_supervisor.observation import Exit, Instance

Json = dict[str, Any]

CONTAINER = "embedder"
_TAIL_LINES = 20


def instance(pod: Json, port: int, now: datetime) -> Instance:
    """Its CPU and I/O are not known, and a pod that is ending counts as not running."""
    metadata, status = pod["metadata"], pod.get("status", {})
    container = _container(pod)
    state = container.get("state", {})
    ended = state.get("terminated") or container.get("lastState", {}).get("terminated")
    # The start time identifies the incarnation. restartCount cannot: it may go back to zero.
    started = state.get("running", ended or {}).get("startedAt")
    due = metadata.get("deletionTimestamp")
    running = "running" in state and not due and status.get("phase") not in ("Failed", "Succeeded")
    address = status.get("podIP")
    return Instance(
        name=metadata["name"],
        incarnation=f"{metadata['uid']} {started}" if "running" in state or ended else "",
        running=running,
        uptime=_uptime(started, now) if running and started else None,
        by_wall_clock=True,
        address=join_address(address, port) if address else None,
        last_exit=_exit(ended) if ended and ended.get("finishedAt") else None,
        revision=(metadata["uid"], metadata["resourceVersion"]),
        grace=metadata.get("deletionGracePeriodSeconds", 0) if due else None,
    )


def _container(pod: Json) -> Json:
    """The status of the container named for the embedder, or else of the first."""
    names = [container["name"] for container in pod["spec"]["containers"]]
    name = CONTAINER if CONTAINER in names else names[0]
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == name), {})


def _uptime(started: str, now: datetime) -> float:
    # The status drops the fraction of a second, which must not make anything look older.
    return max(0, (now - datetime.fromisoformat(started)).total_seconds() - 1)


def _exit(ended: Json) -> Exit:
    # With terminationMessagePolicy FallbackToLogsOnError, the message is the end of the log.
    lines = [line for line in ended.get("message", "").splitlines() if line.strip()]
    if ended.get("reason", "Error") not in ("Error", "Completed"):
        lines.append(ended["reason"])  # such as OOMKilled, of which the log knows nothing
    time = datetime.fromisoformat(ended["finishedAt"])
    return Exit(time, ended.get("exitCode"), tuple(lines[-_TAIL_LINES:]))
