"""One suite, through gRPC, on both ledgers."""

import pytest

from tests.support.stack import stacks


@pytest.fixture(
    scope="session", params=["sqlite", pytest.param("postgres", marks=pytest.mark.servers)]
)
def stack(request, tmp_path_factory):
    if request.param == "sqlite":
        yield request.getfixturevalue("shared_stack")
        return
    url = request.getfixturevalue("postgres").new_database()
    with stacks(tmp_path_factory.mktemp("postgres")) as make:
        yield make(ledger_url=url).start()


@pytest.fixture
def frog(stack):
    return stack.client
