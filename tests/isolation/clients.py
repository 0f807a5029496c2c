"""Kafka clients that know only what the API returned, and a server whose instance `k1` is isolated.

A test module loads the fixtures with `pytest_plugins`. PYTEST_DONT_REWRITE, since tests also import this module.
"""

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    UserScramCredentialDeletion,
)
from harness import eventually, unique
from harness.kafka_api import classifier, document
from harness.logins import client_settings, isolated
from harness.server import running

PATIENCE = 30
NOTHING, READ, BOTH = set(), {"read"}, {"read", "write"}


def grant_document(owner, to, access, topic="orders", **more):
    return document("topic-grant", {"classifier": classifier(owner, topic, **more), "to": to, "access": access})


class App:
    """Logs in as a topic's reply says. Each call connects anew, so nothing is answered from a client's cache."""

    def __init__(self, reply):
        [credential] = reply["credential"]["client"]
        self.user, self.password = credential["username"], credential["password"].removeprefix("plain:")
        self.namespace = self.user.removeprefix("maas.").rpartition(".")[0]
        self.settings = client_settings(reply)

    def logs_in(self):
        errors = []
        client = AdminClient({**self.settings, "error_cb": errors.append})
        asked = client.describe_cluster(request_timeout=PATIENCE)

        def refused():
            client.poll(0)
            return any(error.code() == KafkaError._AUTHENTICATION for error in errors)

        eventually(lambda: asked.done() or refused(), PATIENCE)
        return not refused() and bool(asked.result())

    def visible_topics(self):
        return set(AdminClient(self.settings).list_topics(timeout=PATIENCE).topics)

    def produce(self, topic, value=b"hello"):
        """The name of Kafka's error, or None."""
        outcomes = []
        producer = Producer({**self.settings, "linger.ms": 0})
        producer.list_topics(topic, timeout=PATIENCE)
        try:
            producer.produce(topic, value, partition=0, on_delivery=lambda error, _: outcomes.append(error))
        except KafkaException as refusal:
            return refusal.args[0].name()
        assert producer.flush(PATIENCE) == 0
        return outcomes[0] and outcomes[0].name()

    def produce_in_transaction(self, topic, id):
        """The name of Kafka's error, or None."""
        producer = Producer({**self.settings, "transactional.id": id})
        try:
            producer.init_transactions(PATIENCE)
            producer.list_topics(topic, timeout=PATIENCE)
            producer.begin_transaction()
            producer.produce(topic, b"hello", partition=0)
            producer.commit_transaction(PATIENCE)
        except KafkaException as refusal:
            return refusal.args[0].name()
        return None

    def consume(self, topic, group=None):
        """The values in a topic of one partition, or the name of Kafka's error. With a group, it joins and commits."""
        quick = {"enable.partition.eof": True, "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        group_id = group or f"{self.namespace}.{unique('unused')}"
        consumer = Consumer({**self.settings, **quick, "group.id": group_id, "auto.offset.reset": "earliest"})
        try:
            # Kafka describes a topic to whoever may read it. After `assign`, librdkafka keeps this refusal to itself.
            if refusal := consumer.list_topics(topic, timeout=PATIENCE).topics[topic].error:
                return refusal.name()
            if group:
                consumer.subscribe([topic])
            else:
                consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
            values = []
            while not (message := _next(consumer)).error():
                values.append(message.value())
            if message.error().code() != KafkaError._PARTITION_EOF:
                return message.error().name()
            if group and values:
                consumer.commit(asynchronous=False)
            return values
        finally:
            consumer.close()

    def may(self, topic):
        """Which of reading and writing Kafka allows. Any failure but its refusal fails the test."""
        refused = "TOPIC_AUTHORIZATION_FAILED"
        written, read = self.produce(topic), self.consume(topic)
        assert written in (None, refused) and (read == refused or isinstance(read, list)), (written, read)
        return {right for right, outcome in (("write", written), ("read", read)) if outcome != refused}


def _next(consumer):
    message = consumer.poll(PATIENCE)
    assert message is not None, "neither a message nor an error"
    return message


def users(kafka, text):
    return {user for user in kafka.admin.describe_user_scram_credentials().result(PATIENCE) if text in user}


def _of(user):
    principal = user and f"User:{user}"
    anything = AclOperation.ANY, AclPermissionType.ANY
    return AclBindingFilter(ResourceType.ANY, None, ResourcePatternType.ANY, principal, None, *anything)


def acls(kafka, user):
    """Each as "OPERATION TYPE name", with * after a prefix."""
    return {
        f"{it.operation.name} {it.restype.name} {it.name}{'*' * (it.resource_pattern_type.name == 'PREFIXED')}"
        for it in kafka.admin.describe_acls(_of(user)).result(PATIENCE)
    }


def _parts(user, acl):
    operation, kind, name = acl.split()
    is_prefix = name != "*" and name.endswith("*")
    pattern = ResourcePatternType.PREFIXED if is_prefix else ResourcePatternType.LITERAL
    resource = ResourceType[kind], name.removesuffix("*") if is_prefix else name, pattern
    return *resource, f"User:{user}", "*", AclOperation[operation], AclPermissionType.ALLOW


def allow(kafka, user, *added):
    for done in kafka.admin.create_acls([AclBinding(*_parts(user, acl)) for acl in added]).values():
        done.result(PATIENCE)
    eventually(lambda: acls(kafka, user) >= set(added))


def revoke(kafka, user, *removed, wait=True):
    for done in kafka.admin.delete_acls([AclBindingFilter(*_parts(user, acl)) for acl in removed]).values():
        done.result(PATIENCE)
    eventually(lambda: not wait or not acls(kafka, user) & set(removed))


def remove_password(kafka, user):
    [described] = kafka.admin.describe_user_scram_credentials([user])[user].result(PATIENCE).scram_credential_infos
    kafka.admin.alter_user_scram_credentials([UserScramCredentialDeletion(user, described.mechanism)])[user].result(30)
    eventually(lambda: not users(kafka, user))


def sweep_users(kafka, text):
    """Removes the users whose name holds `text`, and their ACLs."""
    principals = {it.principal for it in kafka.admin.describe_acls(_of(None)).result(PATIENCE) if text in it.principal}
    for principal in principals:
        for done in kafka.admin.delete_acls([_of(principal.removeprefix("User:"))]).values():
            done.result(PATIENCE)
    for user in users(kafka, text):
        remove_password(kafka, user)


@pytest.fixture(scope="session")
def isolating_maas(postgres, kafka, kafka2):
    """Shared by tests that leave its instances alone: `k1`, the default, is isolated, and `k2` is not."""
    permissive = {"SECURITY_ISOLATION_HEADER_ENABLED": "true", "SECURITY_COMPOSITE_MANAGER_ONLY": "false"}
    with running(postgres, **permissive) as server:
        server.manager.post("kafka/instance", isolated(kafka), expect=200)
        server.register(kafka2, "k2")
        yield server


@pytest.fixture
def swept_ns(ns, kafka):
    """As `ns`, and the Kafka users that carry it are swept too."""
    yield ns
    sweep_users(kafka, ns)


@pytest.fixture
def shop(isolating_maas, swept_ns):
    """An agent in `ns`."""
    return isolating_maas.account(swept_ns)


@pytest.fixture
def bank(isolating_maas, swept_ns):
    """Another team's agent. Its namespace begins with `shop`'s, which a careless prefix would let in."""
    return isolating_maas.account(f"{swept_ns}-bank")
