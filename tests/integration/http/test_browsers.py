"""Without tokens, another site's page can neither read nor write through a visitor's browser."""

import pytest

from tests.support.http import failure, ok

REFUSED = (403, "PERMISSION_DENIED")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:80", "Origin": "http://127.0.0.1.other.example:80"},
        {"Host": "[broken"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_sites_request_is_refused(http, namespace, headers):
    mine = {"namespace": namespace}
    written = http.post("/v1/memories", json={"text": "x", **mine}, headers=headers)
    assert failure(written) == failure(http.get("/v1/memories", headers=headers)) == REFUSED
    assert ok(http.get("/v1/count", params=mine))["count"] == 0


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:7454", "frog.test"])
def test_the_services_own_page_is_served_under_each_of_its_names(http, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert http.post("/v1/count", json={}, headers=headers).status_code == 200


@pytest.mark.parametrize(
    "kind", ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data", None]
)
def test_a_form_is_refused_even_if_it_holds_json(http, namespace, kind):
    headers, mine = {"Content-Type": kind} if kind else {}, {"namespace": namespace}
    reply = http.post("/v1/memories", params=mine, content='{"text": "x"}', headers=headers)
    assert failure(reply) == (415, "INVALID_ARGUMENT")
    assert ok(http.get("/v1/count", params=mine))["count"] == 0


def test_no_reply_invites_another_site_or_a_cache(http):
    asking = {"Origin": "https://other.example", "Access-Control-Request-Method": "POST"}
    assert "Access-Control-Allow-Origin" not in http.options("/v1/search", headers=asking).headers
    headers = http.get("/v1/count").headers
    assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")
