"""Authentication, proxies, certificates, and where a call may go."""

import asyncio
import base64
import datetime
import ipaddress
import itertools
import json
import multiprocessing
import select
import socket
import ssl
import threading
from urllib.parse import parse_qs

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError

from branchmark.endpoints import addresses, connections
from branchmark.endpoints.failures import CallError, EndpointDown
from branchmark.model.address import is_link_local
from branchmark.model.endpoint import EndpointConfig
from tests.support.calling import ask, call, call_all, delta, event_text, events, status
from tests.support.endpoint import completion

EVENTS = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


def replying(seen, document, code=200):
    def answer(connection, request):
        seen.append(request)
        body = json.dumps(document() if callable(document) else document)
        connection.sendall(f"HTTP/1.0 {code} -\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())

    return answer


def b64(text):
    return base64.b64encode(text.encode()).decode()


@pytest.fixture
def company(tmp_path):
    """A server's TLS context, and the PEM text of the certificate that it shows."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=company"), datetime.timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.BasicConstraints(True, None), True)  # as `openssl req -x509` makes it
    pem = builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    plain = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (tmp_path / "server.pem").write_bytes(pem + key.private_bytes(*plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    return context, pem.decode()


@pytest.mark.parametrize(
    ("auth", "sent"),
    [
        ({}, "authorization: Bearer k+/1"),
        ({"preset": "azure", "auth": "bearer"}, "authorization: Bearer k+/1"),
        ({"auth": "header", "auth_name": "X-Key"}, "x-key: k+/1"),
        ({"auth": "query", "auth_name": "key"}, "/completions?key=k%2B%2F1 "),
        ({"auth": "body", "auth_name": "api_key"}, '"api_key":"k+/1"'),
        ({"auth": "basic", "auth_name": "ann"}, "authorization: Basic " + b64("ann:k+/1")),
    ],
)
def test_the_key_is_sent_as_configured(raw_server, auth, sent):
    seen = []
    call(raw_server(replying(seen, completion("a"))), secret=" k+/1 \nX-Gateway: second", **auth)
    assert sent.lower() in seen[0].lower() and "x-gateway: second" in seen[0].lower()


def test_one_oauth_token_serves_all_calls_until_it_is_rejected(endpoint, raw_server):
    asked = []
    token_url = raw_server(replying(asked, lambda: {"access_token": f"token-number-{len(asked)}", "expires_in": "900"}))

    def answer(_):
        header = endpoint.headers[-1]["Authorization"]
        return status(401) if len(endpoint.bodies) > 10 and header.endswith("-1") else header

    endpoint.answer = answer
    oauth = {"token_url": token_url, "client_id": "app", "scope": "a b"}
    replies = call_all(endpoint.url, [ask()] * 30, lanes=5, secret="client&secret", oauth=oauth, retries=0)
    assert [reply.output for reply in replies] == ["Bearer [secret]"] * 30 and len(asked) == 2
    assert parse_qs(asked[0].partition("\r\n\r\n")[2]) == {
        "grant_type": ["client_credentials"],
        "scope": ["a b"],
        "client_id": ["app"],
        "client_secret": ["client&secret"],
    }
    assert "client&secret" not in str(endpoint.headers)


def test_refused_client_credentials_are_tried_once(endpoint, raw_server):
    asked = []
    url = raw_server(replying(asked, {"error": "invalid_client", "got": "client-secret"}, 401))
    oauth = {"token_url": url, "client_id": "app", "basic": True}
    outcomes = call_all(endpoint.url, [ask()] * 8, lanes=8, secret="client-secret", oauth=oauth)
    assert all(isinstance(each, EndpointDown) and "invalid_client" in str(each) for each in outcomes)
    assert "client-secret" not in str(outcomes) and not endpoint.bodies
    assert len(asked) == 1 and b64("app:client-secret") in asked[0]


def test_a_company_certificate_is_trusted_only_when_given(raw_server, company):
    url = raw_server(replying([], completion("private")), tls=company[0])
    with pytest.raises(EndpointDown, match=r"certificate of .* is not trusted"):
        call(url)
    assert call(url, ca_certificates=company[1]).output == "private"


def test_a_trusted_certificate_holds_only_for_its_own_name(raw_server, company):
    url = raw_server(replying(seen := [], completion("private")), tls=company[0])
    with pytest.raises(EndpointDown, match="not trusted"):
        call(url.replace("127.0.0.1", "localhost"), ca_certificates=company[1])
    assert not seen


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_may_end_by_hanging_up_without_a_tls_farewell(raw_server, company, stream):
    reply = EVENTS + event_text(delta("stop", content="a")).encode()
    reply = reply if stream else b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(completion("a")).encode()
    url = raw_server(lambda connection, _: (connection.sendall(reply), connection.close()), tls=company[0])
    assert call(url, ask(stream=stream), ca_certificates=company[1]).output == "a"


def test_the_machines_certificates_are_trusted(raw_server, company, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text(company[1])
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr(connections, "_certificate_store", connections._certificate_store.__wrapped__)
    assert call(raw_server(replying([], completion("private")), tls=company[0])).output == "private"


@pytest.mark.parametrize(("status", "message"), [(407, "answered 407"), (403, "proxy refused to connect")])
def test_a_proxy_that_refuses_is_named(raw_server, status, message):
    with pytest.raises(EndpointDown, match=message):
        call("https://127.0.0.1:1", proxy=raw_server(replying([], {}, status)))


def test_a_failure_to_connect_says_why_without_the_key(endpoint):
    key = {"secret": "the-api-key", "auth": "query", "auth_name": "key"}
    for url, more, message in (
        ("http://127.0.0.1:1", {}, "Cannot connect to 127.0.0.1:1: nothing listens there"),
        (endpoint.url, {"proxy": "http://127.0.0.1:1"}, "Cannot connect to the proxy: nothing listens there"),
        (endpoint.url.replace("http:", "https:"), {}, "does not speak https"),
    ):
        with pytest.raises(EndpointDown, match=message) as failure:
            call(url, **key, **more)
        assert "key=" not in str(failure.value)


def test_calls_go_to_the_checked_address_and_follow_a_name_that_moves(endpoint, monkeypatch):
    """Only this process knows the name, and nothing listens at its first address."""
    answers, resolve = iter(["127.0.0.2", "127.0.0.1"]), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **named: resolve(next(answers), *rest, **named))
    replies = call_all(endpoint.url.replace("127.0.0.1", "model.test"), [ask("one"), ask("two")], retries=1)
    assert [reply.output[-3:] for reply in replies] == ["one", "two"]


def test_calls_in_flight_outlive_a_change_of_addresses(endpoint, monkeypatch):
    others = itertools.count(2)
    monkeypatch.setattr(connections, "allowed_addresses", lambda _: ["127.0.0.1", f"127.0.0.{next(others)}"])
    monkeypatch.setattr(connections, "RESOLVE_SECONDS", 0)
    endpoint.answer = lambda body: asyncio.sleep(len(endpoint.bodies) % 3 / 50, "answered")
    replies = call_all(endpoint.url.replace("127.0.0.1", "model.test"), [ask()] * 24, lanes=4, retries=0)
    assert [reply.output for reply in replies] == ["answered"] * 24
    assert next(others) > 4


def test_calls_share_the_look_up_of_an_unknown_name(monkeypatch):
    asked = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: asked.append(host) or [])
    monkeypatch.setattr(connections, "UNRESOLVED_SECONDS", 60)
    failures = call_all("http://model.test/v1", [ask()] * 8, lanes=8, retries=0)
    assert (asked, {str(failure) for failure in failures}) == (
        ["model.test"],
        {"mock: Cannot connect to model.test: no such name."},
    )


@pytest.mark.parametrize("proxy", ["http://127.0.0.1:port", "http://[::1"])
def test_a_mistyped_proxy_of_the_machine_is_named(monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(EndpointDown, match="or of its proxy, cannot be used"):
        call("http://127.0.0.2:1/v1")


def test_the_machines_proxy_is_used_for_other_hosts_only(endpoint, raw_server, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: [(0, 0, 0, "", ("127.0.0.1", 0))])
    proxy = raw_server(replying(seen := [], completion("proxied")))
    monkeypatch.setenv("http_proxy", proxy.replace("//", "//ann:pass@"))
    monkeypatch.setenv("no_proxy", "inside.test")
    hosts = ("outside.test", "inside.test", "127.0.0.1")
    assert [call(endpoint.url.replace("127.0.0.1", host)).output == "proxied" for host in hosts] == [True, False, False]
    assert b64("ann:pass") in seen[0]


@pytest.mark.parametrize(
    ("exempt", "proxied"), [("", True), ("127.0.0.0/8", False), ("10.0.0.0/8", True), ("*", False)]
)
def test_all_proxy_and_ranges_of_addresses_are_honoured(endpoint, raw_server, monkeypatch, exempt, proxied):
    monkeypatch.setattr(connections, "_LOOPBACK", ())
    monkeypatch.delenv("http_proxy", raising=False)
    monkeypatch.setenv("all_proxy", raw_server(replying([], completion("proxied"))))
    monkeypatch.setenv("no_proxy", exempt)
    assert (call(endpoint.url).output == "proxied") == proxied


def test_a_missing_file_of_certificates_leaves_the_others_trusted(raw_server, company, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    url = raw_server(replying([], completion("private")), tls=company[0])
    assert call(url, ca_certificates=company[1]).output == "private"


def test_headers_keep_their_spelling(raw_server):
    call(raw_server(replying(seen := [], completion("a"))), secret="key", headers={"X-myApp": "1", "Accept": "a/b"})
    assert all(f"\n{name}: " in seen[0] for name in ("X-myApp", "Authorization", "Content-Length"))
    assert "Accept: a/b" in seen[0] and "*/*" not in seen[0]


@pytest.mark.parametrize("stream", [False, True])
def test_one_connection_serves_call_after_call(endpoint, stream):
    endpoint.answer = lambda _: events(delta("stop", content="a"), "[DONE]") if stream else "a"
    assert [reply.output for reply in call_all(endpoint.url, [ask(stream=stream)] * 20)] == ["a"] * 20
    assert len(endpoint.callers) == 1


@pytest.mark.parametrize("head", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", EVENTS])
def test_a_call_that_is_given_up_hangs_up(raw_server, head):
    """Or the model would go on writing, and be paid for it."""
    hung_up = threading.Event()

    def answer(connection, _):
        connection.sendall(head)
        connection.recv(1)
        hung_up.set()

    with pytest.raises(CallError, match="timeout"):
        call(raw_server(answer), timeout=0.1)
    assert hung_up.wait(10)


def test_a_forked_process_can_call_too(endpoint):
    call(endpoint.url)
    child = multiprocessing.get_context("fork").Process(target=call, args=[endpoint.url], daemon=True)
    child.start()
    child.join(30)
    assert (child.exitcode, len(endpoint.bodies)) == (0, 2)


def test_plain_http_goes_through_the_proxy(endpoint, raw_server):
    seen = []
    proxy = raw_server(replying(seen, completion("proxied")))
    assert call(endpoint.url, proxy=proxy, secret="\nProxy-Authorization: ann:pass").output == "proxied"
    assert seen[0].startswith(f"POST {endpoint.url}/chat/completions") and b64("ann:pass") in seen[0]


def test_https_is_tunnelled_and_each_side_sees_only_its_own_secret(raw_server, company):
    at_proxy, at_endpoint = [], []
    url = raw_server(replying(at_endpoint, completion("tunnelled")), tls=company[0])

    def tunnel(near, request):
        at_proxy.append(request)
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as far:
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)

    secret = "the-api-key\nProxy-Authorization: ann:pass"
    assert call(url, proxy=raw_server(tunnel), ca_certificates=company[1], secret=secret).output == "tunnelled"
    assert b64("ann:pass") in at_proxy[0] and "the-api-key" not in at_proxy[0]
    assert b64("ann:pass") not in at_endpoint[0] and "the-api-key" in at_endpoint[0]


@pytest.mark.parametrize(
    "host",
    [
        *("169.254.0.7", "169.254.0.7.", "2851995655", "0xa9fe0007", "0251.0376.0.7", "169.254.7", "①⑥⑨.254.0.7"),
        *("[fe80::7]", "[fe80::7%25eth0]", "[::ffff:169.254.0.7]", "[64:ff9b::a9fe:7]"),
    ],
)
def test_a_link_local_address_is_refused_in_any_spelling(host):
    for fields in ({"url": f"http://{host}/v1"}, {"url": "http://a.example", "proxy": f"http://{host}"}):
        with pytest.raises(ValidationError, match="link-local"):
            EndpointConfig(**fields)


def test_other_private_addresses_are_allowed():
    assert not any(map(is_link_local, ["10.0.0.7", "192.168.0.7", "127.0.0.1", "::1", "169.254.example", "host"]))


@pytest.mark.parametrize("proxied", [False, True])
def test_the_rule_is_applied_to_the_address_that_a_name_resolves_to(endpoint, monkeypatch, proxied):
    """Loopback stands in for the forbidden range, so that nothing real is resolved or connected to."""
    monkeypatch.setattr(addresses, "is_link_local", lambda host: host in ("127.0.0.1", "::1"))
    with pytest.raises(EndpointDown, match="link-local"):
        call(endpoint.url.replace("127.0.0.1", "localhost"), proxy=endpoint.url if proxied else None)
    assert not endpoint.bodies
