"""Waiting for topics to be created."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from harness import differs
from harness.kafka_api import ask, classifier, declare, names


def watch(agent, *topics, timeout="30s"):
    body = [classifier(agent, topic) for topic in topics]
    return agent.post(f"kafka/topic/watch-create?timeout={timeout}", body, expect=200)


@pytest.fixture
def waiting():
    """waiting(agent, *topics): starts a watch, and gives its future once it is seen to block."""
    with ThreadPoolExecutor(8) as pool:

        def start(agent, *topics):
            future = pool.submit(lambda: watch(agent, *topics).json())
            assert not wait([future], timeout=0.5).done
            return future

        yield start


def test_topics_that_exist_are_returned_at_once(agent):
    topics = [ask(agent, "first"), ask(agent, "second")]

    reply = watch(agent, "first", "missing", "second")

    assert sorted(reply.json(), key=lambda topic: topic["name"]) == topics
    assert reply.headers["Cache-Control"] == "no-cache, no-store, must-revalidate"
    assert (reply.headers["Pragma"], reply.headers["Expires"]) == ("no-cache", "0")


def test_a_watch_that_times_out_is_an_empty_list(agent):
    reply = watch(agent, "orders", timeout="0m1.2s300ms")
    assert reply.json() == []
    assert reply.elapsed.total_seconds() >= 1.5


def test_a_zero_timeout_looks_once(agent):
    topic = ask(agent)
    status = differs("kafka D17", ours=200, original=500)
    reply = agent.post("kafka/topic/watch-create?timeout=0s", [classifier(agent)], expect=status)
    assert not reply.ok or reply.json() == [topic]


def test_only_a_watched_topic_ends_the_wait(agent, waiting):
    watcher = waiting(agent, "orders", "audit")
    ask(agent, "other")
    ask(agent, classifier=classifier(agent, tenantId="t1"))
    assert not wait([watcher], timeout=0.3).done

    topic = declare(agent, "topic")

    assert watcher.result() == [topic]


def test_adopting_a_topic_ends_the_wait(agent, kafka, ns, waiting):
    kafka.create(ns)
    watcher = waiting(agent, "orders")
    ask(agent, name=ns, merge=True)
    assert names(watcher.result()) == [ns]


def test_a_topic_created_on_another_replica_ends_the_wait(new_maas, kafka, ns, waiting):
    server = new_maas()
    server.register(kafka, "k1")
    agent = server.account(ns)
    watcher = waiting(agent.at(new_maas(database=server.database)), "orders")

    topic = ask(agent)

    assert watcher.result() == [topic]


def test_every_watcher_is_woken(agent):
    with ThreadPoolExecutor(3) as pool:
        timeout = differs("kafka D5", ours="30s", original="4s")
        watchers = [pool.submit(lambda: watch(agent, "orders", timeout=timeout).json()) for _ in range(3)]
        assert not wait(watchers, timeout=1).done

        ask(agent)

        woken = sum(bool(watcher.result()) for watcher in watchers)
    assert woken in differs("kafka D5", ours={3}, original={0, 1, 2})


def test_the_timeout_is_optional_and_capped_not_refused(agent):
    topic = ask(agent)
    assert agent.post("kafka/topic/watch-create", [classifier(agent)], expect=200).json() == [topic]
    assert watch(agent, "orders", timeout="1h").json() == [topic]


def test_refusals(agent, ns):
    path = "kafka/topic/watch-create?timeout="
    agent.post(f"{path}60", [classifier(agent)], expect=400)
    agent.post(f"{path}1s", classifier(agent), expect=400)
    agent.post(f"{path}1s", [classifier(agent), classifier(agent, namespace=f"{ns}-other")], expect=403)
    agent.post(f"{path}1s", [classifier(agent, tenantId="t1")], expect=differs("kafka D17", ours=400, original=500))
    agent.post(f"{path}1s", [{"namespace": ns}], expect=400)
