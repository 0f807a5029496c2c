"""These tests run beside others: they break only servers, proxies and brokers of their own."""

import pytest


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
