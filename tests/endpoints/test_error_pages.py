import httpx

from branchmark.endpoints.statuses import failure


def test_a_long_error_page_is_named_by_its_title_and_a_short_one_is_shown():
    page = "<!doctype html><title>Sign in &amp; go</title><p>Use the VPN</p>"
    long, short = (str(failure(403, httpx.Headers(), text, ())) for text in (page + "<br>" * 500, page))
    assert "answered 403: a web page with the title “Sign in & go”" in long and "<" not in long
    assert "Use the VPN" in short
