"""The aggregated request of POST /api/v2/config."""

import json

import pytest
from harness import differs, ours_only
from harness.platform_api import (
    aggregate,
    as_yaml,
    document,
    outcomes,
    topic_document,
    topics_of,
    vhost_document,
    vhosts_of,
)

BAD_INPUT = "configurator_service: bad input, check correctness of your YAML"
FAILED_DOCUMENT = "configurator_service: server error for internal config of microservice"


def order_of(reply):
    """Service and kind of each entry, as executed."""
    return [(entry["request"]["serviceName"], entry["request"]["config"]["kind"]) for entry in reply["msResponses"]]


@pytest.mark.parametrize(
    "save", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "BOM and CRLF"]
)
def test_file_from_the_deployer_is_applied(agent, kafka, rabbit, ns, save):
    body = f"""---
apiVersion: nc.maas.config/v2
kind: config
spec:
  version: v1
  namespace: {ns}
  shared: |
    apiVersion: nc.maas.kafka/v2
    kind: topic-template
    spec: {{name: wide, numPartitions: 3}}
  services:
    - serviceName: cart
      config: |+
        ---
        # Carts need the wide template.
        apiVersion: nc.maas.kafka/v2
        kind: topic
        spec: {{classifier: {{name: carts, namespace: {ns}}}, template: wide}}
        ---
        apiVersion: nc.maas.rabbit/v1
        kind: vhost
        spec: {{classifier: {{name: jobs, namespace: {ns}}}}}

---
"""
    reply = agent.post("config", save(body), expect=200).json()

    assert (set(reply), reply["status"]) == ({"status", "msResponses"}, "ok")
    assert sorted(order_of(reply)) == [("", "topic-template"), ("cart", "topic"), ("cart", "vhost")]
    assert (topics_of(kafka, ns), vhosts_of(rabbit, ns)) == ({"carts": 3}, {"jobs"})


def test_entry_holds_the_service_its_document_and_the_result(agent, ns):
    reply = agent.post("config", aggregate(cart=json.dumps([topic_document(ns)])), expect=200)

    [entry] = reply.json()["msResponses"]
    assert entry["request"] == {"serviceName": "cart", "config": topic_document(ns)}
    assert (entry["result"]["status"], entry["result"]["data"]["name"]) == ("ok", f"maas.{ns}.orders")


@pytest.mark.parametrize("body", [aggregate(), aggregate({"shared": ""}), aggregate(cart="# nothing yet")])
def test_aggregate_without_documents_has_null_entries(agent, body):
    assert agent.post("config", body, expect=200).json() == {"status": "ok", "msResponses": None}


def test_deletions_and_templates_run_before_topics_however_they_are_written(agent, kafka, ns):
    agent.post("config", aggregate(cart=as_yaml(topic_document(ns, numPartitions=3))), expect=200)
    body = aggregate(
        cart=as_yaml(topic_document(ns, template="narrow")),
        base=as_yaml(
            document("topic-template", name="narrow", numPartitions=2), topic_document(ns, kind="topic-delete")
        ),
    )

    reply = agent.post("config", body, expect=200).json()

    assert order_of(reply) == [("base", "topic-delete"), ("base", "topic-template"), ("cart", "topic")]
    assert topics_of(kafka, ns) == {"orders": 2}


def test_shared_runs_first_and_then_the_services_as_listed(agent, ns):
    zoo, ant, shared = (as_yaml(topic_document(ns, name)) for name in ("zoo", "ant", "shared"))
    reply = agent.post("config", aggregate({"shared": shared}, zoo=zoo, ant=ant), expect=200).json()
    assert order_of(reply) == [("", "topic"), ("zoo", "topic"), ("ant", "topic")]


def test_order_within_a_phase_is_fixed(agent, ns):
    written = [
        vhost_document(ns),
        topic_document(ns, "lazy", "lazy-topic"),
        topic_document(ns),
        document("instance-designator", namespace=ns, defaultInstance="k1"),
        document("topic-template-delete", name="old"),
        topic_document(ns, "old", "topic-delete"),
    ]
    kinds = [kind for _, kind in order_of(agent.post("config", aggregate(cart=as_yaml(*written)), expect=200).json())]

    arrange = differs("platform D12", ours=list, original=sorted)
    assert arrange(kinds[:3]) == arrange(["topic-delete", "topic-template-delete", "instance-designator"])
    assert arrange(kinds[3:]) == arrange(["vhost", "lazy-topic", "topic"])


