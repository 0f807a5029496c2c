"""Most tests share a bus and keep to a channel of their own."""

import pytest
from bus.authenticator import Authenticator
from harness import unique
from harness.bus import MASTER, Bus


@pytest.fixture(scope="session")
def open_bus(postgres):
    """Has no authentication, and sweeps only on request."""
    with Bus(postgres, SWEEP_INTERVAL="1h") as bus:
        yield bus


@pytest.fixture
def api(open_bus):
    yield open_bus.client
    assert open_bus.running, f"the bus died:\n{open_bus.log.read_text()[-2000:]}"


@pytest.fixture
def channel():
    """A name that no channel has yet."""
    return unique("channel")


@pytest.fixture(params=["subscription", "cursor"])
def new_reader(request, api, channel):
    """new_reader(**settings): the path of a new subscription on `channel`; in a second run, of a cursor."""

    def create(**settings):
        if request.param == "cursor":
            return f"{channel}/cursors/{api.post(f'{channel}/cursors', **settings)['id']}"
        path = f"{channel}/subscriptions/{unique('subscription')}"
        api.put(path, **settings)
        return path

    return create


@pytest.fixture
def reader(new_reader):
    return new_reader()


@pytest.fixture
def authenticator():
    with Authenticator() as authenticator:
        yield authenticator


@pytest.fixture(scope="session")
def guarded_bus(postgres):
    """Enforces permissions. The token `user-<uid>` is that uid."""
    with Authenticator() as authenticator, Bus(postgres, **MASTER, **authenticator.custom()) as bus:
        yield bus
