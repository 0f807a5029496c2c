"""The name that a topic gets on the broker."""

import pytest
from harness import differs
from harness.kafka_api import ask, classifier, find

BAD_NAME = differs("kafka D17", ours=400, original=500)


@pytest.mark.parametrize(
    "template, tenant, expected",
    [
        ("", "", "maas.NS.orders"),
        ("", "t1", "maas.NS.t1.orders"),
        ("{{name}}-{{tenantId}}-{{namespace}}", "t1", "orders-t1-NS"),
        ("%name%-%tenantId%-%namespace%-%name%", "t1", "orders-t1-NS-orders"),
        ("{{namespace}}-{{tenantId}}-x", "", "NS--x"),
    ],
)
def test_placeholders(agent, kafka, ns, template, tenant, expected):
    topic = ask(agent, classifier=classifier(agent, tenantId=tenant), name=template)
    assert topic["name"] == expected.replace("NS", ns)
    assert kafka.has(topic["name"])


@pytest.mark.parametrize(
    "topic, template",
    [
        pytest.param("two words", "", id="a character that Kafka rejects"),
        pytest.param("заказы", "", id="not ASCII"),
        pytest.param("orders", "{{namespace}}-{{colour}}", id="an unknown placeholder stays"),
        pytest.param("%namespace%", "{{namespace}}-{{name}}", id="inserted text is not rescanned"),
        pytest.param("orders", "..", id="two dots"),
    ],
)
def test_a_name_that_kafka_cannot_have_is_refused(agent, topic, template):
    ask(agent, topic, name=template, expect=BAD_NAME)
    assert find(agent, topic) is None


def test_a_name_may_have_249_bytes(agent, kafka, ns):
    ask(agent, name=ns.ljust(250, "x"), expect=BAD_NAME)
    assert kafka.has(ask(agent, name=ns.ljust(249, "x"))["name"])


def test_only_the_resolved_name_is_checked(agent, ns):
    odd = "заказы / it's 100% {{free}}"
    assert ask(agent, odd, name=ns)["classifier"]["name"] == odd
    assert find(agent, odd)["name"] == ns


def test_a_registered_topic_keeps_its_name(agent, kafka, ns):
    ask(agent, name=f"{ns}-first")
    assert ask(agent, name=f"{ns}-second", expect=200)["name"] == f"{ns}-first"
    assert list(kafka.topics(ns)) == [f"{ns}-first"]


def test_a_name_belongs_to_one_classifier_per_instance(maas, agent, kafka2, ns):
    ask(agent, "first", name=ns)

    ask(agent, "second", name=ns, expect=409)
    ask(agent, "second", name=ns, merge=True, expect=409)
    ask(agent, "second", name=ns, externallyManaged=True, expect=409)
    ask(maas.account(f"{ns}-other"), "first", name=ns, merge=True, expect=409)

    ask(agent, "second", name=ns, instance="k2")
    assert kafka2.has(ns)


def test_names_that_differ_only_in_dots_and_underscores_collide(agent, kafka, ns):
    ask(agent, "a.b")
    ask(agent, "a_b", expect=differs("kafka D20", ours=409, original=500))

    assert find(agent, "a_b") is None
    assert list(kafka.topics(f"maas.{ns}")) == [f"maas.{ns}.a.b"]
