"""Calling a server as the sample's accounts, and reading what the importer printed."""

import re

from harness.server import Caller

COUNTS = {
    "account": 7,
    "bg-status": 1,
    "composite": 1,
    "definition": 4,
    "designator": 2,
    "domain": 1,
    "kafka-instance": 2,
    "parked-resource": 2,
    "pause": 5,
    "rabbit-instance": 2,
    "request-count": 21,
    "template": 3,
    "tenant": 2,
    "topic": 13,
    "vhost": 7,
}


def signed_in(server, username, namespace=None):
    return Caller(server.url, (username, f"{username.lower()}-secret"), namespace)


def find_topic(server, namespace, name, expect=200):
    classifier = {"name": name, "namespace": namespace}
    caller = signed_in(server, "deployer", namespace)
    return caller.post("kafka/topic/get-by-classifier", classifier, expect=expect).json()


def counts(done):
    return {kind: int(count) for kind, count in re.findall(r"^  ([a-z-]+) +(\d+)$", done.stdout, re.MULTILINE)}


def remarks(done, heading):
    """The cause and the fix of each row under that heading."""
    section = done.stdout.partition(f"\n{heading}")[2].partition("\n\n")[0]
    found = re.findall(r"^  (\w+, \w+ [^:]*): (.+)\n    fix: (.+)$", section, re.MULTILINE)
    return {row: f"{cause}; {fix}" for row, cause, fix in found}


def tables(postgres, database):
    with postgres.connect(database) as connection:
        return {name for (name,) in connection.execute("select tablename from pg_tables where schemaname = 'public'")}