def test_failed_document_gives_500_while_the_others_are_applied(agent, kafka, ns):
    body = aggregate(cart=as_yaml(topic_document(ns, "carts", template="absent")), pay=as_yaml(topic_document(ns)))

    reply = agent.post("config", body, expect=500).json()

    assert (reply["status"], outcomes(reply["msResponses"])) == ("error", ["error", "ok"])
    assert reply["error"].startswith(f"Error during applying aggregated config, error: '{FAILED_DOCUMENT}', message: (")
    assert reply["msResponses"][0]["result"]["error"]
    assert set(topics_of(kafka, ns)) == {"orders"}


@pytest.mark.parametrize(
    "body",
    ["", "spec: [", as_yaml(aggregate(), aggregate()), aggregate({"version": "blue"})],
    ids=["empty", "syntax", "two documents", "version"],
)
def test_unusable_outer_body_is_refused_in_the_error_envelope(agent, body):
    assert agent.post("config", body, expect=400).json()["reason"] == "input error"


@pytest.mark.parametrize(
    ("outer", "spec", "config", "original_status"),
    [
        pytest.param({"kind": "topic"}, {}, "", 400, id="outer kind"),
        pytest.param({"apiVersion": "nc.maas.config/v1"}, {}, "", 400, id="outer version"),
        pytest.param({}, {"colour": "red"}, "", 400, id="outer key"),
        pytest.param({}, {}, "spec: [", 400, id="service syntax"),
        pytest.param({}, {}, "spec: {}", 400, id="service without kind"),
        pytest.param({}, {}, as_yaml(document("topic", colour="red")), 400, id="service key"),
        pytest.param({}, {}, as_yaml(document("postbox")), 500, id="service kind"),
        pytest.param({}, {"shared": "spec: ["}, "", 500, id="shared syntax"),
    ],
)
def test_parse_error_anywhere_changes_nothing(agent, kafka, ns, outer, spec, config, original_status):
    body = aggregate(spec, good=as_yaml(topic_document(ns)), other=config) | outer

    reply = agent.post("config", body, expect=differs("platform D12", ours=400, original=original_status)).json()

    assert (reply["status"], reply["msResponses"]) == ("error", None)
    assert BAD_INPUT in reply["error"]
    assert not topics_of(kafka, ns)


def test_shared_must_be_a_string(agent, ns):
    body = aggregate({"shared": topic_document(ns)})
    agent.post("config", body, expect=differs("platform D12", ours=400, original=500))


@ours_only("platform D8")
def test_service_config_must_be_a_string(agent, ns):
    agent.post("config", aggregate(cart=topic_document(ns)), expect=400)


def test_namespace_comes_from_the_spec_or_else_the_header(maas, kafka, ns):
    deployer, config = maas.account(None, ["manager", "agent"], "_GLOBAL"), as_yaml(topic_document(ns))

    deployer.post("config", aggregate(cart=config), expect=400)
    deployer.acting_in(ns).post("config", aggregate({"namespace": f"{ns}-b"}, cart=config), expect=500)
    assert not topics_of(kafka, ns)

    deployer.post("config", aggregate({"namespace": ns}, cart=config), expect=200)
    assert topics_of(kafka, ns)


def test_spec_namespace_must_be_one_that_the_account_covers(maas, agent, kafka, ns):
    other = f"{ns}-b"
    body = aggregate({"namespace": other}, cart=as_yaml(topic_document(other)))

    agent.post("config", body, expect=differs("platform D3", ours=403, original=200))
    assert set(topics_of(kafka, other)) == differs("platform D3", ours=set(), original={"orders"})

    maas.account(ns, covers=f"{ns},{other}").post("config", body, expect=200)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_deletion_document_cannot_reach_another_namespace(maas, agent, kafka, ns, version):
    other = f"{ns}-b"
    maas.account(other).post("/api/v1/config", topic_document(other), expect=200)
    deletion = as_yaml(topic_document(other, kind="topic-delete"))

    body = deletion if version == "v1" else aggregate(cart=deletion)
    agent.post(f"/api/{version}/config", body, expect=differs("platform D3", ours=500, original=200))

    assert set(topics_of(kafka, other)) == differs("platform D3", ours={"orders"}, original=set())


@pytest.mark.parametrize("given", ["in the spec", "as a variable"])
def test_variables_in_embedded_documents_are_the_request_namespace(maas, kafka, ns, given):
    header, spec = (f"{ns}-b", ns) if given == "in the spec" else (ns, "${ENV_NAMESPACE}")
    body = aggregate({"namespace": spec}, cart=as_yaml(topic_document("${NAMESPACE}")))

    maas.account(header, covers="_GLOBAL").post("config", body, expect=differs("platform D11", ours=200, original=500))

    assert set(topics_of(kafka, ns)) == differs("platform D11", ours={"orders"}, original=set())
