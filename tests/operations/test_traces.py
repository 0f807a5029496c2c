"""OpenTelemetry export from the server and the agent, to a receiver of the test's own."""

import secrets
from dataclasses import dataclass

import pytest
from harness import eventually
from harness.agent import HANG_UP, HOLD, Reply, StandIn
from harness.kafka_api import ask, find
from harness.platform_api import classifier
from harness.rabbit_api import create
from harness.server import Caller
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span as WireSpan
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from operations.calls import scan

pytest_plugins = ["harness.agent"]

PARENT = "00f067aa0ba902b7"


@dataclass
class Span:
    service: str
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict
    wire: WireSpan


def values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Receiver(StandIn):
    def __init__(self):
        super().__init__()
        self.reply = Reply(body=b"", headers={"Content-Type": "application/x-protobuf"})
        self.settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_BSP_SCHEDULE_DELAY": "50"}

    def spans(self, trace=None):
        found = [
            Span(
                values(batch.resource.attributes)["service.name"],
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                values(span.attributes),
                span,
            )
            for request in list(self.requests)
            for batch in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]
        return [span for span in found if trace in (None, span.trace)]


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def traced(sampled=True):
    """A new trace's id, and the headers of a call within it."""
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{PARENT}-0{sampled:d}"}


def stop(*processes):
    """Each sends its last spans on the way out."""
    for process in processes:
        process.stop()
        assert process.child.returncode == 0


@pytest.mark.parametrize(
    "route, steps", [("kafka/topic", {"decide with Kafka", "converge Kafka"}), ("rabbit/vhost", {"RabbitMQ"})]
)
def test_callers_trace_continues_through_agent_and_server(receiver, new_server, new_agent, issuer, ns, route, steps):
    server = new_server(**receiver.settings)
    agent = new_agent(server.account(ns), **receiver.settings)
    trace, headers = traced()

    reply = issuer.caller(agent, ns).post(route, {"classifier": classifier(ns)}, headers=headers, expect=201)

    stop(agent, server)
    spans = receiver.spans(trace)
    [outer] = [span for span in spans if span.parent == PARENT]
    [inner] = [span for span in spans if span.parent == outer.id]
    assert (outer.service, outer.name) == ("maas-agent", "POST /api/*")
    assert (inner.service, inner.name) == ("maas-server", f"POST /api/v2/{route}")
    for span in outer, inner:
        assert span.wire.kind == WireSpan.SPAN_KIND_SERVER
        assert span.attributes["http.response.status_code"] == 201
        assert span.attributes["maas.request_id"] == reply.headers["X-Request-Id"]
    assert outer.wire.start_time_unix_nano <= inner.wire.start_time_unix_nano < outer.wire.end_time_unix_nano
    assert {span.name for span in spans} >= {"take lease", "commit", *steps}
    assert {span.parent for span in spans} <= {PARENT, *(span.id for span in spans)}
    assert {request.path for request in receiver.requests} == {"/v1/traces"}


def test_agent_that_does_not_export_passes_the_header_on(new_agent, issuer, upstream):
    headers = {**traced()[1], "tracestate": "vendor=1"}

    issuer.caller(new_agent(), "shop").get("tenants", headers=headers, expect=200)

    assert {name: upstream.requests[0].headers[name] for name in headers} == headers


def test_agent_that_exports_keeps_the_trace_state_and_marks_a_failure(receiver, new_agent, issuer, upstream):
    agent = new_agent(**receiver.settings)
    upstream.reply = HANG_UP
    trace, headers = traced()

    issuer.caller(agent, "shop").get("tenants", headers={**headers, "tracestate": "vendor=1"}, expect=500)

    [span] = eventually(lambda: receiver.spans(trace))
    assert span.wire.status.code == Status.STATUS_CODE_ERROR
    sent = upstream.requests[0].headers
    assert (sent.get_all("traceparent"), sent["tracestate"]) == ([f"00-{trace}-{span.id}-01"], "vendor=1")


