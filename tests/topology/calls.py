"""`maas topology`, and the official check of what it exports."""

import fcntl
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import jsonschema_rs
import yaml
from harness.docs import ROOT
from harness.installing import from_conda_forge, run

ASYNCAPI_SPECS = "6.11.1"


def topology(*arguments, expect=0, password=None, input=""):
    """The finished process, which has none of the user's own variables."""
    variables = {} if password is None else {"MAAS_BROKER_PASSWORD": password}
    command = [os.environ["MAAS_CLI"], "topology", *map(str, arguments)]
    done = subprocess.run(command, env=variables, input=input, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def scan(*arguments, password=None):
    """The document, which has passed `validate` and the JSON Schema."""
    text = topology("scan", *arguments, password=password).stdout
    topology("validate", "-", input=text)
    document = json.loads(text)
    document_schema().validate(document)
    return document


def parcels():
    """A small RabbitMQ document."""
    return json.loads(Path(__file__).with_name("parcels.json").read_text())


def export(document, format):
    return topology("export", "-", "--format", format, input=json.dumps(document)).stdout


@cache
def document_schema():
    return jsonschema_rs.validator_for(json.loads((ROOT / "api/topology.schema.json").read_text()))


def assert_valid_asyncapi(document):
    """Takes AsyncAPI, or a topology, whose JSON and YAML exports must then agree. Returns the AsyncAPI."""
    if "asyncapi" not in document:
        document, as_yaml = json.loads(export(document, "asyncapi")), export(document, "asyncapi-yaml")
        assert yaml.safe_load(as_yaml) == document
    _asyncapi_schema().validate(document)
    for target in _references(document):
        assert target.startswith("#/"), target
        found = document
        for step in target.split("/")[1:]:
            found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
    messages = document.get("components", {}).get("messages", {})
    for key in *document["servers"], *document["channels"], *document["operations"], *messages:
        assert re.fullmatch(r"[A-Za-z0-9_-]+", key), key
    return document


def _references(value):
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = [inner for key, inner in value.items() if not key.startswith("x-")]
    if isinstance(value, list):
        for inner in value:
            yield from _references(inner)


@cache
def _asyncapi_schema():
    # Beside the suite's Python packages.
    file = Path(sys.prefix).parent / f"asyncapi-specs-{ASYNCAPI_SPECS}.json"
    with open(file.with_suffix(".lock"), "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not file.exists():
            with tempfile.TemporaryDirectory(dir=file.parent) as folder:
                _fetch_asyncapi_schema(Path(folder)).replace(file)
    return jsonschema_rs.Draft7Validator(json.loads(file.read_text()), validate_formats=True)


def _fetch_asyncapi_schema(folder):
    pack = "pack", f"@asyncapi/specs@{ASYNCAPI_SPECS}"
    try:
        run("npm", *pack, cwd=folder)
    except FileNotFoundError:
        from_conda_forge("nodejs")(folder)
        run(folder / "usr/bin/node", folder / "usr/bin/npm", *pack, cwd=folder)
    with tarfile.open(folder / f"asyncapi-specs-{ASYNCAPI_SPECS}.tgz") as package:
        (folder / "schema").write_bytes(package.extractfile("package/schemas/3.0.0-without-$id.json").read())
    return folder / "schema"
