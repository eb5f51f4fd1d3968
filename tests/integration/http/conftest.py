import pytest

from tests.support.http import connect


@pytest.fixture(scope="session")
def http(shared_stack):
    with connect(shared_stack.port) as client:
        yield client
