"""What RabbitMQ itself leaves behind when its caller dies in the middle of a call."""

from harness.platform_api import vhost_document


def test_an_exchange_whose_deletion_was_cut_short_can_be_declared_again(agent, rabbit, ns):
    vhost, mark = f"maas.{ns}.orders", "exchange-delete-in-progress"
    agent.post("/api/v1/config", [vhost_document(ns)], expect=200)
    rabbit.call("PUT", "parameters", mark, vhost, "events", json={"value": True}).raise_for_status()
    document = vhost_document(ns, entities={"exchanges": [{"name": "events", "type": "topic"}]})

    agent.post("/api/v1/config", [document], expect=200)

    assert rabbit.get("exchanges", vhost, "events")["type"] == "topic"
    assert rabbit.get("parameters", mark, vhost, "events") is None
