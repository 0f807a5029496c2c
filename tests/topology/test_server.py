"""The topology of registered brokers, as the server shows it to teams and managers."""

import pytest
import yaml
from confluent_kafka import Consumer, TopicPartition
from harness import rabbit_api
from harness.bluegreen import binding, exchange, queue
from harness.kafka_api import ask, classifier
from harness.rabbit_api import ManagementProxy, vhost_of
from operations.calls import OPS
from topology.calls import assert_valid_asyncapi


def get(caller, query="", expect=200):
    return caller.get(f"{OPS}/topology?{query}", expect=expect)


def use(caller, microservice, topic="orders"):
    headers = {"X-Origin-Microservice": microservice}
    assert caller.post("kafka/topic", {"classifier": classifier(caller, topic)}, headers=headers).ok
    return f"maas.{caller.namespace}.{topic}"


def commit(kafka, group, *topics):
    consumer = Consumer({"bootstrap.servers": kafka.address, "group.id": group})
    consumer.commit(offsets=[TopicPartition(topic, 0, 0) for topic in topics], asynchronous=False)
    consumer.close()


def flows(document):
    clients, channels = ({each["id"]: each for each in document[key]} for key in ("clients", "channels"))
    links = [(clients[it["clientId"]], channels[it["channelId"]]) for it in document["clientToChannelRelationships"]]
    return {(client["name"], client["type"], channel["name"]) for client, channel in links}


def test_topic_has_its_classifier_its_askers_and_inferred_producers(agent, kafka, ns):
    orders = use(agent, "checkout")
    use(agent, "billing")
    use(agent, "")
    commit(kafka, f"{ns}.billing", orders)

    reply = get(agent)

    document = reply.json()
    [channel] = document["channels"]
    assert channel["additionalAttributes"] == {
        "type": "topic",
        "namespace": ns,
        "classifier": {"name": "orders", "namespace": ns},
        "requestedBy": [{"namespace": ns, "microservice": name} for name in ("", "billing", "checkout")],
    }
    assert flows(document) == {("checkout", "producer", orders), (f"{ns}.billing", "consumer", orders)}
    assert [it["name"] for it in document["clients"] if it["additionalAttributes"].get("inferred")] == ["checkout"]
    use(agent, "checkout")
    assert get(agent, "instance=k1").content == reply.content


def test_team_sees_only_its_topics_and_their_readers_and_a_manager_all(maas, agent, kafka, ns):
    other = maas.account(f"{ns}-bank")
    orders, loans, unmanaged = use(agent, "checkout"), use(other, "lending", "loans"), f"{ns}-legacy"
    kafka.create(unmanaged)
    commit(kafka, f"{ns}-both", orders, loans, unmanaged)
    commit(kafka, f"{ns}-bank.audit", loans)

    own, everything = get(agent), get(maas.manager, "instance=k1").json()

    assert flows(own.json()) == {("checkout", "producer", orders), (f"{ns}-both", "consumer", orders)}
    assert not [word for word in ("bank", "lending", "legacy") if word in own.text]
    assert get(maas.manager, f"namespace={ns}").content == own.content
    assert flows(everything) >= {("lending", "producer", loans), (f"{ns}-both", "consumer", unmanaged)}
    get(agent, f"namespace={other.namespace}", 403)


def test_vhost_is_scanned_with_its_classifier_and_without_its_password(maas, agent, ns):
    rabbit_api.declare(
        agent, exchanges=[exchange("events")], queues=[queue("jobs")], bindings=[binding("events", "jobs")]
    )
    vhost = rabbit_api.create(agent, expect=200)

    reply = get(agent)

    document = reply.json()
    assert document["broker"]["additionalAttributes"]["virtualHost"] == vhost_of(vhost)
    classifiers = {it["name"]: it["additionalAttributes"]["classifier"] for it in document["channels"]}
    assert classifiers == dict.fromkeys(("events", "jobs"), {"name": "orders", "namespace": ns})
    assert len(document["channelToChannelRelationships"]) == 1
    assert vhost["password"].removeprefix("plain:") not in reply.text
    get(maas.account(f"{ns}-bank"), f"vhost={vhost_of(vhost)}", 404)


def test_unclear_choice_lists_what_there_is(agent, ns):
    get(agent, expect=404)
    ask(agent), rabbit_api.create(agent), rabbit_api.create(agent, "mail")

    assert f"'k1', instance 'r1' with vhost 'maas.{ns}.mail'" in get(agent, expect=400).json()["message"]
    assert "k1" not in get(agent, "instance=r1", 400).json()["message"]
    assert get(agent, f"vhost=maas.{ns}.mail").json()["broker"]["brokerType"] == "rabbitmq"
    assert "mermaid" in get(agent, "instance=k1&format=png", 400).json()["message"]
    assert "instance" in get(agent, "instanse=k1", 400).json()["message"]
    get(agent, "instance=k2", 404)


@pytest.mark.parametrize("format", ["asyncapi", "asyncapi-yaml", "mermaid", "dot"])
def test_each_format_holds_the_flow(agent, format):
    orders = use(agent, "checkout")

    reply = get(agent, f"format={format}")

    assert orders in reply.text and "checkout" in reply.text
    assert (reply.headers["Content-Type"] == "application/json") == (format == "asyncapi")
    if format.startswith("asyncapi"):
        assert_valid_asyncapi(yaml.safe_load(reply.text))


def test_broker_that_is_away_fails_the_call_with_the_cause(new_maas, rabbit, ns):
    server = new_maas()
    team = server.account(ns)
    with ManagementProxy(rabbit) as proxy:
        server.register(proxy, "r1")
        rabbit_api.create(team)
        proxy.down = True

        assert "scanning instance 'r1'" in get(team, expect=500).json()["reason"]