@pytest.mark.parametrize("is_disabled", [False, True], ids=["no endpoint", "OTEL_SDK_DISABLED"])
def test_export_is_off(receiver, new_maas, new_agent, issuer, is_disabled):
    """Without an endpoint, even what would be an error otherwise is not read."""
    settings = {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    if is_disabled:
        settings |= {**receiver.settings, "OTEL_SDK_DISABLED": "true"}
    server = new_maas(**settings)
    agent = new_agent(server.account("shop"), **settings)

    issuer.caller(agent, "shop").get("tenants", headers=traced()[1], expect=200)

    stop(agent, server)
    assert receiver.requests == []


def test_only_api_calls_that_are_sampled_make_traces(receiver, new_server, ns):
    server = new_server(DRIFT_INTERVAL="200ms", HEALTH_CHECK_INTERVAL="200ms", **receiver.settings)
    agent = server.account(ns)
    create(agent)
    scan(agent)
    unsampled, headers = traced(sampled=False)
    agent.post("kafka/topic", {"classifier": classifier(ns)}, headers=headers, expect=201)
    agent.get("tenants", headers={"traceparent": "nonsense"}, expect=200)
    for path in "/ready", "/live", "/health", "/prometheus", "/nowhere":
        agent.get(path)

    stop(server)

    assert receiver.spans(unsampled) == []
    roots = {span.name for span in receiver.spans() if not span.parent}
    assert "GET /api/v2/tenants" in roots
    assert {name for name in roots if " /api/" not in name} == set()


def test_standard_variables_are_honoured(receiver, new_maas):
    server = new_maas(
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{receiver.url}/own/path",
        OTEL_EXPORTER_OTLP_HEADERS="x-team=platform",
        OTEL_SERVICE_NAME="maas-east",
        OTEL_TRACES_SAMPLER="parentbased_traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0",
    )
    trace, headers = traced()
    server.manager.get("kafka/instances", headers=headers, expect=200)

    stop(server)

    assert [(span.service, span.trace) for span in receiver.spans()] == [("maas-east", trace)]
    assert {(request.path, request.headers["x-team"]) for request in receiver.requests} == {("/own/path", "platform")}


def test_wrong_setting_stops_the_server(receiver, new_maas):
    with pytest.raises(ChildProcessError, match="OTEL_EXPORTER_OTLP_PROTOCOL"):
        new_maas(**receiver.settings, OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    with pytest.raises(ChildProcessError, match="OTEL_EXPORTER_OTLP_ENDPOINT"):
        new_maas(OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url.removeprefix("http://"))


@pytest.mark.parametrize("fault", [HOLD, HANG_UP, Reply(503)], ids=["silent", "hangs up", "503"])
def test_broken_receiver_harms_nothing(receiver, new_server, new_agent, ns, fault):
    receiver.reply = fault
    settings = {**receiver.settings, "OTEL_BSP_MAX_QUEUE_SIZE": "16", "OTEL_EXPORTER_OTLP_TIMEOUT": "600000"}
    server = new_server(**settings)
    agent = new_agent(server.account(ns), KUBERNETES_M2M_ENABLED="false", **settings)
    caller = Caller(agent.url, namespace=ns)
    ask(caller)
    eventually(lambda: receiver.requests)

    assert all(find(caller) for _ in range(50))

    stop(agent, server)


def test_no_secret_is_in_a_span(receiver, new_server, new_agent, issuer, ns):
    server = new_server(LOG_LEVEL="trace", **receiver.settings)
    account = server.account(ns)
    agent = new_agent(account, LOG_LEVEL="trace", **receiver.settings)
    token = issuer.token(ns)
    caller = issuer.bearer(agent, token)
    caller.namespace = ns
    password = create(caller)["password"].removeprefix("plain:")
    caller.post("kafka/topic?key=in-the-query", '{"password": "in-the-body"', expect=400)
    server.manager.put(f"auth/account/manager/{account.auth[0]}/password", "in-the-body", expect=200)

    stop(agent, server)

    assert {span.service for span in receiver.spans()} == {"maas-agent", "maas-server"}
    sent = b"".join(request.body for request in receiver.requests)
    hidden = token, password, *account.auth, "admin-secret", "manager-secret", "Basic ", "in-the-query", "in-the-body"
    assert [text for text in hidden if text.encode() in sent] == []
