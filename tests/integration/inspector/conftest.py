"""Chromium against `woodfrog up`. Every test also fails on a script error or a breach of policy."""

from contextlib import closing

import pytest

from tests.support.browser import Tab, chromium
from tests.support.trio import Trio


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop of its own, so it must end before the next module begins."""
    with chromium() as launched, closing(launched):
        yield launched


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    with Trio(tmp_path_factory.mktemp("inspector"), fake={}, revalidate_interval=0.2) as running:
        running.client.wait(timeout=120)
        yield running


@pytest.fixture
def frog(trio):
    return trio.client


@pytest.fixture
def tab(browser, trio):
    with closing(Tab(browser, trio.port)) as opened:
        yield opened
        assert opened.faults == []
