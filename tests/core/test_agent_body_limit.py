"""A body over the server's limit is refused as too large, however early the server would have hung up on it."""

import pytest
import requests
from harness import ours_only

pytest_plugins = ["harness.agent"]
pytestmark = ours_only("agent A1")

MIB = 1 << 20


@pytest.mark.parametrize("chunked", [False, True], ids=["with a length", "chunked"])
def test_body_over_the_limit_is_413(new_agent, issuer, agent, ns, chunked):
    url = f"{new_agent(agent).url}/api/v2/kafka/topic/get-by-classifier"
    headers = {"Authorization": f"Bearer {issuer.token(ns)}"}

    def status(size):
        body = f'{{"name": "absent", "namespace": "{ns}"}}'.encode().ljust(size)
        return requests.post(url, iter([body]) if chunked else body, headers=headers, timeout=60).status_code

    assert [status(size) for size in (4 * MIB + 1, 5 * MIB, 8 * MIB, 32 * MIB)] == [413] * 4
    assert status(4 * MIB) == 404
