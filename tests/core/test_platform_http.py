"""HTTP conventions, the error envelope and /api-version."""

import json
from uuid import UUID

import pytest
from harness import differs
from harness.platform_api import classifier

MIB = 1024 * 1024


def envelope(reply, status):
    """The reply as an error envelope, after checking the parts that never vary."""
    error = reply.json()
    assert (reply.status_code, error["status"]) == (status, str(status))
    assert reply.headers["Content-Type"].startswith("application/json")
    assert (error["code"], error["@type"]) == ("MAAS-0600", "NC.TMFErrorResponse.v1.0")
    assert UUID(error["id"]) and error["reason"]
    assert set(error) <= {"id", "status", "code", "reason", "message", "meta", "@type"}
    return error


def test_index_page_is_a_fixed_text(maas):
    assert maas.anonymous.get("/", expect=200).text == "Nothing to see here"


def test_api_version_is_what_the_clients_negotiate_with(maas):
    main = {"major": 2, "minor": 18, "supportedMajors": [1, 2]}
    assert maas.anonymous.get("/api-version", expect=200).json() == {
        **main,
        "specs": [
            {"specRootUrl": "/api", **main},
            {"specRootUrl": "/api/bluegreen", "major": 1, "minor": 3, "supportedMajors": [1]},
            {"specRootUrl": "/api/composite", "major": 1, "minor": 0, "supportedMajors": [1]},
            {"specRootUrl": "/api/declarations", "major": 1, "minor": 0, "supportedMajors": [1]},
        ],
    }


def test_api_description_lists_the_routes(maas):
    paths = maas.anonymous.get("/swagger-ui/swagger.json", expect=200).json()["paths"]
    assert {"/api/v2/kafka/topic", "/api/v2/kafka/topic/search"} <= set(paths)


@pytest.mark.parametrize("path", ["/API/V2/Kafka/Instances", "/api/v2/kafka/instances/"])
def test_path_ignores_case_and_a_trailing_slash(maas, path):
    assert {instance["id"] for instance in maas.manager.get(path, expect=200).json()} == {"k1", "k2"}


@pytest.mark.parametrize("path", ["/?probe=1", "/health?probe=1", "/health/", "/HEALTH"])
def test_probe_paths_match_like_any_other(maas, path):
    maas.anonymous.get(path, expect=differs("platform D17", ours=200, original=404))


@pytest.mark.parametrize("content_type", [None, "text/plain", "application/x-www-form-urlencoded"])
def test_content_type_is_not_checked(agent, ns, content_type):
    body = json.dumps({"classifier": classifier(ns)})
    reply = agent.post("kafka/topic", body, headers={"Content-Type": content_type}, expect=201)
    assert reply.headers["Content-Type"].startswith("application/json")


def test_json_keys_ignore_case_null_is_absent_and_unknown_keys_are_ignored(agent, kafka, ns):
    body = {"CLASSIFIER": {"Name": "orders", "nameSpace": ns}, "numpartitions": 2, "instance": None, "colour": "red"}

    assert agent.post("kafka/topic", body, expect=201).json()["classifier"] == classifier(ns)
    assert kafka.topics(f"maas.{ns}") == {f"maas.{ns}.orders": 2}


def test_body_may_be_4_mib_and_no_more(agent, ns):
    body = json.dumps(classifier(ns))

    agent.post("rabbit/vhost/get-by-classifier", body.ljust(4 * MIB), expect=404)
    envelope(agent.post("rabbit/vhost/get-by-classifier", body.ljust(4 * MIB + 1)), 413)


def test_large_headers_fit(maas):
    maas.manager.get("kafka/instances", headers={"Cookie": "c" * 15_000}, expect=200)


@pytest.mark.parametrize("path", ["/api-version", "auth/accounts", "/nowhere"])
def test_request_id_is_echoed_or_generated(maas, path):
    assert maas.anonymous.get(path, headers={"X-Request-Id": "trace-7"}).headers["X-Request-Id"] == "trace-7"

    first, second = (UUID(maas.anonymous.get(path).headers["X-Request-Id"]) for _ in range(2))
    assert first != second


@pytest.mark.parametrize("version", ["v1", "12", ""])
def test_well_formed_version_header_is_accepted(maas, version):
    maas.manager.get("kafka/instances", headers={"X-Version": version}, expect=200)


@pytest.mark.parametrize("version", ["V1", "v", "1.0", "blue"])
def test_bad_version_header_is_refused_before_authentication(maas, version):
    envelope(maas.anonymous.get("kafka/instances", headers={"X-Version": version}), 400)


@pytest.mark.parametrize("body", ["", "{", "[]", '{"classifier": {"name": 7}}', b"\xff\xfe"])
def test_unreadable_body_is_an_input_error(agent, body):
    error = envelope(agent.post("kafka/topic", body), 400)

    assert (error["reason"], error["meta"]) == ("input error", {"type": "Validated"})
    assert error["message"].endswith("input error")


def test_field_violations_are_the_reason(agent):
    error = envelope(agent.post("kafka/topic", {"classifier": {}}), 400)

    assert "classifier.name" in error["reason"] and "classifier.namespace" in error["reason"]
    assert not {"message", "meta"} & set(error)


def test_each_class_of_error_has_its_fixed_reason(maas, agent, ns):
    external = {"classifier": classifier(ns), "name": f"{ns}-absent", "externallyManaged": True}
    for status, reason, reply in [
        (401, "unauthorized error", maas.anonymous.get("auth/accounts", headers={"Authorization": "Bearer x"})),
        (403, "authentication error", maas.anonymous.get("auth/accounts")),
        (404, "not found", agent.post("rabbit/vhost/get-by-classifier", classifier(ns))),
        (409, "conflict error", maas.manager.post("auth/account/manager", {"username": "manager", "password": "x"})),
        (410, "entity gone", agent.post("kafka/topic", external)),
    ]:
        error = envelope(reply, status)
        assert error["reason"] == reason
        assert error.get("message", reason).endswith(reason)
        assert "meta" not in error


def test_every_error_has_its_own_id(maas):
    assert len({maas.anonymous.get("auth/accounts").json()["id"] for _ in range(3)}) == 3


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/nowhere", 404),
        ("GET", "/api/v3/auth/accounts", 404),
        ("PUT", "/api/v1/auth/account/manager/nobody/password", 404),
        ("PUT", "/api/v2/auth/accounts", 405),
    ],
)
def test_unknown_path_and_wrong_method_use_the_envelope(maas, method, path, status):
    envelope(maas.manager.call(method, path), status)
