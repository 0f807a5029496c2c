"""/health and /prometheus."""

import pytest
from harness import differs, eventually
from harness.platform_api import classifier, samples

UP = {"status": "UP"}


@pytest.fixture
def server(new_maas):
    return new_maas(HEALTH_CHECK_INTERVAL="300ms")


def health(server):
    return server.anonymous.get("/health", expect=200).json()


def broker_status(server, kind, id):
    return samples(server, "maas_health_broker_status", broker_type=kind, broker_id=id)


def test_health_has_a_part_for_each_kind_of_broker_registered(server, kafka, rabbit):
    assert health(server) == {**UP, "postgres": UP}

    server.register(kafka, "east")
    eventually(lambda: health(server) == {**UP, "postgres": UP, "kafka": UP})

    server.register(rabbit, "west")
    eventually(lambda: health(server) == {**UP, "postgres": UP, "kafka": UP, "rabbit": UP})
    eventually(lambda: broker_status(server, "Kafka", "east") == broker_status(server, "RabbitMQ", "west") == [10])


def test_one_failing_instance_is_a_problem_until_it_recovers_but_the_status_stays_200(server, rabbit, ns):
    login = {"password": "watcher-secret", "tags": "administrator"}
    rabbit.call("PUT", "users", ns, json=login).raise_for_status()
    server.register(rabbit, "steady")
    shaky = rabbit.registration("shaky") | {"user": ns, "password": login["password"]}
    server.manager.post("rabbit/instance", shaky, expect=200)

    rabbit.call("DELETE", "users", ns).raise_for_status()
    eventually(lambda: health(server)["status"] == "PROBLEM")
    report = health(server)
    assert (report["postgres"], report["rabbit"]["status"]) == (UP, "PROBLEM")
    assert report["rabbit"]["details"].startswith("shaky: ")
    assert "steady" not in report["rabbit"]["details"] and "watcher-secret" not in report["rabbit"]["details"]
    eventually(lambda: broker_status(server, "RabbitMQ", "shaky") == [30])
    eventually(lambda: broker_status(server, "RabbitMQ", "steady") == [10])

    rabbit.call("PUT", "users", ns, json=login).raise_for_status()
    eventually(lambda: health(server) == {**UP, "postgres": UP, "rabbit": UP})


def test_removed_instance_leaves_health_and_metrics(server, rabbit):
    server.register(rabbit, "west")
    eventually(lambda: "rabbit" in health(server))

    server.manager.delete("rabbit/instance", {"id": "west"}, expect=200)

    eventually(lambda: "rabbit" not in health(server) and not broker_status(server, "RabbitMQ", "west"))


def test_kafka_and_rabbit_instances_may_share_an_id(server, kafka, rabbit):
    server.register(rabbit, "main")
    server.register(kafka, "main")

    eventually(lambda: "kafka" in health(server))
    eventually(lambda: ("rabbit" in health(server)) == differs("platform D14", ours=True, original=False))


def test_health_covers_an_instance_registered_on_another_replica(server, new_maas, kafka):
    replica = new_maas(database=server.database, HEALTH_CHECK_INTERVAL="100ms")
    server.register(kafka, "east")

    eventually(lambda: "kafka" in health(server))
    eventually(lambda: ("kafka" in health(replica)) == differs("platform D14", ours=True, original=False))


def test_requests_are_counted_and_timed(server):
    for _ in range(3):
        server.manager.get("kafka/instances", expect=200)
    labels = {"service": "maas-service", "method": "GET", "path": "/api/v2/kafka/instances", "status_code": "200"}

    eventually(lambda: samples(server, "http_requests_total", **labels) == [3])
    eventually(lambda: samples(server, "http_request_duration_seconds_bucket", **labels, le="+Inf") == [3])
    assert len(samples(server, "http_request_duration_seconds_bucket", **labels)) == 5
    assert samples(server, "http_requests_in_progress_total", service="maas-service", method="POST") == [0]


def test_refused_request_is_counted_under_its_real_status(server):
    server.anonymous.get("auth/accounts", expect=403)

    labels = {"path": "/api/v2/auth/accounts", "status_code": differs("platform D14", ours="403", original="500")}
    eventually(lambda: samples(server, "http_requests_total", **labels) == [1])


def test_path_label_is_the_route_and_not_the_url(server):
    server.anonymous.get("/made-up", expect=404)
    server.manager.put("auth/account/manager/manager/password?x=1", "manager-secret", expect=200)

    path = differs("platform D14", ours="{name}/password", original="manager/password?x=1")
    eventually(lambda: samples(server, "http_requests_total", path=f"/api/v2/auth/account/manager/{path}") == [1])
    assert samples(server, "http_requests_total", path="/made-up") == differs("platform D14", ours=[], original=[1])


def test_database_gauges_show_state_and_settings(new_maas):
    server = new_maas(DB_POOL_SIZE="7", HEALTH_CHECK_INTERVAL="300ms")

    eventually(lambda: samples(server, "maas_health_is_master_db_alive") == [1])
    assert samples(server, "maas_db_dr_mode") == [0]
    assert samples(server, "go_sql_stats_connections_max_open", db_name="maas") == [7]


def test_series_that_dashboards_read_are_present(maas, agent, ns):
    agent.post("kafka/topic", {"classifier": classifier(ns)}, expect=201)

    for metric, labels in [
        ("maas_kafka_helper_count", {"method": "createTopic"}),
        ("maas_db_request_count", {"type": "master", "result": "success"}),
        ("maas_db_sql_executions_count", {}),
        ("go_sql_stats_connections_open", {"db_name": "maas"}),
        ("process_resident_memory_bytes", {}),
    ]:
        assert sum(samples(maas, metric, **labels)) > 0, metric
    for metric in "go_sql_stats_connections_in_use", "go_sql_stats_connections_blocked_seconds":
        assert samples(maas, metric, db_name="maas"), metric
    assert maas.anonymous.get("/prometheus").headers["Content-Type"].startswith("text/plain")
