import itertools
from contextlib import ExitStack

import pytest

from tests.support.daemon import Daemon

_tenant_numbers = itertools.count()


@pytest.fixture
def start_daemon(tmp_path_factory):
    """Starts daemons that end with the test: `start_daemon(config, **options of Daemon)`."""
    with ExitStack() as running:

        def start(config="", **options):
            return running.enter_context(Daemon(tmp_path_factory.mktemp("d"), config, **options))

        yield start


@pytest.fixture
def daemon(start_daemon):
    """A daemon of the test's own, with default settings."""
    return start_daemon()


@pytest.fixture(scope="session")
def shared_daemon(tmp_path_factory):
    """One for all tests that neither stop nor reload it, and keep to their `tenant`."""
    with Daemon(tmp_path_factory.mktemp("shared")) as running:
        yield running


@pytest.fixture
def tenant():
    return f"tenant-{next(_tenant_numbers)}"
