"""The RPC metrics count HTTP calls too. This one also sees those that never reach an RPC."""

from prometheus_client import Counter

STATUSES = {
    400: "The input is malformed, or past a limit.",
    401: "The token is missing or unknown.",
    403: "The token does not allow this, or another site's page is calling.",
    404: "There is no such thing.",
    409: "The request contradicts what is stored.",
    413: "The body is past the limit.",
    415: "The body is not JSON.",
    429: "Too much was asked. Try again after Retry-After.",
    500: "An unexpected fault, or a run that partly failed.",
    503: "Something that this call needs cannot answer now.",
    504: "The deadline passed. A write may still have happened.",
}

REPLIES = Counter("woodfrog_http_replies", "Replies of the HTTP API.", ("status",))


def start_at_zero() -> None:
    """So that increase() sees the first reply of each status."""
    for status in (200, *STATUSES):
        REPLIES.labels(status)
