"""api/openapi.yaml is what the server describes."""

import os
import subprocess
from pathlib import Path

import yaml

COMMITTED = Path(__file__).parents[2] / "api/openapi.yaml"
ADVICE = "api/openapi.yaml is out of date; run `maas-server openapi > api/openapi.yaml`"


def test_the_committed_description_is_what_the_server_prints():
    printed = subprocess.run([os.environ["MAAS_SERVER"], "openapi"], capture_output=True, check=True).stdout

    is_current = printed == COMMITTED.read_bytes()  # apart from the assert, whose diff of the two would take minutes
    assert is_current, ADVICE


def test_the_server_serves_the_same_description(maas):
    served = maas.anonymous.get("/swagger-ui/swagger.json", expect=200).json()

    assert served == yaml.safe_load(COMMITTED.read_bytes()), ADVICE
