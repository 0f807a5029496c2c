"""TLS on the programs' own ports. Both share its code, so most cases run the agent, which needs no database."""

import http.client
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, PrivateFormat
from harness import eventually
from harness.certificates import Certificate, mount, tls_settings
from harness.platform_api import classifier, samples
from harness.server import Caller
from requests.auth import _basic_auth_str

pytest_plugins = ["harness.agent", "harness.certificates"]

CERTIFICATE, KEY = "HTTP_SERVER_TLS_CERT_FILE", "HTTP_SERVER_TLS_KEY_FILE"
EXPIRY = "maas_tls_certificate_expiry_timestamp_seconds"
WATCH = "/api/v2/kafka/topic/watch-create"


def connect(process, authority, newest=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=authority.file)
    context.maximum_version = newest
    return context.wrap_socket(socket.create_connection(("127.0.0.1", process.port), 30), server_hostname="127.0.0.1")


def served(process, authority, **options):
    with connect(process, authority, **options) as connection:
        return connection.getpeercert(binary_form=True)


def read_reply(stream):
    """The status and body of the next reply in a socket's file."""
    status = int(stream.readline().split()[1])
    return status, stream.read(int(http.client.parse_headers(stream)["Content-Length"]))


def test_usual_keys_and_files_are_served(new_agent, authority, tmp_path):
    old_form = PrivateFormat.TraditionalOpenSSL
    with_rsa, with_ec = authority.issue(key=rsa.generate_private_key(65537, 2048)), authority.issue()
    with_ed25519 = authority.issue(key=ed25519.Ed25519PrivateKey.generate())
    from_notepad = {name: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") for name, text in with_ec.files().items()}
    in_one_file = b"Bag Attributes\n" + with_ec.key_pem(old_form) + with_ec.pem
    cases = [
        (with_rsa, {"tls.key": with_rsa.key_pem(old_form)}),
        (with_ed25519, {}),
        (with_ec, from_notepad),
        (with_ec, dict.fromkeys(["tls.crt", "tls.key"], in_one_file)),
    ]
    for number, (certificate, files) in enumerate(cases):
        proxy = new_agent(**tls_settings(tmp_path / str(number), certificate, files))
        for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
            assert served(proxy, authority, newest=version) == certificate.der


def test_chain_is_sent_and_its_earliest_expiry_is_the_metric(new_agent, authority, tmp_path):
    intermediate = Certificate(authority, days=3)
    leaf = intermediate.issue()

    proxy = new_agent(**tls_settings(tmp_path, leaf, {"tls.crt": leaf.pem + intermediate.pem}))

    assert samples(proxy, EXPIRY) == [intermediate.expiry.timestamp()]
    assert samples(new_agent(), EXPIRY) == []


def test_unusable_settings_stop_start_up_with_one_line_and_no_key(new_agent, new_maas, authority, tmp_path):
    good, other, expired = authority.issue(), authority.issue(), authority.issue(days=-1)
    exotic = authority.issue(key=ec.generate_private_key(ec.SECP256K1()))
    garbled = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    cases = [
        ({}, {KEY: ""}, KEY, "TLS needs both"),
        ({}, {CERTIFICATE: ""}, CERTIFICATE, "TLS needs both"),
        ({}, {KEY: str(tmp_path / "absent")}, KEY, "absent cannot be read: No such file"),
        ({}, {KEY: good.key_pem().decode()}, KEY, "holds PEM text"),
        ({"tls.crt": good.key_pem(), "tls.key": good.pem}, {}, CERTIFICATE, "holds no certificate"),
        ({"tls.crt": good.der}, {}, CERTIFICATE, "in PEM form"),
        ({"tls.crt": good.pem + authority.pem[:200]}, {}, CERTIFICATE, "cut short"),
        ({"tls.crt": good.pem + garbled}, {}, CERTIFICATE, "damaged certificate"),
        ({"tls.crt": good.pem * 5000}, {}, CERTIFICATE, "larger than 1 MiB"),
        ({"tls.key": good.key_pem(encryption=BestAvailableEncryption(b"phrase"))}, {}, KEY, "no passphrase"),
        ({"tls.key": other.key_pem()}, {}, KEY, "is not the key of the first certificate"),
        (exotic.files(), {}, KEY, "unusable key"),
        (expired.files(), {}, CERTIFICATE, "expired on"),
    ]
    for files, changes, setting, cause in cases:
        with pytest.raises(ChildProcessError) as refusal:
            new_agent(**tls_settings(tmp_path, good, files) | changes)
        _, line = str(refusal.value).splitlines()
        assert line.startswith(f"maas-agent: {setting}: ") and cause in line, line
        assert good.key_pem().decode().splitlines()[1] not in line

    with pytest.raises(ChildProcessError, match=f"maas-server: {CERTIFICATE}: .*tls.crt expired on"):
        new_maas(**tls_settings(tmp_path, expired))


def test_renewal_is_served_and_a_bad_pair_is_logged_once_and_left(new_agent, authority, tmp_path):
    first, second, third = (authority.issue(days=days) for days in (10, 20, 30))
    proxy = new_agent(**tls_settings(tmp_path, first))

    def warnings():
        return [line for line in proxy.log.read_text().splitlines() if "WARN" in line]

    with connect(proxy, authority) as early:
        mount(tmp_path, second.files())
        eventually(lambda: served(proxy, authority) == second.der)
        assert samples(proxy, EXPIRY) == [second.expiry.timestamp()] and warnings() == []
        early.sendall(b"GET /live HTTP/1.1\r\n\r\n")
        assert read_reply(early.makefile("rb"))[0] == 200

    # Written in place: half a certificate, then all of it beside the old key, then its key.
    for count, text in enumerate([third.pem[:300], third.pem], 1):
        (tmp_path / "tls.crt").write_bytes(text)
        eventually(lambda count=count: len(warnings()) >= count)
        assert served(proxy, authority) == second.der
        assert samples(proxy, EXPIRY) == [second.expiry.timestamp()]
    (tmp_path / "tls.key").write_bytes(third.key_pem())
    eventually(lambda: served(proxy, authority) == third.der)

    cut, unpaired = warnings()
    assert "cut short" in cut and "is not the key" in unpaired


def test_unfinished_handshakes_hold_nobody_up_and_are_dropped(new_agent, authority, tmp_path):
    proxy = new_agent(**tls_settings(tmp_path, authority.issue()))
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", proxy.port), 60)) for _ in range(40)]
        for connection in idle[::2]:
            connection.sendall(b"\x16\x03\x01")

        proxy.anonymous.get("/ready", expect=200)

        with pytest.raises(BlockingIOError):
            idle[0].setblocking(False)
            idle[0].recv(1)
        assert {connection.recv(1) for connection in idle[1:]} == {b""}


def test_plain_http_is_told_to_use_tls(new_agent, authority, tmp_path):
    proxy = new_agent(**tls_settings(tmp_path, authority.issue()))

    reply = Caller(f"http://127.0.0.1:{proxy.port}").post("kafka/topic", "x" * 100_000, expect=400)

    assert "https://" in reply.text


def test_agent_follows_the_authority_that_it_is_given_for_the_server(new_agent, issuer, authority, tmp_path):
    # Another agent stands for the server.
    server = new_agent(KUBERNETES_M2M_ENABLED="false", **tls_settings(tmp_path / "tls", authority.issue()))
    stranger, folder = Certificate(), tmp_path / "trust"
    settings = {"MAAS_INTERNAL_ADDRESS": server.url, "MAAS_INTERNAL_CA_FILE": str(folder / "ca.crt")}
    mount(folder, {"ca.crt": ""})
    with pytest.raises(ChildProcessError, match="MAAS_INTERNAL_CA_FILE: .*ca.crt holds no certificate"):
        new_agent(**settings)
    mount(folder, {"ca.crt": stranger.pem})

    caller = issuer.caller(new_agent(**settings, SSL_CERT_FILE=str(authority.file)), "shop")

    assert "UnknownIssuer" in caller.get("tenants", expect=500).text
    mount(folder, {"ca.crt": stranger.pem + authority.pem})
    eventually(lambda: caller.get("tenants").ok)


def test_agent_refuses_a_server_certificate_that_is_an_authority(new_agent, issuer, authority, tmp_path):
    both = authority.issue(is_authority=True)
    server = new_agent(**tls_settings(tmp_path, both))

    proxy = new_agent(MAAS_INTERNAL_ADDRESS=server.url, MAAS_INTERNAL_CA_FILE=str(authority.file))

    assert "CaUsedAsEndEntity" in issuer.caller(proxy, "shop").get("tenants", expect=500).text


def test_watches_wait_wake_and_end_over_tls(ns, new_maas, new_agent, issuer, kafka, authority, tmp_path):
    tls = tls_settings(tmp_path, authority.issue())
    server = new_maas(**tls)
    server.register(kafka, "k1")
    account = server.account(ns)
    service = issuer.caller(new_agent(account, MAAS_INTERNAL_CA_FILE=str(authority.file), **tls), ns)
    body = json.dumps([classifier(ns)])
    head = f"Authorization: {_basic_auth_str(*account.auth)}\r\nX-Origin-Namespace: {ns}\r\nContent-Length: {len(body)}"

    def until_waiting(count):
        eventually(lambda: samples(server, "http_requests_in_progress_total", method="POST") == [count])

    with ExitStack() as stack:
        stays, says_goodbye, vanishes = direct = [stack.enter_context(connect(server, authority)) for _ in range(3)]
        for connection in direct:
            connection.sendall(f"POST {WATCH} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        through_agent = stack.enter_context(ThreadPoolExecutor()).submit(service.post, WATCH, body, expect=200)
        until_waiting(4)
        stays.sendall(b"GET /live HTTP/1.1\r\n\r\n")
        vanishes.close()
        says_goodbye.setblocking(False)
        # It sends its goodbye and then reads, by when the server may or may not have closed.
        with pytest.raises((ssl.SSLWantReadError, ssl.SSLEOFError)):
            says_goodbye.unwrap()
        until_waiting(2)

        topic = service.post("kafka/topic", {"classifier": classifier(ns)}, expect=201).json()

        replies = stays.makefile("rb")
        (status, found), sent_ahead = read_reply(replies), read_reply(replies)
        assert (status, sent_ahead) == (200, (200, b"live"))
        assert [each["name"] for each in json.loads(found) + through_agent.result().json()] == [topic["name"]] * 2
