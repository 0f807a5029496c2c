"""How `nc.maas.rabbit/v2` vhost documents show in the aggregate's reply and in monitoring."""

import re

import pytest
from harness.platform_api import aggregate, as_yaml, vhost_document, vhosts_of


@pytest.fixture
def versioned(ns):
    return as_yaml(vhost_document(ns) | {"apiVersion": "nc.maas.rabbit/v2"})


@pytest.mark.parametrize("config", ["", None])
def test_service_with_an_empty_config_gets_a_blank_vhost_entry(agent, config):
    assert agent.post("config", aggregate(cart=config), expect=200).json()["msResponses"] == [
        {
            "request": {"serviceName": "cart", "config": None},
            "result": {"status": "ok", "data": {"vhost": {"cnn": "", "username": "", "password": ""}}},
        }
    ]


def test_versioned_vhost_needs_a_service(agent, rabbit, ns, versioned):
    reply = agent.post("config", aggregate({"version": "v1", "namespace": ns, "shared": versioned}), expect=500).json()

    assert "configurator_service: server error for internal config of microservice" in reply["error"]
    assert not vhosts_of(rabbit, ns)


def test_distribution_names_the_services_that_declared_a_vhost(maas, agent, ns, versioned):
    agent.post("config", aggregate({"version": "v1", "namespace": ns}, cart=versioned, pay=versioned), expect=200)

    text = maas.manager.get("monitoring/entity-distribution", expect=200).text

    assert sorted(re.findall(f'namespace="{ns}".*microservice="(.*?)"', text)) == ["cart", "pay"]
