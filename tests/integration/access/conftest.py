import pytest

from tests.integration.access.guarded import running


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """With mutual TLS."""
    with running(tmp_path_factory.mktemp("guarded"), mutual=True) as trio:
        yield trio
