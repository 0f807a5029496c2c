"""Who may call each route."""

import pytest
from harness.platform_api import assert_needs_namespace, assert_needs_role, holder, in_both_versions

MANAGER_ROUTES = [
    *in_both_versions("POST /auth/account/client", "DELETE /auth/account/client", "GET /auth/accounts"),
    "PUT /api/v2/auth/account/manager/nobody/password",
    *(
        route
        for broker in ("kafka", "rabbit")
        for route in in_both_versions(
            f"GET /{broker}/instances",
            f"POST /{broker}/instance",
            f"PUT /{broker}/instance",
            f"DELETE /{broker}/instance",
            f"PUT /{broker}/instance/default",
        )
    ),
]
AGENT_ROUTES = [
    *in_both_versions(
        "POST /kafka/topic",
        "DELETE /kafka/topic",
        "POST /kafka/topic/search",
        "POST /kafka/topic/get-by-classifier",
        "POST /rabbit/vhost",
        "DELETE /rabbit/vhost",
        "POST /rabbit/vhost/get-by-classifier",
    ),
    "POST /api/v2/rabbit/vhost/search",
    "POST /api/v1/config",
]


@pytest.mark.parametrize("route", MANAGER_ROUTES)
def test_route_is_for_managers(maas, route):
    assert_needs_role(maas, route, "manager")


@pytest.mark.parametrize("route", AGENT_ROUTES)
def test_route_is_for_agents_that_name_their_namespace(maas, route):
    assert_needs_role(maas, route, "agent")
    assert_needs_namespace(maas, route)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_only_a_manager_adds_a_manager(maas, ns, version):
    path, account = f"/api/{version}/auth/account/manager", {"username": ns, "password": "secret"}

    maas.anonymous.post(path, account, expect=403)
    holder(maas, "agent", "bgoperator").post(path, account, expect=403)
    holder(maas, "manager").post(path, account, expect=201)


@pytest.mark.parametrize("path", ["/", "/health", "/api-version", "/prometheus", "/swagger-ui/swagger.json"])
def test_route_is_open(maas, path):
    assert maas.anonymous.get(path, expect=200).text


@pytest.mark.parametrize("path", ["/API/V2/KAFKA/INSTANCES", "/api/v2/kafka/instances/", "/api/v2/kafka/instances?x"])
def test_another_spelling_of_a_path_is_guarded_alike(maas, path):
    assert_needs_role(maas, f"GET {path}", "manager")
