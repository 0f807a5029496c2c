"""The envelope of POST /api/v1/config, and variables."""

import pytest
from harness import differs, ours_only
from harness.platform_api import as_yaml, document, outcomes, topic_document, topics_of, vhost_document, vhosts_of

CONFIG = "/api/v1/config"


def test_reply_has_one_entry_per_document_in_the_order_written(agent, kafka, rabbit, ns):
    documents = [topic_document(ns, "zebra"), vhost_document(ns, "jobs"), topic_document(ns, "apple")]

    entries = agent.post(CONFIG, as_yaml(*documents), expect=200).json()

    assert [entry["request"] for entry in entries] == documents
    assert [set(entry["result"]) for entry in entries] == [{"status", "data"}] * 3
    assert outcomes(entries) == ["ok"] * 3
    assert entries[0]["result"]["data"]["name"] == f"maas.{ns}.zebra"
    assert entries[1]["result"]["data"]["vhost"]["cnn"] == f"{rabbit.amqp_url}/maas.{ns}.jobs"
    assert (set(topics_of(kafka, ns)), vhosts_of(rabbit, ns)) == ({"zebra", "apple"}, {"jobs"})


def test_secret_name_is_echoed_for_the_deployer(agent, ns):
    pragma = {"on-entity-exists": "merge", "kube-secret": "conn"}
    [entry] = agent.post(CONFIG, topic_document(ns) | {"pragma": pragma}, expect=200).json()
    assert entry["request"]["pragma"]["kube-secret"] == "conn"


@pytest.mark.parametrize(
    "failing",
    [
        pytest.param(lambda ns: document("postbox", name="x"), id="unknown kind"),
        pytest.param(lambda ns: topic_document(ns) | {"apiVersion": "nc.maas.kafka/v9"}, id="unknown version"),
        pytest.param(lambda ns: {"spec": {}}, id="no kind"),
        pytest.param(lambda ns: vhost_document(ns) | {"apiVersion": "nc.maas.rabbit/v2"}, id="aggregate-only kind"),
        pytest.param(lambda ns: vhost_document(ns, name=""), id="incomplete classifier"),
        pytest.param(lambda ns: topic_document(f"{ns}-b"), id="forbidden namespace"),
        pytest.param(lambda ns: topic_document(ns, configs={"no.such.key": "1"}), id="broker refusal"),
    ],
)
def test_failed_document_gives_500_while_the_others_are_applied(agent, kafka, ns, failing):
    documents = [topic_document(ns, "before"), failing(ns), topic_document(ns, "after")]

    entries = agent.post(CONFIG, as_yaml(*documents), expect=500).json()

    assert outcomes(entries) == ["ok", "error", "ok"]
    assert set(entries[1]["result"]) == {"status", "error"} and entries[1]["result"]["error"]
    assert set(topics_of(kafka, ns)) == {"before", "after"}


@pytest.mark.parametrize(
    "invalid",
    [
        pytest.param(lambda ns: topic_document(ns) | {"colour": "red"}, id="key beside spec"),
        pytest.param(lambda ns: topic_document(ns, colour="red"), id="key in spec"),
        pytest.param(
            lambda ns: document("topic", classifier={"name": "a", "namespace": ns, "x": "y"}), id="classifier"
        ),
        pytest.param(lambda ns: topic_document(ns) | {"pragma": {"on-entity-exists": "replace"}}, id="pragma value"),
        pytest.param(lambda ns: topic_document(ns, configs=["retention.ms"]), id="wrong type"),
    ],
)
def test_decoding_is_strict_and_its_refusal_is_a_bare_string(agent, kafka, ns, invalid):
    assert isinstance(agent.post(CONFIG, as_yaml(invalid(ns)), expect=400).json(), str)
    assert not topics_of(kafka, ns)


def test_unknown_key_in_a_later_document_is_named_and_changes_nothing(agent, kafka, ns):
    body = as_yaml(topic_document(ns, "first"), topic_document(ns, "typo", numPartitons=2), topic_document(ns, "last"))

    reply = agent.post(CONFIG, body, expect=differs("platform D12", ours=400, original=500))

    assert ("numPartitons" in reply.text) == differs("platform D12", ours=True, original=False)
    assert set(topics_of(kafka, ns)) == differs("platform D12", ours=set(), original={"first"})


def test_document_keys_ignore_case(agent, kafka, ns):
    body = {"APIVERSION": "nc.maas.kafka/v1", "Kind": "topic", "Spec": {"Classifier": {"Name": "a", "NAMESPACE": ns}}}
    agent.post(CONFIG, body, expect=200)
    assert set(topics_of(kafka, ns)) == {"a"}


@ours_only("platform D8")
@pytest.mark.parametrize("body", ["", "[]", "# nothing yet\n---\n"])
def test_empty_config_succeeds_with_no_entries(agent, body):
    assert agent.post(CONFIG, body, expect=200).json() == []


@pytest.mark.parametrize("variable", ["NAMESPACE", "ENV_NAMESPACE", "ORIGIN_NAMESPACE", "PEER_NAMESPACE"])
def test_namespace_variable_is_expanded(agent, kafka, ns, variable):
    body = as_yaml(topic_document("${" + variable + "}"))

    agent.post(CONFIG, body, expect=differs("platform D11", ours=200, original=500))

    assert set(topics_of(kafka, ns)) == differs("platform D11", ours={"orders"}, original=set())


def test_variable_is_expanded_as_text_before_parsing(agent, kafka, ns):
    body = """
apiVersion: nc.maas.kafka/v1
kind: topic
spec:
  classifier: {name: orders, namespace: ${NAMESPACE}}
  name: ${NAMESPACE}-orders
"""
    agent.post(CONFIG, body, expect=differs("platform D11", ours=200, original=400))
    assert kafka.has(f"{ns}-orders") == differs("platform D11", ours=True, original=False)


def test_other_variables_stay_as_written(agent, ns):
    body = as_yaml(topic_document(ns) | {"pragma": {"kube-secret": "${HOME}-${DB_CIPHER_KEY}"}})
    [entry] = agent.post(CONFIG, body, expect=200).json()
    assert entry["request"]["pragma"]["kube-secret"] == "${HOME}-${DB_CIPHER_KEY}"
