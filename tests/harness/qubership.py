"""A Qubership MaaS database in a scratch database, and `maas-server import` run on it."""

import os
import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .server import Maas
from .services import HOME

SAMPLE = Path(__file__).parents[1] / "importing"
CIPHER_KEY = "fixture-cipher-key-0123456789abc"
_SAMPLE_NAME = re.compile(r"\b(shop|core|satellite|depot|blue|green|switch|partner)\b(?!-agent|\.netcracker)")

_ADD_TOPICS = """
with numbered as (
    select n + 1 + (select max(id) from kafka_topics) as id, 'bulk-' || n / 100 as namespace
    from generate_series(0, %s - 1) as n
), added as (
    insert into kafka_topics (
        id, classifier, topic, instance, namespace, num_partitions, min_num_partitions, replication_factor, configs,
        dirty, externally_managed, versioned, create_req)
    select id, classifier::text, format('maas.%%s.t%%s', namespace, id), 'kafka-plain', namespace, 1, 0, 1,
           '{"retention.ms": "86400000"}', false, false, false, json_build_object('classifier', classifier)
    from numbered, json_build_object('name', 't' || id, 'namespace', namespace) as classifier
    returning id, classifier, topic, instance, namespace
), classified as (
    insert into kafka_topic_classifiers (id, topic_id, classifier)
    select id + (select max(id) from kafka_topic_classifiers), id, classifier::jsonb from added
)
insert into entity_request_stat (namespace, microservice, entity_type, name, last_request_ts, requests_total, instance)
select namespace, 'app', 1, topic, now() at time zone 'UTC', 1, instance from added
"""


class Qubership:
    """The sample installation. Each account's password is its name in lower case plus "-secret"."""

    def __init__(self, postgres, database, ports, prefix):
        self.postgres, self.database, self._ports, self._prefix = postgres, database, ports, prefix
        self.url = f"postgresql://postgres:old-database-secret@127.0.0.1:{postgres.port}/{database}"
        self.execute(self.sample("tables.sql"))

    def sample(self, name):
        """A sample file, with this installation's addresses and namespaces."""
        text = (SAMPLE / name).read_text(encoding="utf-8")
        text = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: str(self._ports[port[0]]), text)
        return _SAMPLE_NAME.sub(lambda name: self._prefix + name[0], text)

    def execute(self, sql):
        self.postgres.execute(sql, self.database)

    def add_topics(self, count):
        """A hundred to a namespace, each with its classifier's row and an audit counter."""
        with self.postgres.connect(self.database) as connection:
            connection.execute(_ADD_TOPICS, [count])

    def import_into(self, database, *options, url=None, **settings):
        """Runs the importer with the settings that a `Maas` on `database` has, and returns the finished process."""
        server = Maas(self.postgres, database, **{"IMPORT_CIPHER_KEY": CIPHER_KEY, **settings})
        return subprocess.run(
            [server.program, "import", "--from", url or self.url, *options],
            env={**os.environ, **server.settings},
            cwd=HOME,
            capture_output=True,
            text=True,
        )


@contextmanager
def qubership(postgres, kafka=None, rabbit=None, prefix=""):
    """Its instances are at the brokers given, or else at ports that are kept closed.

    `prefix` goes before each namespace, and so into every name on a broker.
    """
    with ExitStack() as stack:

        def closed_port():
            held = stack.enter_context(socket.socket())
            held.bind(("127.0.0.1", 0))
            return held.getsockname()[1]

        ports = {}
        for broker, first in (kafka, 23110), (rabbit, 23210):
            ports |= {str(first + n): broker.port + n if broker else closed_port() for n in (0, 1)}
        yield Qubership(postgres, stack.enter_context(postgres.scratch_database()), ports, prefix)
