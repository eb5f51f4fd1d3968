import pytest

from tests.support.command_line import CommandLine


@pytest.fixture
def cli(shared_stack):
    return CommandLine(target=shared_stack.target)
