"""The client and the command line read a time as what it says, or refuse it."""

from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from tests.support.processes import free_port
from woodfrog.cli.app import app
from woodfrog.client.values import to_utc


@pytest.mark.parametrize(
    "text",
    [
        "2019-03-01T14:30Z",
        "2019-03-01t14:30:00.000z",
        "2019-03-01 15:30:00+01:00",
        "2019-03-01 15:30:00 +0100",
        "20190301T093000-05",
        "2019-W09-5T14:30Z",
    ],
)
def test_each_form_is_read(text):
    assert to_utc(text) == datetime(2019, 3, 1, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    ["2019", "1701011200000", "2019-03-01+02:00", "2019-03-01T14.5Z", "2019-03-01T14:30+02:99"],
)
def test_what_only_resembles_one_is_refused(text):
    with pytest.raises(ValueError, match="write a time such as"):
        to_utc(text)
    result = CliRunner().invoke(
        app, ["search", "x", "--since", text, "--target", f"127.0.0.1:{free_port()}"]
    )
    assert (result.exit_code, "write a time" in result.output) == (2, True)
