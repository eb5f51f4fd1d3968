"""The pytest plugin. pytest finds it by itself once Woodfrog is installed."""

import os
from collections.abc import Iterator

import pytest

from woodfrog.testing.instance import Instance, own_variables, start


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "woodfrog(**options): arguments of woodfrog.testing.start for the fixture"
    )


@pytest.fixture
def woodfrog(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Instance]:
    """An empty Woodfrog for this test alone. `Client()` and the command line reach it too."""
    marker = request.node.get_closest_marker("woodfrog")
    with start(*marker.args, **marker.kwargs) if marker else start() as instance:
        for name in own_variables(os.environ):
            monkeypatch.delenv(name)
        monkeypatch.setenv("WOODFROG_TARGET", instance.target)
        yield instance
