"""Says what a failed call tells about the embedder: loading, overdue, refusing or down."""

import time

from woodfrog.errors import OverloadedError, Reason, UnavailableError, WoodfrogError

_CAUSES = {Reason.TIMEOUT.value: "does not answer", Reason.UNREACHABLE.value: "is unreachable"}


class CallFailedError(UnavailableError):
    """A call that may have reached the embedder, and got no answer."""

    #: The connection broke, as it does when the process dies. False: the call timed out.
    died = False


class Diagnosis:
    """The start-up deadline only chooses between "loading" and "overdue". Nothing waits for it."""

    def __init__(self, name: str, startup_deadline: float) -> None:
        self._name, self._startup_deadline = name, startup_deadline
        #: When the embedder began to load, in seconds since the Unix epoch. None: it is not.
        self.loading_since: float | None = None

    def explain(self, error: WoodfrogError) -> WoodfrogError:
        if error.reason == Reason.EMBEDDER_LOADING and self.loading_since is None:
            self.loading_since = time.time()
        # Loading a model can hold the GIL for a while, so a timeout during a load means "loading".
        loading = error.reason in (Reason.EMBEDDER_LOADING, Reason.TIMEOUT)
        if loading and self.loading_since is not None:
            if time.time() - self.loading_since < self._startup_deadline:
                return Reason.EMBEDDER_LOADING.error(
                    f"{self._name} is loading its model; do not restart it"
                )
            return Reason.EMBEDDER_OVERDUE.error(
                f"{self._name} is still loading, past its start-up deadline"
            )
        if isinstance(error, OverloadedError):
            return error
        if error.reason.startswith("PROVIDER_"):
            # Without `retry_after`: the embedder paces its provider, so it can be probed as usual.
            return Reason[error.reason].error(error.message)
        cause = _CAUSES.get(error.reason) or f"is failing: {error}"
        return Reason.EMBEDDER_UNAVAILABLE.error(f"{self._name} {cause}")
