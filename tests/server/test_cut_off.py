"""A client that goes away in the middle of a request's body."""

import socket

from tests.support.dashboard import wait_for

REQUESTS = [
    ("POST", "/api/workspaces/default/test-sets?filename=a.csv", "text/csv", b"prompt\nhello\n"),
    ("POST", "/api/workspaces/default/uploads", "application/octet-stream", b"PK"),
    ("POST", "/api/workspaces/default/runs", "application/json", b'{"tests": '),
    ("POST", "/runs?key=secret", "application/x-www-form-urlencoded", b"key=ab"),
]


def test_each_is_one_line_in_the_log_and_stores_nothing(dashboard, cli):
    for method, path, kind, part in REQUESTS:
        before = len(dashboard.log)
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {dashboard.key}\r\n"
            f"Content-Type: {kind}\r\nContent-Length: 4000\r\nExpect: 100-continue\r\n\r\n"
        )
        with socket.create_connection(("127.0.0.1", dashboard.port)) as connection:
            connection.sendall(head.encode())
            assert b"100 Continue" in connection.recv(1000), path  # the route is reading
            connection.sendall(part)
        line = f"{method} {path.partition('?')[0]} was cut off, and nothing was stored.\n"
        assert wait_for(lambda before=before: dashboard.log[before:]) == line
    dashboard.stop()
    assert "Traceback" not in dashboard.log
    assert cli("tests", "list", "--json").stdout.strip() == "[]"
