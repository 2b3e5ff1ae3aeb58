"""The content policy allows the scripts of the document that the installed Streamlit really serves."""

import base64
import hashlib

import httpx
from bs4 import BeautifulSoup


def test_every_inline_script_that_is_served_may_run(dashboard):
    reply = httpx.get(dashboard.url, headers=dashboard.headers, timeout=90)
    scripts = BeautifulSoup(reply.text, "html.parser").find_all("script")
    assert reply.status_code == 200 and scripts
    for script in scripts:
        digest = base64.b64encode(hashlib.sha256(script.text.encode()).digest()).decode()
        assert script.has_attr("src") or f"'sha256-{digest}'" in reply.headers["Content-Security-Policy"]
