"""A custom resource that names a missing template is parked until the template arrives."""

import pytest
from harness import differs, eventually
from harness.platform_api import APPLY, classifier, document, resource, topics_of

OPERATION = "/api/declarations/v1/operation"


@pytest.fixture
def parked(agent, ns):
    """The tracking id of topic `orders`, which waits for template `wide`."""
    return agent.post(APPLY, resource("Topic", ns, template="wide"), expect=202).json()["trackingId"]


def add_template(agent, name="wide", partitions=3):
    agent.post(APPLY, resource("TopicTemplate", agent.namespace, name, numPartitions=partitions), expect=200)


def operation(agent, id):
    return agent.get(f"{OPERATION}/{id}/status", expect=200).json()


def states(reply):
    return [reply["status"], *(condition["state"] for condition in reply["conditions"])]


def test_parked_reply_names_the_template_and_status_repeats_it(agent, kafka, ns):
    reply = agent.post(APPLY, resource("Topic", ns, template="wide"), expect=202).json()

    assert type(reply["trackingId"]) is int
    assert [condition["type"] for condition in reply["conditions"]] == ["Validated", "DependenciesResolved", "Created"]
    assert states(reply) == ["IN_PROGRESS", "COMPLETED", "IN_PROGRESS", "NOT_STARTED"]
    assert "wide" in reply["conditions"][1]["message"]
    assert operation(agent, reply["trackingId"]) == reply
    assert not topics_of(kafka, ns)


def test_template_completes_the_operation_before_its_own_reply(agent, kafka, ns, parked):
    add_template(agent)

    assert topics_of(kafka, ns) == {"orders": 3}
    created = differs("platform D13", ours="COMPLETED", original="NOT_STARTED")
    assert states(operation(agent, parked)) == ["COMPLETED", "COMPLETED", "COMPLETED", created]


def test_lazy_and_tenant_topics_are_parked_too(agent, kafka, ns):
    agent.post("synchronize-tenants", [{"externalId": "t1"}], expect=200)
    agent.post(APPLY, resource("LazyTopic", ns, "lazy", template="wide"), expect=202)
    agent.post(APPLY, resource("TenantTopic", ns, "each", template="wide"), expect=202)

    add_template(agent)

    agent.post("kafka/lazy-topic", classifier(ns, "lazy"), expect=201)
    assert topics_of(kafka, ns) == {"lazy": 3, "t1.each": 3}


def test_other_templates_do_not_end_the_wait(maas, agent, kafka, ns, parked):
    add_template(agent, "narrow")
    add_template(maas.account(f"{ns}-b"), "wide")

    assert operation(agent, parked)["status"] == "IN_PROGRESS"
    assert not topics_of(kafka, ns)


def test_template_from_a_config_document_ends_the_wait(agent, kafka, ns, parked):
    agent.post("/api/v1/config", document("topic-template", name="wide", numPartitions=3), expect=200)

    status = differs("platform D13", ours="COMPLETED", original="IN_PROGRESS")
    eventually(lambda: operation(agent, parked)["status"] == status)
    assert topics_of(kafka, ns) == differs("platform D13", ours={"orders": 3}, original={})


def test_any_replica_can_finish_the_operation(maas, new_maas, agent, kafka, ns, parked):
    add_template(agent.at(new_maas(database=maas.database)))

    assert operation(agent, parked)["status"] == "COMPLETED"
    assert topics_of(kafka, ns) == {"orders": 3}


def test_failed_retry_is_reported_and_does_not_fail_the_template(agent, kafka, ns, parked):
    kafka.create(f"maas.{ns}.orders")

    add_template(agent)

    assert operation(agent, parked)["status"] == differs("platform D13", ours="FAILED", original="COMPLETED")
    agent.post("kafka/topic/get-by-classifier", classifier(ns), expect=404)


def test_resending_returns_the_same_id(agent, ns, parked):
    assert agent.post(APPLY, resource("Topic", ns, template="wide"), expect=202).json()["trackingId"] == parked


def test_changed_resource_replaces_the_parked_one(agent, kafka, ns, parked):
    reply = agent.post(APPLY, resource("Topic", ns, template="narrow"), expect=202).json()
    add_template(agent, "wide", 3)
    add_template(agent, "narrow", 2)

    assert reply.get("trackingId") == differs("platform D13", ours=parked, original=None)
    assert topics_of(kafka, ns) == {"orders": differs("platform D13", ours=2, original=3)}


def test_template_with_the_topics_own_name_leaves_the_operation_readable(agent, kafka, ns):
    id = agent.post(APPLY, resource("Topic", ns, "orders", template="orders"), expect=202).json()["trackingId"]

    add_template(agent, "orders")

    assert topics_of(kafka, ns) == {"orders": 3}
    agent.get(f"{OPERATION}/{id}/status", expect=differs("platform D13", ours=200, original=404))


@pytest.mark.parametrize(("method", "left"), [("POST", {"orders": 1}), ("DELETE", {})])
def test_successful_apply_or_delete_drops_the_parked_version(agent, kafka, ns, parked, method, left):
    agent.call(method, APPLY, resource("Topic", ns, numPartitions=1), expect=200)
    agent.get(f"{OPERATION}/{parked}/status", expect=404)

    add_template(agent)
    assert topics_of(kafka, ns) == left


def test_terminated_operation_is_never_applied(agent, kafka, ns, parked):
    reply = agent.post(f"{OPERATION}/{parked}/terminate", expect=200).json()
    add_template(agent)

    assert (reply["trackingId"], states(reply)) == (parked, ["TERMINATED", "COMPLETED", "TERMINATED", "NOT_STARTED"])
    assert operation(agent, parked)["status"] == "TERMINATED"
    assert not topics_of(kafka, ns)


def test_resending_after_termination_waits_again(agent, ns, parked):
    agent.post(f"{OPERATION}/{parked}/terminate", expect=200)

    reply = agent.post(APPLY, resource("Topic", ns, template="wide"), expect=202).json()

    assert reply["trackingId"] == parked
    assert reply["status"] == differs("platform D13", ours="IN_PROGRESS", original="TERMINATED")


def test_other_namespace_can_neither_read_nor_terminate(maas, agent, ns, parked):
    outsider = maas.account(f"{ns}-b")

    outsider.get(f"{OPERATION}/{parked}/status", expect=403)
    outsider.post(f"{OPERATION}/{parked}/terminate", expect=403)

    assert operation(agent, parked)["status"] == differs("platform D13", ours="IN_PROGRESS", original="TERMINATED")


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "999999999/status", 404),
        ("GET", "first/status", 400),
        ("POST", "999999999/terminate", 400),
        ("POST", "first/terminate", 400),
    ],
)
def test_unknown_or_malformed_id(agent, method, path, status):
    assert agent.call(method, f"{OPERATION}/{path}", expect=status).json()["status"] == str(status)
