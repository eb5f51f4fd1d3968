"""An error as an HTTP reply: the status of its class, and the body that `--json` would print."""

import math

from starlette.responses import Response

from woodfrog import errors, json_form
from woodfrog.errors import Reason, WoodfrogError

_BY_REASON: dict[str, int] = {Reason.UNAUTHENTICATED: 401, Reason.TIMEOUT: 504}
_BY_CLASS = {
    errors.InvalidInputError: 400,
    errors.UnauthorizedError: 403,
    # Not 429, which proxies and libraries would try again in vain.
    errors.QuotaError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.RefusedError: 409,
    errors.LockedError: 409,
    errors.OverloadedError: 429,
    errors.UnavailableError: 503,
}


class Refusal(Exception):
    """An error for which HTTP has a more exact status than that of its class."""

    def __init__(self, status: int, error: WoodfrogError) -> None:
        self.status, self.error = status, error


def status_of(error: WoodfrogError) -> int:
    return _BY_REASON.get(error.reason) or _BY_CLASS.get(type(error), 500)


def reply(error: WoodfrogError, status: int | None = None) -> Response:
    status, headers = status or status_of(error), {}
    if error.retry_after is not None:
        headers["Retry-After"] = str(max(1, math.ceil(error.retry_after)))
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = json_form.to_json({"error": json_form.error_json(error)}) + "\n"
    return Response(body, status, headers, "application/json")
