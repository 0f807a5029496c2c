"""These tests run beside others: they break only servers, proxies and brokers of their own."""

import pytest
from harness.rabbit_api import ManagementProxy


@pytest.fixture
def new_server(ns, new_maas, kafka, rabbit):
    """As `new_maas`, with instances `k1` and `r1`. It stops before `ns` is swept, which it might otherwise repair."""

    def start(kafka=kafka, rabbit=rabbit, **settings):
        server = new_maas(**settings)
        if "database" not in settings:
            server.register(kafka, "k1")
            server.register(rabbit, "r1")
        return server

    return start


class RecordingProxy(ManagementProxy):
    def __init__(self, broker):
        super().__init__(broker)
        self.requests = []

        class Recorder(self.RequestHandlerClass):
            def answer(self, *reply):
                self.server.requests.append(self.requestline)
                super().answer(*reply)

        self.RequestHandlerClass = Recorder


@pytest.fixture
def proxy(rabbit):
    with RecordingProxy(rabbit) as proxy:
        yield proxy
