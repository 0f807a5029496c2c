"""Who may call each route of this folder."""

import pytest
from harness import differs
from harness.platform_api import admitted, assert_needs_namespace, assert_needs_role, holder, in_both_versions, knock
from harness.server import Caller

AGENT_ROUTES = [*in_both_versions("GET /bg-status", "POST /bg-status"), "GET /api/v2/rabbit/validations"]
DOMAIN_ROUTES = [
    "GET /api/bluegreen/v1/operation/list-domains",
    "POST /api/bluegreen/v1/operation/init-domain",
    "POST /api/bluegreen/v1/operation/warmup",
    "POST /api/bluegreen/v1/operation/promote",
    "POST /api/bluegreen/v1/operation/rollback",
    "POST /api/bluegreen/v1/operation/commit",
    "DELETE /api/bluegreen/v1/operation/destroy-domain",
]


@pytest.mark.parametrize("route", AGENT_ROUTES)
def test_route_is_for_agents_that_name_their_namespace(maas, route):
    assert_needs_role(maas, route, "agent")
    assert_needs_namespace(maas, route)


@pytest.mark.parametrize("route", DOMAIN_ROUTES)
def test_domain_route_takes_an_operator_or_a_manager(maas, route):
    assert admitted(knock(holder(maas, "bgoperator").acting_in(None), route))
    assert admitted(knock(maas.manager, route)) == differs("platform D2", ours=True, original=False)

    assert knock(holder(maas, "agent"), route) == 403
    assert knock(maas.anonymous, route, headers={"Authorization": "Bearer nonsense"}) == 401
    assert (knock(maas.anonymous, route) == 403) == differs("platform D2", ours=True, original=False)


def test_setting_reopens_the_domain_routes_but_credentials_sent_are_still_checked(new_maas):
    server = new_maas(SECURITY_ANONYMOUS_ROUTES="bluegreen")

    for route in DOMAIN_ROUTES:
        assert knock(server.anonymous, route) == (200 if route.startswith("GET") else 400), route
        assert knock(Caller(server.url, ("manager", "wrong")), route) == 403, route
    for route in AGENT_ROUTES:
        assert knock(server.anonymous, route) == 403, route


def test_reopening_other_routes_leaves_the_domain_routes_closed(new_maas):
    server = new_maas(SECURITY_ANONYMOUS_ROUTES="recovery,discrepancy")
    assert knock(server.anonymous, DOMAIN_ROUTES[0]) == differs("platform D2", ours=403, original=200)
