"""A delete document reaches only its own kind."""

from harness.kafka_api import ask_lazy, declare, find, sync_tenants


def test_tenant_topic_delete_spares_the_topics_of_a_lazy_definition(agent, kafka):
    sync_tenants(agent, "t1")
    declare(agent, "lazy-topic")
    name = ask_lazy(agent, tenantId="t1")["name"]

    declare(agent, "tenant-topic-delete")

    assert kafka.has(name) and find(agent, tenantId="t1")["name"] == name
