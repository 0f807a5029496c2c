from contextlib import ExitStack

import pytest
from deploy.cluster import ApiServer, Cluster


@pytest.fixture
def cluster(tmp_path):
    with ApiServer(tmp_path / "api") as api, ExitStack() as stack:
        yield Cluster(api, tmp_path, stack)
