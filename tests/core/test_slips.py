"""Mistakes that are easy to make, and would do harm or nothing at all in silence."""

from pathlib import Path

import pytest
from harness import ours_only
from harness.platform_api import as_yaml, classifier, resource, topics_of, vhosts_of

SAMPLE = (Path(__file__).parents[2] / "config/maas-configuration.yaml").read_text()


@ours_only("platform D26")
@pytest.mark.parametrize("route", ["DELETE kafka/topic", "DELETE rabbit/vhost", "POST rabbit/password-rotation"])
def test_a_bare_classifier_is_not_taken_for_its_whole_namespace(agent, kafka, rabbit, ns, route):
    wrapped = {"classifier": classifier(ns, "other")}
    agent.post("kafka/topic", wrapped, expect=201)
    connection = agent.post("rabbit/vhost", wrapped, expect=201).json()

    assert "whole namespace" in agent.call(*route.split(), classifier(ns), expect=400).text

    assert len(topics_of(kafka, ns)) == len(vhosts_of(rabbit, ns)) == 1
    assert agent.post("rabbit/vhost", wrapped, expect=200).json() == connection


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (SAMPLE.replace("\n", ""), "--data-binary"),
        (f"```yaml\n{SAMPLE}```\n", "remove the lines"),
        (SAMPLE.replace("kind: topic", "kind:\u00a0topic"), "no-break space"),
    ],
    ids=["sent with curl -d", "in a Markdown fence", "pasted from a web page"],
)
def test_a_mangled_config_is_refused_with_its_cause(agent, kafka, ns, text, hint):
    assert hint in agent.post("/api/v1/config", text, expect=400).json()
    assert topics_of(kafka, ns) == {}


def test_a_resource_has_no_variables(maas, ns):
    deployer = maas.account(ns, covers="_GLOBAL")
    body = as_yaml(resource("TopicTemplate", "${NAMESPACE}"))

    assert "no variables" in deployer.post("/api/declarations/v1/apply", body, expect=400).text
